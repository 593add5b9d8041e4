"""Observing and turning states that lie in tensors, on any device and inside a CUDA graph.

A state is six sets of cells, one for each kind of piece, and the plies played. Both jobs treat each
of those on its own, so they come down to looking it up in a small table.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from gobblers.env.batch import OBSERVATION_SIZE, write_observations
from gobblers.env.rules import ALL_CELLS, BOARD, BOARD_BITS, CELLS, COLOUR_BIT
from gobblers.env.symmetry import ACTION_SOURCE, SET_IMAGE

_SETS = ALL_CELLS + 1
# Where each *field* of a state begins: the six sets of cells, and then the plies with the colour.
_SHIFTS = np.arange(0, BOARD_BITS + 1, CELLS)


def _observation_parts() -> np.ndarray:
    """`[field, value, 61]`: parts of observations, which add up to a state's.

    They come from the kernel that defines observations. A set's part is what it changes about the
    empty board's observation, and the plies' part is that observation itself.
    """
    fields_alone = (np.arange(_SETS) << _SHIFTS[:, None]) & ((1 << COLOUR_BIT) - 1)
    parts = np.empty((*fields_alone.shape, OBSERVATION_SIZE), np.float32)
    write_observations(fields_alone.ravel(), parts.reshape(-1, OBSERVATION_SIZE))
    parts[:-1] -= parts[-1, 0]
    return parts


class TensorStates:
    """The tables, on one device."""

    def __init__(self, device: torch.device) -> None:
        self._shifts = torch.tensor(_SHIFTS, device=device)
        self._parts = torch.tensor(_observation_parts(), device=device).flatten(0, 1)
        self._first_parts = torch.arange(0, len(self._parts), _SETS, device=device)
        self._set_images = torch.tensor(SET_IMAGE.reshape(-1, 1), device=device).long()
        self._action_sources = torch.tensor(ACTION_SOURCE, device=device)

    def observe(self, states: Tensor) -> Tensor:
        """As `gobblers.env.observe`."""
        fields = (states[:, None] >> self._shifts) & ALL_CELLS
        return embedding_bag(fields + self._first_parts, self._parts, mode="sum")

    def turn(self, states: Tensor, symmetries: Tensor) -> Tensor:
        """Each state's image under its symmetry."""
        shifts = self._shifts[:-1]
        sets = (states[:, None] >> shifts) & ALL_CELLS
        images = embedding(sets + _SETS * symmetries[:, None], self._set_images).flatten(1)
        return (images << shifts).sum(1) | (states & ~BOARD)

    def turn_moves(self, by_action: Tensor, symmetries: Tensor) -> Tensor:
        """Numbers about each action, `[N, 108]`, for the images that `turn` gives."""
        return by_action.gather(1, self._action_sources.index_select(0, symmetries))
