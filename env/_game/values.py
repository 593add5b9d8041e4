"""The scale of exact values, and what two plies of the rules say about a move.

For the side to move, `+n` wins in n plies, `-n` loses in n plies and `0` is a draw. A move's
value is for the side that makes it, the move included.
"""

import numpy as np

from gobblers._base import inline
from gobblers.env._game.rules import LOST, UNDECIDED, WON, outcome, wins_at_once

ILLEGAL = -128  # in a row of move values
OPEN = 127  # no result is known

# Higher is better: the fastest win, else a draw or an open move, else the longest defence.
# Indexed by the value itself, so that negative values count from the end.
_VALUES = np.arange(256).astype(np.int8).astype(np.int16)
PREFERENCE = (np.sign(_VALUES) * (OPEN - np.abs(_VALUES))).astype(np.int16)
PREFERENCE[ILLEGAL] = -1000


@inline
def preference(value: int) -> int:
    """`PREFERENCE[value]`, without a negative index."""
    return int(PREFERENCE[value & 255])


@inline
def one_ply_earlier(value: int) -> int:
    """The value of a move that leaves the opponent a position worth `value`."""
    return -value - 1 if value > 0 else 1 - value if value < 0 else 0


@inline
def terminal_value(after: int) -> int:
    """The value of the move that led to `after` if it ended the round, else `OPEN`."""
    result = outcome(after)
    return OPEN if result == UNDECIDED else 1 if result == LOST else -1 if result == WON else 0


@inline
def two_ply_value(after: int) -> int:
    """`terminal_value`, but -2 where the move allows a win on the next ply."""
    value = terminal_value(after)
    return -2 if value == OPEN and wins_at_once(after) else value


def best_moves(move_values: np.ndarray) -> np.ndarray:
    """Mark the best moves in each row of move values."""
    preference = PREFERENCE[move_values]
    best: np.ndarray = preference == preference.max(axis=-1, keepdims=True)
    return best
