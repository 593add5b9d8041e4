"""The replay buffer: a ring of samples on the learner's device. The draws go round it in strides
that spread a batch over all ages, and reach every sample once before any twice."""

import functools
import math

import numpy as np
import torch
from torch.nn.functional import embedding

from gobblers.env.rules import ACTIONS, ALL_CELLS, BOARD_BITS, CELLS, COUNT, MEMBERS, PLY_LIMIT
from gobblers.env.symmetry import ACTION_SOURCE, SET_IMAGE, SYMMETRIES
from gobblers.support.errors import GobblersError
from gobblers.support.tensor_files import Tensors
from gobblers.training.loss import Batch
from gobblers.training.selfplay.arrays import Samples


class Replay:
    def __init__(self, capacity: int, device: torch.device) -> None:
        self._device, self._capacity, self._added = device, capacity, 0
        self._columns = {
            "states": torch.empty(capacity, dtype=torch.int64, device=device),
            "policies": torch.empty(capacity, ACTIONS, dtype=torch.float16, device=device),
            "values": torch.empty(capacity, dtype=torch.float32, device=device),
        }
        # These are tensors, for a CUDA graph to read. `drawn` counts the samples drawn so far.
        self._size, self._stride, self.drawn = torch.zeros(3, dtype=torch.int64, device=device)
        table = functools.partial(torch.tensor, device=device)
        self._shifts = table(range(0, BOARD_BITS, CELLS))  # of each kind of piece's set of cells
        self._set_image = table(SET_IMAGE.reshape(-1, 1)).long()
        self._action_source = table(ACTION_SOURCE)
        self._pieces_and_trays = table(MEMBERS).float(), table(1 - COUNT[:, None] / 2).float()

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, samples: Samples) -> None:
        """Overwrite the oldest samples."""
        count = min(len(samples.states), self._capacity)
        rows = torch.arange(self._added, self._added + count, device=self._device) % self._capacity
        for column, new in zip(self._columns.values(), samples.first(count), strict=True):
            tensor = new if torch.is_tensor(new) else torch.from_numpy(new)
            if tensor.is_cpu and column.is_cuda:  # through pinned memory, the host need not wait
                tensor = tensor.pin_memory().to(self._device, non_blocking=True)
            column[rows] = tensor.to(self._device).to(column.dtype)
        self._count(self._added + count)

    def _count(self, added: int) -> None:
        self._added = added
        strides = range(int(0.618034 * len(self)), len(self) + 2)  # from the golden section on
        self._size.fill_(len(self))
        self._stride.fill_(next(n for n in strides if math.gcd(n, len(self)) == 1))

    def sample(self, count: int, augment: bool) -> Batch:
        """The next batch. With `augment`, a position comes in another symmetry each time."""
        turns = torch.arange(count, device=self._device) + self.drawn
        rows = turns % self._size * self._stride % self._size
        self.drawn += count
        states, policies, values = (c.index_select(0, rows) for c in self._columns.values())
        sets, plies = (states[:, None] >> self._shifts) & ALL_CELLS, states >> BOARD_BITS
        if augment:
            symmetries = (turns // self._size + rows) % SYMMETRIES
            sets = embedding(sets + (symmetries[:, None] << CELLS), self._set_image).flatten(1)
            states = (sets << self._shifts).sum(1) | (plies << BOARD_BITS)
            policies = policies.gather(1, self._action_source.index_select(0, symmetries))
        pieces, trays = (embedding(sets, table).flatten(1) for table in self._pieces_and_trays)
        plies_left = (PLY_LIMIT - (plies[:, None] & 63)) / PLY_LIMIT
        observations, legal = torch.cat([pieces, trays, plies_left], 1), policies >= 0
        return Batch(observations, legal, policies.float().relu_(), values, states=states)

    def state(self) -> Tensors:
        filled = {name: c[: len(self)].cpu().numpy() for name, c in self._columns.items()}
        return {**filled, "added": np.array(self._added)}

    def restore(self, state: Tensors) -> None:
        self._count(int(state["added"]))
        if len(self) != (held := len(state["states"])):
            raise GobblersError(f"its {held:,} samples do not fit learner.replay")
        for name, column in self._columns.items():
            column[: len(self)] = torch.tensor(state[name], device=self._device)
