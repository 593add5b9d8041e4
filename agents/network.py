"""Our policy/value net in torch, and `Canonical`, which gives any net our use of symmetry.

This is the net as it learns. On a CPU it plays through a second forward pass, in 8-bit integers, so
its layers cannot be changed here alone: a run checks that the two agree. To try another net, copy
`examples/own_net.py` and edit that.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad

from gobblers.agents.checkpoint import Checkpoint, NetShape, Symmetry
from gobblers.agents.features import feature_tables
from gobblers.agents.mcts.evaluator import logits_and_values
from gobblers.agents.symmetries import Symmetries, add_constants
from gobblers.env.batch import OBSERVATION_SIZE
from gobblers.env.rules import ACTIONS, BOARD_BITS, CELLS
from gobblers.support.errors import GobblersError, quote

EDITED_NET = (
    "the net in agents/network.py is not the one that plays, in agents/int8; undo that edit, and "
    "make it in a copy of examples/own_net.py, which trains with --model py:FILE.py:model"
)
_SPARE = 3  # outputs that bring the head's 109 to a multiple of 16, for the fastest products


class Features(nn.Module):
    """Our net's 192 inputs, from observations `[N, 61]`: bits that describe each cell's stack, how
    many cells of each line each side tops, and the trays. It has no weights."""

    codes_and_placed: Tensor  # like the others, explained in `features.FeatureTables`
    stack_features: Tensor
    tallies: Tensor
    line_features: Tensor
    tray_limits: Tensor

    def __init__(self) -> None:
        super().__init__()
        tables = feature_tables()._asdict()
        # Side by side, these two take one product instead of two.
        tables["codes_and_placed"] = np.hstack([tables.pop("codes"), tables.pop("placed")])
        add_constants(self, **{name: table.astype("float32") for name, table in tables.items()})

    def forward(self, observations: Tensor) -> Tensor:
        """The features `[N, 192]`, each 0 or 1."""
        pieces = observations[:, :BOARD_BITS].float()
        codes, placed = torch.tensor_split(pieces @ self.codes_and_placed, [CELLS], dim=1)
        dtype = codes.dtype  # bfloat16 under autocast, which holds these small numbers exactly
        cells = embedding(codes.long(), self.stack_features.to(dtype)).flatten(1)
        tallies = cells @ self.tallies
        lines = embedding(tallies.long(), self.line_features.to(dtype)).flatten(1)
        trays = (placed < self.tray_limits).to(dtype)
        return torch.cat([cells, lines, trays], 1)


def squash(values: Tensor) -> Tensor:
    """x / sqrt(1 + x * x), which is like tanh, but from operations that every CPU rounds alike."""
    return values * torch.rsqrt(1 + values * values)


class Net(nn.Module):
    """A checkpoint as a torch module: a residual MLP with a policy and a value output.

    Called on observations `[N, 61]`, it returns the logits `[N, 108]`, not masked, and the
    values `[N]` between -1 and 1, for the side to move.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        if checkpoint.shape is None:
            raise GobblersError("the checkpoint holds a user's own model, which is no Net")
        self.shape: NetShape = checkpoint.shape
        sizes = checkpoint.shape.layers().values()
        with torch.device("meta"):  # no initialisation: the checkpoint has the weights
            layers = [nn.Linear(inputs, outputs) for outputs, inputs in sizes]
        self.features = Features()
        self.stem = layers[0]
        self.hidden = nn.ModuleList(layers[1:-1])  # two for each block
        self.head = layers[-1]
        self.symmetries = Symmetries(checkpoint.symmetry)

        if self.state_dict().keys() != checkpoint.weights.keys():
            raise GobblersError(EDITED_NET)
        weights = {name: torch.tensor(array) for name, array in checkpoint.weights.items()}
        self.load_state_dict(weights, assign=True)

    @property
    def symmetry(self) -> Symmetry:
        """How it uses the board's symmetries, as its checkpoint does."""
        return self.symmetries.symmetry

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and values of a batch of observations."""
        logits, raw_values = self.symmetries(self._as_they_stand, observations)
        return logits, squash(raw_values)

    def _as_they_stand(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self._layers(self.features(observations))

    def _layers(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the values before they are squashed."""
        trunk = self.stem(features)
        for first in range(0, len(self.hidden), 2):
            branch = self._rectified(self.hidden[first], trunk.relu())
            trunk = self.hidden[first + 1](branch).add_(trunk)
        return self._head(trunk.relu())

    def _rectified(self, layer: Any, inputs: Tensor) -> Tensor:
        return torch.relu_(layer(inputs))

    def _head(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """`self.head(inputs)`, with spare outputs for speed, split into logits and values."""
        weight = pad(self.head.weight, (0, 0, 0, _SPARE))
        bias = pad(self.head.bias, (0, _SPARE))
        logits, values, _ = torch.split(linear(inputs, weight, bias), [ACTIONS, 1, _SPARE], 1)
        return logits.float(), values.float().squeeze(1)


class NetOnFeatures(Net):
    """`Net` for self-play on a GPU, where a kernel writes the features and turns the boards."""

    def _rectified(self, layer: Any, inputs: Tensor) -> Tensor:
        """The product, the bias and the ReLU in one call, which has no gradient."""
        return torch._addmm_activation(layer.bias, inputs, layer.weight.T)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and values of a batch of features, computed in the type of its weights."""
        logits, raw_values = self._layers(features.to(self.stem.weight.dtype))
        return logits, squash(raw_values)


class Canonical(nn.Module):
    """Shows `module` each board in only one of its 8 orientations, so that it has less to learn.

    It turns each board to its canonical orientation, and turns the logits back. Any outputs after
    the values stay as `module` gave them. Self-play gives such a net samples that are turned
    already, so their targets fit those outputs too.

    Wrap the whole net in it. A checkpoint holds the weights of `module` under their own names, and
    plays in the canonical orientation whether it is loaded with the wrapped model or the bare one.
    """

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise GobblersError(f"Canonical takes a torch module, not {quote(module)}")
        self.module = module
        self.symmetries = Symmetries("canonical")

    def forward(self, observations: Tensor) -> Any:
        """All the outputs of `module`, with the logits in the orientation that was given."""
        shape = list(getattr(observations, "shape", ()))
        if not isinstance(observations, Tensor) or shape[1:] != [OBSERVATION_SIZE]:
            given = f"{type(observations).__name__} {shape}"
            raise GobblersError(f"a net takes a tensor of observations [N, 61], not {given}")
        return self.symmetries(self._ask, observations)

    def _ask(self, observations: Tensor) -> Any:
        outputs = self.module(observations)
        logits_and_values(outputs, observations.shape[0])  # a wrong shape could be turned silently
        return outputs


def unwrapped(module: nn.Module) -> tuple[nn.Module, bool]:
    """What a `Canonical` holds, or any other module itself; and whether it was in one."""
    uncompiled = getattr(module, "_orig_mod", module)
    if type(uncompiled) is Canonical:
        return uncompiled.module, True
    return module, False
