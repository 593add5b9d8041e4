"""The 8 symmetries of the board. Number 0 is the identity."""

import numpy as np
from numpy.typing import ArrayLike

from gobblers.env.checks import States, as_states
from gobblers.env.rules import ALL_CELLS, BOARD, BOARD_BITS, CELLS, MEMBERS, SOURCES
from gobblers.support.jit import inline, kernel

SYMMETRIES = 8

_GRID = np.arange(CELLS).reshape(3, 3)
# CELL_IMAGE[symmetry, cell] is where the cell goes, and likewise for actions and sets of cells.
CELL_IMAGE = np.array([np.rot90(g, k).ravel() for g in (_GRID, _GRID.T) for k in range(4)])
_SOURCE_IMAGE = np.hstack([CELL_IMAGE, np.tile(np.arange(CELLS, SOURCES), (SYMMETRIES, 1))])
ACTION_IMAGE = (CELLS * _SOURCE_IMAGE[:, :, None] + CELL_IMAGE[:, None, :]).reshape(SYMMETRIES, -1)
SET_IMAGE = ((1 << CELL_IMAGE) @ MEMBERS.T).astype(np.int16)
# The other way round, to gather with: where each piece bit or action of the image comes from.
_PIECE_IMAGE = (CELLS * np.arange(6)[:, None] + CELL_IMAGE[:, None, :]).reshape(SYMMETRIES, -1)
PIECE_SOURCE = np.argsort(_PIECE_IMAGE)
ACTION_SOURCE = np.argsort(ACTION_IMAGE)
# Where each kind of piece stands in the number that orders a board's images. The large pieces count
# most, since they move least: so a move seldom changes which image is the least.
ORDER_SHIFTS = np.array([CELLS, 3 * CELLS, 5 * CELLS, 0, 2 * CELLS, 4 * CELLS])


@inline
def transform(state: int, symmetry: int) -> int:
    image = state & ~BOARD
    for shift in range(0, BOARD_BITS, CELLS):
        image |= int(SET_IMAGE[symmetry, (state >> shift) & ALL_CELLS]) << shift
    return image


@inline
def canonical_symmetry(state: int) -> int:
    """The first symmetry that gives the board's least image, its canonical orientation."""
    least, choice = BOARD, 0
    for symmetry in range(SYMMETRIES):
        number = 0
        for kind in range(6):
            cells = SET_IMAGE[symmetry, (state >> (CELLS * kind)) & ALL_CELLS]
            number |= int(cells) << ORDER_SHIFTS[kind]
        if number < least:
            least, choice = number, symmetry
    return choice


@inline
def canonical(state: int) -> int:
    """The state in its canonical orientation, which is the same for all its images."""
    return transform(state, canonical_symmetry(state))


def images(states: ArrayLike) -> States:
    """All the images of each state, `[N, 8]`. Its actions move by `ACTION_IMAGE`."""
    states, shifts = as_states(states)[:, None], np.arange(0, BOARD_BITS, CELLS)
    sets = SET_IMAGE[:, (states >> shifts) & ALL_CELLS].astype(np.int64)
    return np.ascontiguousarray((sets << shifts).sum(2).T | (states & ~BOARD))


@kernel
def _write_classes(states: States, classes: States) -> None:
    for row in range(len(states)):
        classes[row] = canonical(states[row]) & BOARD


def symmetry_classes(states: States) -> States:
    """Each board's canonical image, which is equal for boards that are symmetric to each other."""
    classes = np.empty(len(states), np.int64)
    _write_classes(states, classes)
    return classes
