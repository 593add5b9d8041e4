"""The replay buffer: a ring of samples on one device, in which the newest replace the oldest."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gobblers.agents.modules import to_arrays
from gobblers.env.checks import States
from gobblers.env.rules import ACTIONS, BOARD
from gobblers.env.symmetry import SYMMETRIES, symmetry_classes
from gobblers.support.devices import pick_device
from gobblers.support.errors import GobblersError
from gobblers.support.settings import validated
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import ReplaySize
from gobblers.training.loss import Batch
from gobblers.training.sample_checks import (
    checked_policies,
    checked_rows,
    checked_samples,
    checked_values,
)
from gobblers.training.samples import DETAILS, Samples
from gobblers.training.tensor_states import TensorStates

_ROWS_AT_ONCE = 2048  # that `add` converts on a CPU, so that they stay in its cache
_GOLDEN_SECTION = 0.618034
_BatchSize = Annotated[int, Field(ge=1, le=1 << 24)]
# Each column's type, and the shape of one row. A policy holds -1 where the action is illegal.
_COLUMNS: dict[str, tuple[torch.dtype, tuple[int, ...]]] = {
    "states": (torch.int64, ()),
    "policies": (torch.float16, (ACTIONS,)),
    "values": (torch.float32, ()),
    "move_values": (torch.float32, (ACTIONS,)),
    "visits": (torch.int32, (ACTIONS,)),
    "move_proofs": (torch.int8, (ACTIONS,)),
}


def _stride_for(size: int) -> int:
    """A step by which to go round a ring of that size.

    It shares no factor with the size, so it reaches every row before any twice. It is near the
    golden section, so that any run of steps is spread evenly over the ring.
    """
    candidates = itertools.count(int(_GOLDEN_SECTION * size))
    return next(stride for stride in candidates if math.gcd(stride, size) == 1)


def _marked(policies: Tensor, legal: Tensor) -> Tensor:
    """Policies as they are stored. They must be 0 where the action is illegal."""
    return policies + (legal.view(torch.int8) - 1)  # far quicker on a CPU than `where`


def _are_canonical(states: States) -> bool:
    return np.array_equal(symmetry_classes(states), states & BOARD)


class Replay:
    """The newest `capacity` samples, on a `device`: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.

    A sample keeps its *row* until a newer one takes it. The rows in use are 0 to `len(replay) - 1`,
    so an array of your own can hold something for each, such as a priority. Policies are kept as
    float16. `check=False` saves the time of checking what is added, and is only for samples just
    as self-play gave them to the net that will learn from them.
    """

    capacity: int
    """The most samples that it holds."""
    device: torch.device
    """Where its samples and batches lie."""
    is_canonical: bool
    """Whether all that it was given was in the canonical orientation. Self-play's samples are
    taken to be, on a GPU and under `check=False`."""

    def __init__(
        self, capacity: int, device: str | torch.device = "cpu", *, check: bool = True
    ) -> None:
        self._checks: bool = validated("check", check, bool)
        self.capacity = validated("capacity", capacity, ReplaySize)
        # These three are tensors, so that a CUDA graph sees them change.
        place = device if isinstance(device, torch.device) else pick_device(device)
        self._size, self._stride, self._drawn = torch.zeros(3, dtype=torch.int64, device=place)
        self.device = self._size.device
        self.is_canonical = True
        self._added = 0
        self._columns: dict[str, Tensor] = {}
        self._make_columns(["states", "policies", "values"])
        self._tensor_states = TensorStates(self.device)

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, samples: Samples) -> Tensor:
        """Store samples in place of the oldest, and return the row of each.

        Of more than `capacity` at once, only the first so many are stored.
        """
        if self._checks:
            samples = checked_samples(samples)
            if samples.states.is_cpu and not _are_canonical(samples.states.numpy()):
                self.is_canonical = False
        self._make_columns([name for name in _COLUMNS if getattr(samples, name) is not None])
        count = min(len(samples.states), self.capacity)
        rows = torch.arange(self._added, self._added + count, device=self.device) % self.capacity
        for some, their_rows in self._stretches(count):
            for name, column in self._columns.items():
                given = getattr(samples, name)[some]
                stored = _marked(given, samples.legal[some]) if name == "policies" else given
                column[their_rows] = self._moved(stored)
        self._set_added(self._added + count)
        return rows

    def sample(self, count: int, augment: bool = False) -> Batch:
        """The next `count` samples. The draws go round the replay in strides, which spread a batch
        over all ages. While its length stays the same, they reach every sample before any twice.

        With `augment` each comes in another of its 8 orientations every time. Do not hand policies
        in those to `update`. A net in `Canonical` has no use for them.
        """
        count = validated("the batch's size", count, _BatchSize)
        self._require_samples()
        draws = self._drawn + torch.arange(count, device=self.device)
        self._drawn += count
        rows = draws % self._size * self._stride % self._size
        if not augment:
            return self._read(rows)
        laps = draws // self._size
        return self._read(rows, symmetries=(laps + rows) % SYMMETRIES)

    def batch(self, rows: Any) -> Batch:
        """The samples in some rows, which may repeat, in the orientation of the replay."""
        self._require_samples()
        return self._read(checked_rows(rows, len(self)).to(self.device))

    def update(self, rows: Any, policies: Any = None, values: Any = None) -> None:
        """Give the samples in some rows new `policies [N, 108]`, new `values [N]`, or both.

        The policies are for the orientation that `batch` gives. The legal moves stay as they are:
        what a policy puts on others is shared among the legal ones. Any details stay too. A row
        that is given twice gets either of its two targets.
        """
        self._require_samples()
        rows = checked_rows(rows, len(self)).to(self.device)
        new = {}
        if policies is not None:
            legal = self._columns["policies"][rows] >= 0
            new["policies"] = _marked(checked_policies(policies, legal), legal)
        if values is not None:
            new["values"] = checked_values(values, len(rows))
        for name, tensor in new.items():  # only now that nothing can be refused any more
            column = self._columns[name]
            column.index_copy_(0, rows, self._moved(tensor).to(column.dtype))

    def state(self) -> Tensors:
        """A copy of its samples as a dict of arrays, for `restore`."""
        held = to_arrays({name: column[: len(self)] for name, column in self._columns.items()})
        return held | {"added": np.array(self._added)}

    def restore(self, state: Tensors, drawn: int = 0) -> None:
        """Return to what `state` gave. Told how many it had `drawn`, `sample` goes on alike."""
        added = int(state["added"])
        held = len(state["states"])
        if held != min(added, self.capacity):
            room = f"learner.replay, or the capacity, which is {self.capacity:,}"
            raise GobblersError(f"its {held:,} samples do not fit {room}")
        self._set_added(0)
        self._make_columns([name for name in _COLUMNS if name in state])
        for name, column in self._columns.items():
            column[:held] = torch.tensor(state[name], device=self.device)
        self._set_added(added)
        self._drawn.fill_(drawn)
        self.is_canonical = _are_canonical(state["states"])

    def _require_samples(self) -> None:
        if not self._added:
            raise GobblersError("the replay is empty; add some samples first")

    def _make_columns(self, names: list[str]) -> None:
        """Have just these columns. The first samples decide whether there are details."""
        if names == list(self._columns):
            return
        if self._added:
            held = ", ".join(name for name in DETAILS if name in self._columns) or "no details"
            given = ", ".join(name for name in DETAILS if name in names) or "no details"
            raise GobblersError(f"the replay's samples have {held}, and these have {given}")
        self._columns = {}
        for name in names:
            dtype, row = _COLUMNS[name]
            self._columns[name] = torch.empty(self.capacity, *row, dtype=dtype, device=self.device)

    def _set_added(self, added: int) -> None:
        self._added = added
        self._size.fill_(len(self))
        self._stride.fill_(_stride_for(len(self)))

    def _stretches(self, count: int) -> Iterator[tuple[slice, slice]]:
        """Cut the next `count` samples into stretches, each with the rows that it goes to. None
        passes the ring's end."""
        at_once = _ROWS_AT_ONCE if self.device.type == "cpu" else self.capacity
        first = 0
        while first < count:
            row = (self._added + first) % self.capacity
            length = min(at_once, count - first, self.capacity - row)
            yield slice(first, first + length), slice(row, row + length)
            first += length

    def _moved(self, tensor: Tensor) -> Tensor:
        """A tensor on the replay's device. Through pinned memory, the host need not wait."""
        if tensor.is_cpu and self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def _read(self, rows: Tensor, symmetries: Tensor | None = None) -> Batch:
        """The batch in some rows, with each sample turned by its symmetry if those are given."""
        read = {name: column.index_select(0, rows) for name, column in self._columns.items()}
        states = read.pop("states")
        values = read.pop("values")
        if symmetries is not None:
            states = self._tensor_states.turn(states, symmetries)
            for name, by_action in read.items():
                read[name] = self._tensor_states.turn_moves(by_action, symmetries)
        marked = read.pop("policies")
        batch = Batch(
            observations=self._tensor_states.observe(states),
            legal=marked >= 0,
            policies=marked.float().relu_(),
            values=values,
            states=states,
            rows=rows,
        )
        details: dict[str, Any] = read
        return batch._replace(**details)
