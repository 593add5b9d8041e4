"""A checkpoint: a net's weights, shape and history in one file, and the model of a user's net."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gobblers.agents.features import FEATURE_SET, FEATURES
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.env.rules import ACTIONS
from gobblers.support import migrations
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import AnyPath, user_path
from gobblers.support.settings import Group
from gobblers.support.tensor_files import read_tensors, write_tensors

VERSION = 4
OUTPUTS = ACTIONS + 1  # a logit for each action, then the value
DEFAULT_SIMULATIONS = 256
_STORED = ("training", "simulations", "average_symmetries", "search", "canonical")
_LARGEST_WEIGHT = float(np.finfo(np.float16).max)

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


@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
    """A net's weights and how it plays. It needs neither torch nor the device that trained it."""

    shape: NetShape | None
    """The size of our net, or None for a user's own model."""
    weights: dict[str, np.ndarray]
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
    """Whether our net turns each position to its canonical orientation, and the policy back. All
    the symmetries of a position then get one answer, so none are averaged."""

    def __post_init__(self) -> None:
        vars(self)["simulations"] = check_simulations(self.simulations)
        if self.shape is None:
            if self.canonical:
                raise GobblersError("only our own net can be canonical")
            if any(np.isnan(array).any() for array in self.weights.values()):
                raise GobblersError("the net's weights hold NaN")
            return
        expected: dict[str, tuple[int, ...]] = {}
        for name, size in self.shape.layers().items():
            expected |= {f"{name}.weight": size, f"{name}.bias": size[:1]}
        if {name: array.shape for name, array in self.weights.items()} != expected:
            raise GobblersError("its weights do not fit the net's shape")
        if not all(np.abs(array).max() <= _LARGEST_WEIGHT for array in self.weights.values()):
            raise GobblersError("the net's weights hold NaN, or numbers too large to store")

    @property
    def symmetry(self) -> Symmetry:
        """How the net uses the board's symmetries: `none`, `canonical`, or their `mean`."""
        return "canonical" if self.canonical else "mean" if self.average_symmetries else "none"

    @classmethod
    def untrained(cls, shape: NetShape, seed: int = 0) -> "Checkpoint":
        """A net with random weights: where training starts, and the baseline of every exam."""
        rng = np.random.default_rng(seed)
        weights = {}
        for layer, (name, size) in enumerate(shape.layers().items()):
            # Blocks start near the identity and the policy near uniform.
            gain = 0.1 if name == "head" else 0.3 if layer and layer % 2 == 0 else 1.4
            weights[f"{name}.weight"] = rng.normal(0, gain / size[1] ** 0.5, size).astype("f4")
            weights[f"{name}.bias"] = np.zeros(size[0], np.float32)
        return cls(shape, weights)

    def save(self, path: AnyPath) -> None:
        """Replace `path` atomically. Our own net is stored as float16, to halve the file."""
        header, weights = {name: getattr(self, name) for name in _STORED}, self.weights
        header |= {"shape": None, "search": dataclasses.asdict(self.search)}
        if self.shape:
            header |= {"shape": dataclasses.asdict(self.shape), "features": FEATURE_SET}
            weights = {name: array.astype(np.float16) for name, array in weights.items()}
        write_tensors(user_path(path), "checkpoint", VERSION, header, weights)

    @classmethod
    def load(cls, path: AnyPath, model: Model | None = None) -> "Checkpoint":
        """Read a checkpoint, or raise a `GobblersError` that says what is wrong with the file.

        The weights of a user's own model need that `model` before they can play.
        """
        with prefixed(f"cannot load the checkpoint {quote(path)}: "):
            header, weights = read_tensors(user_path(path), "checkpoint", VERSION)
            if (features := header.get("features", FEATURE_SET)) != FEATURE_SET:
                raise GobblersError(f"its features {quote(features)} are unknown; upgrade Gobblers")
            with expecting("its description is damaged"):
                header, shape = migrations.checkpoint_header(header), None
                if header["shape"] is not None:
                    shape, model = NetShape(**header["shape"]), None
                    weights = {name: array.astype(np.float32) for name, array in weights.items()}
                header["search"] = SearchSettings(**header["search"])
                return cls(shape, weights, model=model, **{name: header[name] for name in _STORED})


def with_symmetry(checkpoint: Checkpoint, symmetry: Symmetry) -> Checkpoint:
    canonical, mean = symmetry == "canonical", symmetry == "mean"
    return dataclasses.replace(checkpoint, canonical=canonical, average_symmetries=mean)
