"""The net's inputs: 192 bits that describe the board from the mover's side.

    9 cells x 12   which of the 6 kinds of piece stand there; whether a small or a medium piece
                   of either side is on top; whose piece lies right under the top
    8 lines x  9   how many of its cells each side tops (0, 1, or more)
    6 kinds x  2   whether at least one, and whether both, are still in the tray

No feature reveals whether a move wins, or how many plies are left: the search knows the limit.
The same tables serve the kernel, which reads states, and torch, which reads observations.
"""

import itertools

import numpy as np

from gobblers.env.checks import States
from gobblers.env.rules import CELLS, COUNT, LINE_SETS, MEMBERS, MOVER, OPPONENT, in_tray, tops
from gobblers.support.jit import inline, kernel, thread_count, thread_index

FEATURE_SET = "stacks-lines-trays"  # as checkpoints name it; other features need another name
PER_CELL = 12
PER_LINE = 9
LINES_AT = CELLS * PER_CELL
TRAYS_AT = LINES_AT + len(LINE_SETS) * PER_LINE
FEATURES = TRAYS_AT + 12


def _describe_stacks() -> np.ndarray:
    """A cell's features by its code, in which bit `3 * side + size` is set for each piece."""
    table = np.zeros((64, PER_CELL), np.uint8)
    for owners in itertools.product((None, MOVER, OPPONENT), repeat=3):
        stack = [(side, size) for size, side in enumerate(owners) if side is not None]
        row = table[sum(1 << (3 * side + size) for side, size in stack)]
        for side, size in stack:
            row[3 * side + size] = 1
        if stack and stack[-1][1] < 2:
            row[6 + 2 * stack[-1][0] + stack[-1][1]] = 1
        if len(stack) > 1:
            row[10 + stack[-2][0]] = 1
    return table


_STACKS = _describe_stacks()
# Which of a line's features is set, by 4 * the cells that the mover tops + the opponent's.
_LINES = np.array([3 * min(mine, 2) + min(theirs, 2) for mine in range(4) for theirs in range(4)])
_TRAYS = np.array([[0, 0], [1, 0], [1, 1]], np.uint8)  # by how many of a kind are left
_TOPS = np.array([0, 0, 4, 0, 0, 1, 4, 4, 1, 1, 0, 0])  # what a cell's features add to that tally

# For torch, which gets each code, tally and tray by one product; see `network.Features`.
_CODES = np.kron(2 ** np.arange(6)[:, None], np.eye(CELLS))
FEATURE_TABLES = {
    "counts": np.hstack([_CODES, np.kron(np.tile(np.eye(6), 2), np.ones((CELLS, 1)))]),
    "stacks": _STACKS,
    "tallies": np.kron(MEMBERS[LINE_SETS].T, _TOPS[:, None]),
    "lines": np.eye(PER_LINE)[_LINES],
    "owned": np.repeat([2, 1], 6),
}


@inline
def write_features(state: int, features: np.ndarray) -> None:
    for cell in range(CELLS):
        code = 0
        for kind in range(6):
            code |= ((state >> (CELLS * kind + cell)) & 1) << kind
        for index in range(PER_CELL):
            features[PER_CELL * cell + index] = _STACKS[code, index]
    for index in range(LINES_AT, TRAYS_AT):
        features[index] = 0
    mine, theirs = tops(state, MOVER), tops(state, OPPONENT)
    for line in range(len(LINE_SETS)):
        tally = 4 * COUNT[mine & LINE_SETS[line]] + COUNT[theirs & LINE_SETS[line]]
        features[LINES_AT + PER_LINE * line + _LINES[tally]] = 1
    for kind in range(6):
        left = in_tray(state, kind // 3, kind % 3)
        features[TRAYS_AT + kind], features[TRAYS_AT + 6 + kind] = _TRAYS[left, 0], _TRAYS[left, 1]


@kernel
def write_all_features(states: States, features: np.ndarray) -> None:
    for row in range(thread_index(), len(states), thread_count()):
        write_features(states[row], features[row])
