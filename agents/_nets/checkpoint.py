"""The checkpoint format: one safetensors file with a net's weights, shape and history."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from gobblers._base import GobblersError, quote_path, read_tensors, write_tensors
from gobblers.agents._nets.features import FEATURES
from gobblers.agents._search import check_simulations
from gobblers.env._game import ACTIONS

VERSION = 1
OUTPUTS = ACTIONS + 1  # a logit for each action, then the value
DEFAULT_SIMULATIONS = 256
_LARGEST_WEIGHT = float(np.finfo(np.float16).max)


@dataclasses.dataclass(frozen=True)
class NetShape:
    """The size of a residual MLP."""

    width: int = 192
    """Units in each layer: a multiple of 64, up to 4096."""
    blocks: int = 2
    """Residual blocks of two layers each, up to 32."""

    def __post_init__(self) -> None:
        if type(self.width) is not int or self.width % 64 or not 64 <= self.width <= 4096:
            raise GobblersError("the net's width must be a multiple of 64, from 64 to 4096")
        if type(self.blocks) is not int or not 1 <= self.blocks <= 32:
            raise GobblersError("the net's blocks must be 1 to 32")

    def layers(self) -> dict[str, tuple[int, int]]:
        """Each layer's name and its (outputs, inputs), in the order they run."""
        hidden = {f"hidden.{index}": (self.width, self.width) for index in range(2 * self.blocks)}
        return {"stem": (self.width, FEATURES), **hidden, "head": (OUTPUTS, self.width)}


@dataclasses.dataclass(frozen=True, eq=False)
class Checkpoint:
    """A net at rest. It needs neither torch nor the device that trained it."""

    shape: NetShape
    weights: dict[str, np.ndarray]
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    """How it was trained: the command, the settings and how far the run had come."""
    simulations: int = DEFAULT_SIMULATIONS
    """The search budget that it plays with unless told otherwise."""
    average_symmetries: bool = False
    """Whether each evaluation is the mean over the position's 8 symmetries."""

    def __post_init__(self) -> None:
        expected: dict[str, tuple[int, ...]] = {}
        for name, size in self.shape.layers().items():
            expected |= {f"{name}.weight": size, f"{name}.bias": size[:1]}
        if {name: array.shape for name, array in self.weights.items()} != expected:
            raise GobblersError("its weights do not fit the net's shape")
        if not all(np.abs(array).max() <= _LARGEST_WEIGHT for array in self.weights.values()):
            raise GobblersError("the net's weights hold NaN, or numbers too large to store")
        check_simulations(self.simulations)

    @classmethod
    def untrained(cls, shape: NetShape, seed: int = 0) -> "Checkpoint":
        """Random weights: where training starts, and the baseline of every exam."""
        rng = np.random.default_rng(seed)
        weights = {}
        for layer, (name, size) in enumerate(shape.layers().items()):
            # Blocks start near the identity and the policy near uniform.
            gain = 0.1 if name == "head" else 0.3 if layer and layer % 2 == 0 else 1.4
            weights[f"{name}.weight"] = rng.normal(0, gain / size[1] ** 0.5, size).astype("f4")
            weights[f"{name}.bias"] = np.zeros(size[0], np.float32)
        return cls(shape, weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace `path` atomically. Weights are stored as float16, to halve the file."""
        halves = {name: array.astype(np.float16) for name, array in self.weights.items()}
        header = {
            "shape": dataclasses.asdict(self.shape),
            "simulations": self.simulations,
            "average_symmetries": self.average_symmetries,
            "training": self.training,
        }
        write_tensors(Path(path), "checkpoint", VERSION, header, halves)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        """Read a checkpoint, or raise a `GobblersError` that says what is wrong with the file."""
        try:
            header, stored = read_tensors(Path(path), "checkpoint", VERSION)
            return cls(
                NetShape(**header["shape"]),
                {name: array.astype(np.float32) for name, array in stored.items()},
                dict(header["training"]),
                header["simulations"],
                bool(header["average_symmetries"]),
            )
        except GobblersError as error:
            cause = str(error)
        except (KeyError, TypeError, ValueError):
            cause = "its description is damaged"
        raise GobblersError(f"cannot load the checkpoint {quote_path(path)}: {cause}")
