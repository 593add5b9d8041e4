"""The replay buffer: a ring of samples on the learner's device, augmented as they are drawn."""

import numpy as np
import torch
from torch import Tensor

from gobblers.devices import upload
from gobblers.env.rules import ACTIONS, BOARD_BITS, CELLS, PLY_LIMIT
from gobblers.env.symmetry import ACTION_SOURCE, PIECE_SOURCE, SYMMETRIES
from gobblers.errors import GobblersError
from gobblers.files import Tensors
from gobblers.training.loss import Batch
from gobblers.training.selfplay.arrays import Samples


class Replay:
    """A ring buffer of the newest `capacity` samples."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._device, self._capacity, self._added = device, capacity, 0
        self._columns = {
            "states": torch.empty(capacity, dtype=torch.int64, device=device),
            "policies": torch.empty(capacity, ACTIONS, dtype=torch.float16, device=device),
            "values": torch.empty(capacity, dtype=torch.float32, device=device),
        }
        self._size = torch.zeros((), dtype=torch.int64, device=device)  # for a CUDA graph to read
        self._piece_source = upload(PIECE_SOURCE, device)
        self._action_source = upload(ACTION_SOURCE, device)

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, samples: Samples) -> None:
        """Overwrite the oldest samples."""
        count = min(len(samples.states), self._capacity)
        rows = torch.arange(self._added, self._added + count, device=self._device) % self._capacity
        for column, new in zip(self._columns.values(), samples.first(count), strict=True):
            column[rows] = upload(new, self._device).to(column.dtype)
        self._added += count
        self._size.fill_(len(self))

    def sample(self, count: int, generator: torch.Generator, augment: bool) -> Batch:
        """A batch, drawn on the device. `augment` shows each position in a random symmetry."""

        def draw(end: int) -> Tensor:
            return torch.randint(end, (count,), generator=generator, device=self._device)

        rows = draw(1 << 62) % self._size
        states, policies, values = (c.index_select(0, rows) for c in self._columns.values())
        bits = self._piece_source[0]
        if augment:
            symmetries = draw(SYMMETRIES)
            bits = self._piece_source.index_select(0, symmetries)
            policies = policies.gather(1, self._action_source.index_select(0, symmetries))
        pieces = ((states[:, None] >> bits) & 1).float()
        trays = 1 - pieces.view(count, -1, CELLS).sum(2) / 2
        plies_left = (PLY_LIMIT - ((states[:, None] >> BOARD_BITS) & 63)) / PLY_LIMIT
        observations = torch.cat([pieces, trays, plies_left], 1)
        return Batch(observations, policies >= 0, policies.clamp(min=0).float(), values)

    def state(self) -> Tensors:
        """The samples and their count, for `restore`."""
        filled = {name: c[: len(self)].cpu().numpy() for name, c in self._columns.items()}
        return {**filled, "added": np.array(self._added)}

    def restore(self, state: Tensors) -> None:
        """Return to a saved state."""
        self._added = int(state["added"])
        if len(self) != len(state["states"]):
            held = len(state["states"])
            raise GobblersError(
                f"its {held:,} samples do not fit learner.replay = {self._capacity}"
            )
        self._size.fill_(len(self))
        for name, column in self._columns.items():
            column[: len(self)] = upload(state[name], self._device)
