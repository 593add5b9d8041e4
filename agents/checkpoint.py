"""A checkpoint: a net's weights, its shape, how it plays and how it was trained, in one file."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gobblers.agents.features import FEATURE_SET, FEATURES
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.env.rules import ACTIONS
from gobblers.env.rules_digest import rules_digest
from gobblers.support import migrations
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import AnyPath, user_path
from gobblers.support.settings import Group
from gobblers.support.tensor_files import Tensors, read_tensors, write_tensors

VERSION = 5
OUTPUTS = ACTIONS + 1  # a logit for each action, then the value
DEFAULT_SIMULATIONS = 256
_LARGEST_WEIGHT = float(np.finfo(np.float16).max)
# An untrained layer's weights have a deviation of its gain over the root of its inputs. Blocks
# start near the identity, and the policy near uniform.
_RELU_GAIN, _BLOCK_END_GAIN, _HEAD_GAIN = 1.4, 0.3, 0.1

Model = Callable[[], Any]
"""Returns a torch module from observations `[N, 61]` to logits `[N, 108]` and values `[N]`."""
Symmetry = Literal["none", "canonical", "mean"]


class NetShape(Group, kw_only=False):
    """The size of a residual MLP."""

    width: Annotated[int, Field(ge=1, le=4096)] = 192
    """The units in each layer. On a CPU a net is as fast as one with the next multiple of 64."""
    blocks: Annotated[int, Field(ge=1, le=32)] = 2
    """The number of residual blocks, of two layers each."""

    def layers(self) -> dict[str, tuple[int, int]]:
        """Each layer's name and its (outputs, inputs), in the order they run."""
        hidden = {f"hidden.{index}": (self.width, self.width) for index in range(2 * self.blocks)}
        return {"stem": (self.width, FEATURES), **hidden, "head": (OUTPUTS, self.width)}

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and the shape of each array in a checkpoint's `weights`."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, (outputs, inputs) in self.layers().items():
            shapes[f"{name}.weight"] = (outputs, inputs)
            shapes[f"{name}.bias"] = (outputs,)
        return shapes


def check_features(name: str) -> None:
    """Refuse a stored net of ours that learned other inputs than `features.py` gives."""
    if name != FEATURE_SET:
        raise GobblersError(
            f"it learned the features {quote(name)}, and this Gobblers has {quote(FEATURE_SET)}"
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
    """A net's weights and how it plays. It needs neither torch nor the device that trained it."""

    shape: NetShape | None
    """The size of our net, or None for a user's own model."""
    weights: dict[str, np.ndarray]
    """The arrays of its `state_dict`, by name."""
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    """How it was trained: the command, the settings and how far the run had come."""
    simulations: int = DEFAULT_SIMULATIONS
    """The search budget that it plays with unless told otherwise."""
    average_symmetries: bool = False
    """Whether each evaluation is the mean over the position's 8 symmetries."""
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    """The settings of its search."""
    model: Model | None = None
    """The callable that builds a user's module. It is code, so it is never stored."""
    canonical: bool = False
    """Whether each position is turned to its canonical orientation, and the policy back. All the
    symmetries of a position then get one answer, so none are averaged."""
    rules: str | None = None
    """A digest of the rules that it has learned, if it was read from a file. None means these."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "simulations", check_simulations(self.simulations))  # it is frozen
        arrays = self.weights.values()
        if self.shape is None:  # a model may hold infinities, such as a mask
            if any(np.isnan(array).any() for array in arrays):
                raise GobblersError("the net's weights hold NaN")
            return
        shapes = {name: array.shape for name, array in self.weights.items()}
        if shapes != self.shape.weight_shapes():
            raise GobblersError("its weights do not fit the net's shape")
        if not all(np.abs(array).max() <= _LARGEST_WEIGHT for array in arrays):
            raise GobblersError("the net's weights hold NaN, or numbers too large to store")

    @property
    def symmetry(self) -> Symmetry:
        """How the net uses the board's symmetries: `none`, `canonical`, or their `mean`."""
        if self.canonical:
            return "canonical"
        return "mean" if self.average_symmetries else "none"

    @classmethod
    def untrained(cls, shape: NetShape, seed: int = 0) -> "Checkpoint":
        """A net with random weights: where training starts, and the baseline of every exam."""
        gains = {f"hidden.{2 * block + 1}": _BLOCK_END_GAIN for block in range(shape.blocks)}
        gains["head"] = _HEAD_GAIN
        rng = np.random.default_rng(seed)
        weights = {}
        for name, (outputs, inputs) in shape.layers().items():
            deviation = gains.get(name, _RELU_GAIN) / inputs**0.5
            weights[f"{name}.weight"] = rng.normal(0, deviation, (outputs, inputs)).astype(
                "float32"
            )
            weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
        return cls(shape, weights)

    @classmethod
    def of(cls, module: Any) -> "Checkpoint":
        """A copy of a torch module's weights as they are now, to play with or to save. Our `Net`
        stays our net, any other module becomes a user's model, and `Canonical` is remembered."""
        if not is_module(module):
            is_learner = callable(getattr(module, "checkpoint", None))
            hint = "; call its checkpoint()" if is_learner else ""
            raise GobblersError(f"a torch module is wanted, not {quote(module)}{hint}")
        from gobblers.agents.modules import checkpoint_of_module  # noqa: PLC0415 - loads torch

        return checkpoint_of_module(module)

    def save(self, path: AnyPath) -> None:
        """Replace `path` atomically. Our own net is stored as float16, to halve the file."""
        header: dict[str, Any] = {
            "training": self.training,
            "simulations": self.simulations,
            "average_symmetries": self.average_symmetries,
            "search": dataclasses.asdict(self.search),
            "canonical": self.canonical,
            "rules": self.rules or rules_digest(),
            "shape": None,
        }
        weights = self.weights
        if self.shape:
            header["shape"] = dataclasses.asdict(self.shape)
            header["features"] = FEATURE_SET
            weights = {name: array.astype(np.float16) for name, array in weights.items()}
        write_tensors(user_path(path), "checkpoint", VERSION, header, weights)

    @classmethod
    def load(cls, path: AnyPath, model: Model | None = None) -> "Checkpoint":
        """Read a checkpoint, or raise a `GobblersError` that says what is wrong with the file.

        The weights of a user's own model need that `model` before they can play.
        """
        with prefixed(f"cannot load the checkpoint {quote(path)}: "):
            header, weights = read_tensors(user_path(path), "checkpoint", VERSION)
            with expecting("its description is damaged"):
                return cls._from_stored(migrations.checkpoint_header(header), weights, model)

    @classmethod
    def _from_stored(
        cls, header: dict[str, Any], weights: Tensors, model: Model | None
    ) -> "Checkpoint":
        shape = None
        if header["shape"] is not None:
            check_features(header["features"])
            shape = NetShape(**header["shape"])
            weights = {name: array.astype(np.float32) for name, array in weights.items()}
        return cls(
            shape,
            weights,
            training=header["training"],
            simulations=header["simulations"],
            average_symmetries=header["average_symmetries"],
            search=SearchSettings(**header["search"]),
            model=None if shape else model,
            canonical=header["canonical"],
            rules=str(header["rules"]),
        )


def with_symmetry(checkpoint: Checkpoint, symmetry: Symmetry) -> Checkpoint:
    """The same net with another use of the board's symmetries."""
    return dataclasses.replace(
        checkpoint, canonical=symmetry == "canonical", average_symmetries=symmetry == "mean"
    )
