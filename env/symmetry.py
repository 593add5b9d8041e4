"""The 8 symmetries of the board: four turns, each with or without a reflection.

Symmetry number 0 is the identity. What a symmetry makes of a state, a cell or an action is its
*image*. Of a board's 8 images one is *canonical*, so that symmetric boards can be treated as one.
"""

import numpy as np
from numpy.typing import ArrayLike

from gobblers.env.checks import States, as_states
from gobblers.env.rules import ALL_CELLS, BOARD, BOARD_BITS, CELLS, MEMBERS, SOURCES
from gobblers.support.jit import inline, kernel

SYMMETRIES = 8
_KINDS = 6  # of pieces: three sizes for each side. A state holds a set of cells for each kind.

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


# The image of a state under one symmetry: each of its six sets of cells is looked up in a table.
# This is no docstring, because the solver's stored table is named after a digest of this function's
# code, and a docstring is part of that.
@inline
def transform(state: int, symmetry: int) -> int:  # noqa: D103
    image = state & ~BOARD
    for shift in range(0, BOARD_BITS, CELLS):
        image |= int(SET_IMAGE[symmetry, (state >> shift) & ALL_CELLS]) << shift
    return image


@inline
def canonical_symmetry(state: int) -> int:
    """The symmetry that turns a board into its canonical orientation.

    Each image is read as a number (see `ORDER_SHIFTS`), and the first with the least number wins.
    """
    least = BOARD  # more than the number of any image
    choice = 0
    for symmetry in range(SYMMETRIES):
        number = 0
        for kind in range(_KINDS):
            cells = (state >> (CELLS * kind)) & ALL_CELLS
            number |= int(SET_IMAGE[symmetry, cells]) << ORDER_SHIFTS[kind]
        if number < least:
            least = number
            choice = symmetry
    return choice


@inline
def canonical(state: int) -> int:
    """The state in its canonical orientation, which is the same for all its images."""
    return transform(state, canonical_symmetry(state))


def images(states: ArrayLike) -> States:
    """Each state under each of the 8 symmetries, `[N, 8]`. Its actions move by `ACTION_IMAGE`."""
    column = as_states(states)[:, None]
    shifts = np.arange(0, BOARD_BITS, CELLS)
    sets = (column >> shifts) & ALL_CELLS  # [state, kind]
    turned_sets = SET_IMAGE[:, sets].astype(np.int64)  # [symmetry, state, kind]
    boards = (turned_sets << shifts).sum(axis=2).T  # [state, symmetry]
    plies_and_colour = column & ~BOARD
    return np.ascontiguousarray(boards | plies_and_colour)


@kernel
def _write_classes(states: States, classes: States) -> None:
    for row in range(len(states)):
        classes[row] = canonical(states[row]) & BOARD


def symmetry_classes(states: States) -> States:
    """Each board's canonical image, which is equal for boards that are symmetric to each other."""
    classes = np.empty(len(states), np.int64)
    _write_classes(states, classes)
    return classes
