"""Our policy/value net in torch, and the ways in which any net can use the board's symmetries."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad

from gobblers.agents.checkpoint import Checkpoint, Symmetry
from gobblers.agents.features import FEATURE_TABLES
from gobblers.env import rules
from gobblers.env.batch import OBSERVATION_SIZE
from gobblers.env.symmetry import ACTION_IMAGE, ORDER_SHIFTS, PIECE_SOURCE, SYMMETRIES
from gobblers.support.errors import GobblersError

_SPARE = 3  # outputs that bring the head's 109 to a multiple of 16, for the fastest products


class _Tables(nn.Module):
    """Constants that move to a device with their module, and are no part of its weights."""

    def __init__(self, **tables: np.ndarray) -> None:
        super().__init__()
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)


class Symmetries(_Tables):
    """Asks a net about observations: as they are, turned to the canonical orientation, or as the
    mean over their 8 images. The logits come back upright."""

    sources: Tensor
    actions: Tensor
    order: Tensor

    def __init__(self, symmetry: Symmetry) -> None:
        rest = np.tile(np.arange(rules.BOARD_BITS, OBSERVATION_SIZE), (SYMMETRIES, 1))
        order = 1 << (ORDER_SHIFTS[:, None] + np.arange(rules.CELLS)).ravel()
        super().__init__(sources=np.hstack([PIECE_SOURCE, rest]), actions=ACTION_IMAGE, order=order)
        self._symmetry = symmetry

    def forward(self, net: Callable[[Tensor], Any], observations: Tensor) -> tuple[Tensor, Tensor]:
        if self._symmetry == "none":
            logits, values = net(observations)[:2]
            return logits, values
        images = observations[:, self.sources]
        if self._symmetry == "canonical":
            least = (images[:, :, : rules.BOARD_BITS].long() * self.order).sum(2).argmin(1)
            logits, values = net(observations.gather(1, self.sources[least]))[:2]
            return logits.gather(1, self.actions[least]), values
        logits, values = net(images.flatten(0, 1))[:2]
        by_image = logits.reshape(-1, SYMMETRIES, rules.ACTIONS)
        upright = [by_image[:, image, self.actions[image]] for image in range(SYMMETRIES)]
        return torch.stack(upright).mean(0), values.reshape(-1, SYMMETRIES).mean(1)


class Features(_Tables):
    """From observations to our net's inputs. The numbers are small, so bfloat16 holds them too."""

    def __init__(self) -> None:
        super().__init__(**{name: table.astype("f4") for name, table in FEATURE_TABLES.items()})

    def forward(self, observations: Tensor) -> Tensor:
        pieces, tables = observations[:, : rules.BOARD_BITS].float(), dict(self.named_buffers())
        codes, placed = torch.split(pieces @ tables["counts"], [rules.CELLS, 12], 1)
        cells = embedding(codes.long(), tables["stacks"].to(codes.dtype)).flatten(1)
        lines = embedding((cells @ tables["tallies"]).long(), tables["lines"].to(codes.dtype))
        return torch.cat([cells, lines.flatten(1), (placed < tables["owned"]).to(codes.dtype)], 1)


def squash(values: Tensor) -> Tensor:
    """Like tanh, but from operations that every CPU rounds alike."""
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
        sizes = checkpoint.shape.layers().values()
        with torch.device("meta"):  # no initialisation: the checkpoint has the weights
            stem, *hidden, head = (nn.Linear(inputs, outputs) for outputs, inputs in sizes)
        self.stem, self.hidden, self.head = stem, nn.ModuleList(hidden), head
        weights = {name: torch.tensor(array) for name, array in checkpoint.weights.items()}
        self.load_state_dict(weights, assign=True)
        self._features, self._symmetries = Features(), Symmetries(checkpoint.symmetry)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and values of a batch of observations."""
        logits, values = self._symmetries(lambda o: self._layers(self._features(o)), observations)
        return logits, squash(values)

    def _rectified(self, layer: Any, inputs: Tensor) -> Tensor:
        return torch.relu_(layer(inputs))

    def _layers(self, features: Tensor) -> tuple[Tensor, Tensor]:
        trunk = self.stem(features)
        for first in range(0, len(self.hidden), 2):
            branch = self._rectified(self.hidden[first], trunk.relu())
            trunk = self.hidden[first + 1](branch).add_(trunk)
        weight, bias = pad(self.head.weight, (0, 0, 0, _SPARE)), pad(self.head.bias, (0, _SPARE))
        outputs = linear(trunk.relu(), weight, bias)
        logits, values, _ = torch.split(outputs, [rules.ACTIONS, 1, _SPARE], 1)
        return logits.float(), values.float().squeeze(1)


class NetOnFeatures(Net):
    """`Net` on the features that `write_all_features` writes, in the type of its weights."""

    def _rectified(self, layer: Any, inputs: Tensor) -> Tensor:
        """The product, the bias and the ReLU in one call, which has no gradient."""
        return torch._addmm_activation(layer.bias, inputs, layer.weight.T)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self._layers(features.to(self.stem.weight.dtype))
        return logits, squash(values)
