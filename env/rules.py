"""The rules of Gobblet Gobblers, once, as kernels on bit boards.

A *state* is one 64-bit integer, seen from the side to move:

    bits  0-26   the mover's small, medium and large pieces, a set of cells each      6 7 8
    bits 27-53   the same for the opponent                                            3 4 5
    bits 54-59   plies played                                                         0 1 2
    bit  60      the mover's colour: 0 dark, 1 light

An *action* is `9 * source + target`. Sources 0-8 are cells; 9, 10, 11 are the tray's sizes.

An *exact value* is for the side to move: `+n` wins in n plies, `-n` loses in n plies, and `0` is a
draw. A move's value is for the side that makes it, the move included.
"""

import numpy as np

from gobblers.support.jit import inline, kernel

CELLS = 9
SOURCES = 12
ACTIONS = SOURCES * CELLS
MAX_MOVES = 42  # one piece of each size on the board and one in the tray: 2 * (8 + 7 + 6)
PLY_LIMIT = 60
CENTRE = 4
SMALL, MEDIUM, LARGE = range(3)
MOVER, OPPONENT = range(2)
DARK, LIGHT = range(2)
UNDECIDED, WON, LOST, DRAWN = range(4)  # for the side to move

ALL_CELLS = (1 << CELLS) - 1
SIDE_BITS = 3 * CELLS
BOARD_BITS = 2 * SIDE_BITS
COLOUR_BIT = BOARD_BITS + 6
ONE_SIDE = (1 << SIDE_BITS) - 1
BOARD = (1 << BOARD_BITS) - 1

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
LINE_SETS = np.array([sum(1 << cell for cell in line) for line in LINES])

# Tables over the 512 sets of cells.
_SETS = np.arange(ALL_CELLS + 1)
_BITS = 1 << np.arange(CELLS)
MEMBERS = (_SETS[:, None] >> np.arange(CELLS)) & 1  # [set, cell]
COUNT = np.bitwise_count(_SETS).astype(np.int8)
LOWEST = np.bitwise_count((_SETS & -_SETS) - 1).astype(np.int8)
HAS_LINE = ((_SETS[:, None] & LINE_SETS) == LINE_SETS).any(axis=1)
_COMPLETING = (HAS_LINE[_SETS[:, None] | _BITS] @ _BITS).astype(np.int16)  # add one: a line
_BREAKING = (~HAS_LINE[_SETS[:, None] & ~_BITS] @ _BITS).astype(np.int16)  # cover one: no line


def start(colour: int = DARK) -> int:
    """The empty board with `colour` to move."""
    return colour << COLOUR_BIT


@inline
def plies(state: int) -> int:
    """Plies played so far."""
    return (state >> BOARD_BITS) & 63


@inline
def colour(state: int) -> int:
    """The colour to move."""
    return state >> COLOUR_BIT


@inline
def pieces(state: int, side: int, size: int) -> int:
    """The cells that hold a piece of this side and size, covered or not."""
    return (state >> (SIDE_BITS * side + CELLS * size)) & ALL_CELLS


@inline
def in_tray(state: int, side: int, size: int) -> int:
    """How many pieces of this side and size are not on the board yet."""
    return 2 - int(COUNT[pieces(state, side, size)])


@inline
def is_valid(state: int) -> bool:
    """Whether a number is a state. Every other kernel relies on that."""
    valid = 0 <= colour(state) <= LIGHT and plies(state) <= PLY_LIMIT
    for size in range(3):
        valid &= in_tray(state, MOVER, size) >= 0 and in_tray(state, OPPONENT, size) >= 0
    return valid and state & (state >> SIDE_BITS) & ONE_SIDE == 0


@inline
def open_to(state: int, size: int) -> int:
    """The cells where a piece of this size may land: empty, or topped by a smaller one."""
    both = ((state | (state >> SIDE_BITS)) & ONE_SIDE) >> (CELLS * size)
    return ~(both | (both >> CELLS) | (both >> (2 * CELLS))) & ALL_CELLS


@inline
def exposed(state: int, side: int, size: int) -> int:
    """The cells topped by a piece of this side and size."""
    return pieces(state, side, size) & open_to(state, size + 1)


@inline
def tops(state: int, side: int) -> int:
    """The cells topped by this side."""
    return exposed(state, side, SMALL) | exposed(state, side, MEDIUM) | pieces(state, side, LARGE)


@inline
def size_at(state: int, source: int) -> int:
    """The size of the piece that the mover can take from `source`, or -1 if there is none."""
    if source >= CELLS:
        return source - CELLS if in_tray(state, MOVER, source - CELLS) > 0 else -1
    for size in range(3):
        if (exposed(state, MOVER, size) >> source) & 1:
            return size
    return -1


@inline
def targets(state: int, source: int) -> int:
    """The cells that the piece at `source` may go to."""
    size = size_at(state, source)
    return open_to(state, size) if size >= 0 else 0


@inline
def is_legal(state: int, action: int) -> bool:
    """Whether the mover may play `action` in an undecided state."""
    return 0 <= action < ACTIONS and (targets(state, action // CELLS) >> (action % CELLS)) & 1 == 1


@inline
def lift(state: int, source: int, size: int) -> int:
    """The state with the mover's piece in the air. A tray is whatever is not on the board."""
    return state & ~(((1 << source) & ALL_CELLS) << (CELLS * size))


@inline
def other_side(state: int) -> int:
    """The same position with the other side to move."""
    board = ((state & ONE_SIDE) << SIDE_BITS) | ((state >> SIDE_BITS) & ONE_SIDE)
    return board | ((state & ~BOARD) ^ (1 << COLOUR_BIT))


@inline
def pass_turn(state: int) -> int:
    """The same board, one ply later, from the other side."""
    return other_side(state) + (1 << BOARD_BITS)


@inline
def land(lifted: int, size: int, target: int) -> int:
    """Put the lifted piece down and hand the turn over."""
    return pass_turn(lifted | (1 << (CELLS * size + target)))


@inline
def play(state: int, action: int) -> int:
    """The state after a legal action."""
    source = action // CELLS
    size = size_at(state, source)
    return land(lift(state, source, size), size, action % CELLS)


@inline
def relocate(state: int, piece: int, place: int) -> int:
    """Put any of the 12 pieces, covered or not, in a cell or (place 9) in its tray.

    This is no move of the game: self-play makes new boards with it. Nothing changes if the cell
    holds a piece of that size.
    """
    side, size = piece // 6, piece % 3
    cells, target = pieces(state, side, size), (1 << place) & ALL_CELLS
    if target & (pieces(state, MOVER, size) | pieces(state, OPPONENT, size)):
        return state
    if piece % 6 >= 3:  # the second of its kind
        cells &= cells - 1
    return state ^ (((cells & -cells) | target) << (SIDE_BITS * side + CELLS * size))


@inline
def outcome(state: int) -> int:
    """Judge a state after the piece has landed. A line of the side now to move comes first."""
    if HAS_LINE[tops(state, MOVER)]:
        return WON
    if HAS_LINE[tops(state, OPPONENT)]:
        return LOST
    return DRAWN if plies(state) >= PLY_LIMIT else UNDECIDED


@inline
def wins_at_once(state: int) -> bool:
    """Whether the mover of an undecided state has a move after which `outcome` is `LOST`."""
    wanted = _COMPLETING[tops(state, MOVER)]
    for size in range(LARGE, -1, -1):
        reachable = wanted & open_to(state, size)
        if not reachable:
            return False
        if in_tray(state, MOVER, size) > 0:
            return True
        sources = exposed(state, MOVER, size)
        while sources:
            lifted = lift(state, LOWEST[sources], size)
            if reachable & _COMPLETING[tops(lifted, MOVER)] & _BREAKING[tops(lifted, OPPONENT)]:
                return True
            sources &= sources - 1
    return False


@kernel
def successors(state: int, actions: np.ndarray, after: np.ndarray) -> int:
    """List the legal actions of an undecided state and the states they lead to; return how many."""
    count = 0
    for size in range(LARGE, -1, -1):
        sources = exposed(state, MOVER, size)
        from_tray = in_tray(state, MOVER, size) > 0
        while from_tray or sources:
            if from_tray:
                source, from_tray = CELLS + size, False
            else:
                source, sources = LOWEST[sources], sources & (sources - 1)
            lifted = lift(state, source, size)
            cells = open_to(state, size)
            while cells:
                actions[count] = CELLS * source + LOWEST[cells]
                after[count] = land(lifted, size, LOWEST[cells])
                count += 1
                cells &= cells - 1
    return count


ILLEGAL = -128  # in a row of move values
OPEN = 127  # no result is known

# Higher is better: the fastest win, else a draw or an open move, else the longest defence.
# Indexed by the value itself, so that negative values count from the end.
_VALUES = np.arange(256).astype(np.int8).astype(np.int16)
PREFERENCE = (np.sign(_VALUES) * (OPEN - np.abs(_VALUES))).astype(np.int16)
PREFERENCE[ILLEGAL] = -1000


@inline
def preference(value: int) -> int:
    """How good a value is, as a number to maximise. See `PREFERENCE`."""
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
    """Like `terminal_value`, but -2 if the move allows a win on the next ply."""
    value = terminal_value(after)
    return -2 if value == OPEN and wins_at_once(after) else value


def best_moves(move_values: np.ndarray) -> np.ndarray:
    """Mark the best moves in each row of move values."""
    preference = PREFERENCE[move_values]
    best: np.ndarray = preference == preference.max(axis=-1, keepdims=True)
    return best
