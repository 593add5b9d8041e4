"""The net's inputs: 192 bits that describe the board from the mover's side.

    9 cells x 12   which of the 6 kinds of piece stand there; whether a small or a medium piece
                   of either side is on top; whose piece lies right under the top
    8 lines x  9   how many of its cells each side tops (0, 1, or more)
    2 x 6 kinds    whether at least one, and then whether both, are still in the tray

A *kind* of piece is `3 * side + size`. No feature reveals whether a move wins, or how many plies
are left: the search knows the limit.

Two tables define the features of a cell and of a line, and both ways of computing them look them up
there. `write_features` reads a state, for int8 and for self-play on a GPU. `network.Features` reads
an observation, for learning and for ONNX. A run checks at its start that the two agree.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gobblers.env.checks import States
from gobblers.env.rules import (
    CELLS,
    COUNT,
    LARGE,
    LINE_SETS,
    MEDIUM,
    MEMBERS,
    MOVER,
    OPPONENT,
    SMALL,
    in_tray,
    tops,
)
from gobblers.support.jit import inline, kernel, thread_count, thread_index

FEATURE_SET = "stacks-lines-trays"
"""The name that checkpoints store. If you change the features, change it too: nets that learned
other features are then refused, instead of playing badly."""

KINDS = 6
PER_CELL = 12
PER_LINE = 9
LINES_AT = CELLS * PER_CELL
TRAYS_AT = LINES_AT + len(LINE_SETS) * PER_LINE
FEATURES = TRAYS_AT + 2 * KINDS

# Where a cell's features begin. The first six say which kinds stand there.
_ON_TOP = KINDS  # + 2 * side + size, for a small or a medium piece; a large one always is
_UNDER_TOP = _ON_TOP + 4  # + side
# A line's *tally* is 4 for each of its cells that the mover tops, and 1 for each of the opponent's.
_MOVERS_TALLY, _OPPONENTS_TALLY = 4, 1


def _stack_features() -> np.ndarray:
    """A cell's features by its *code*, in which the bit of each kind that stands there is set."""
    table = np.zeros((1 << KINDS, PER_CELL), np.uint8)
    for owners in itertools.product((None, MOVER, OPPONENT), repeat=3):
        stack = [(side, size) for size, side in enumerate(owners) if side is not None]
        kinds = [3 * side + size for side, size in stack]
        features = table[sum(1 << kind for kind in kinds)]
        features[kinds] = 1
        if stack:
            top_side, top_size = stack[-1]
            if top_size != LARGE:
                features[_ON_TOP + 2 * top_side + top_size] = 1
        if len(stack) > 1:
            side_below, _ = stack[-2]
            features[_UNDER_TOP + side_below] = 1
    return table


def _line_feature() -> np.ndarray:
    """Which one of a line's features is set, by its tally."""
    table = np.zeros(16, np.int64)
    for mine, theirs in itertools.product(range(4), repeat=2):
        table[_MOVERS_TALLY * mine + _OPPONENTS_TALLY * theirs] = 3 * min(mine, 2) + min(theirs, 2)
    return table


_STACK_FEATURES = _stack_features()
_LINE_FEATURE = _line_feature()


@inline
def write_features(state: int, features: np.ndarray) -> None:
    """Fill `features[192]` with those of a state."""
    for cell in range(CELLS):
        code = 0
        for kind in range(KINDS):
            code |= ((state >> (CELLS * kind + cell)) & 1) << kind
        for index in range(PER_CELL):
            features[PER_CELL * cell + index] = _STACK_FEATURES[code, index]

    for index in range(LINES_AT, TRAYS_AT):
        features[index] = 0
    movers_cells = tops(state, MOVER)
    opponents_cells = tops(state, OPPONENT)
    for line in range(len(LINE_SETS)):
        tally = _MOVERS_TALLY * COUNT[movers_cells & LINE_SETS[line]]
        tally += _OPPONENTS_TALLY * COUNT[opponents_cells & LINE_SETS[line]]
        features[LINES_AT + PER_LINE * line + _LINE_FEATURE[tally]] = 1

    for kind in range(KINDS):
        left = in_tray(state, kind // 3, kind % 3)
        features[TRAYS_AT + kind] = 1 if left >= 1 else 0
        features[TRAYS_AT + KINDS + kind] = 1 if left == 2 else 0


@kernel
def write_all_features(states: States, features: np.ndarray) -> None:
    """Fill a row of `features` for each state."""
    for row in range(thread_index(), len(states), thread_count()):
        write_features(states[row], features[row])


class FeatureTables(NamedTuple):
    """The constants by which a tensor library gets from observations to the same features.

    It has no bit operations on floats, but a code, a tally and a count of pieces are all sums, and
    so come from products with these matrices. `pieces` are an observation's first 54 entries.
    """

    codes: np.ndarray  # [54, 9]: `pieces @ codes` is each cell's code
    stack_features: np.ndarray  # [64, 12], by code
    tallies: np.ndarray  # [108, 8]: the features of all the cells times this is each line's tally
    line_features: np.ndarray  # [16, 9], by tally
    placed: np.ndarray  # [54, 12]: `pieces @ placed` counts the kind that each tray feature is of
    tray_limits: np.ndarray  # [12]: that feature is set while its count is below this


def feature_tables() -> FeatureTables:
    """Work the tables out."""
    codes = np.zeros((KINDS, CELLS, CELLS))
    placed = np.zeros((KINDS, CELLS, 2 * KINDS))
    for kind, cell in itertools.product(range(KINDS), range(CELLS)):
        codes[kind, cell, cell] = 1 << kind
        placed[kind, cell, [kind, KINDS + kind]] = 1

    # A side tops a cell if its large piece stands there, or its small or medium one is on top.
    adds_to_tally = np.zeros(PER_CELL)
    for side, amount in ((MOVER, _MOVERS_TALLY), (OPPONENT, _OPPONENTS_TALLY)):
        on_top = _ON_TOP + 2 * side
        adds_to_tally[[3 * side + LARGE, on_top + SMALL, on_top + MEDIUM]] = amount
    is_on_line = MEMBERS[LINE_SETS].T  # [cell, line]
    tallies = adds_to_tally[None, :, None] * is_on_line[:, None, :]  # [cell, feature, line]

    return FeatureTables(
        codes=codes.reshape(KINDS * CELLS, -1),
        stack_features=_STACK_FEATURES,
        tallies=tallies.reshape(LINES_AT, -1),
        line_features=np.eye(PER_LINE)[_LINE_FEATURE],
        placed=placed.reshape(KINDS * CELLS, -1),
        tray_limits=np.repeat([2, 1], KINDS),
    )
