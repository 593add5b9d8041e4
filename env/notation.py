"""Positions and moves as text, both ways.

A position is written as `.,.,./.,sL,./.,.,. light 2`: the rows from the top down, the side to move,
and the plies played. Each cell is a *stack*: its pieces from the bottom up, or `.` if it is empty.
A piece is `S`, `M` or `L` by its size, in capitals for dark and in lower case for light.

A move is written as `L@b2` from the tray, and as `a1-b2` on the board.
"""

import functools
import re

from numpy.typing import ArrayLike

from gobblers.env import rules
from gobblers.env.checks import as_actions, as_state, only_one
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import MAX_LINE

COLOURS = ("dark", "light")
SIZES = ("small", "medium", "large")
CELL_NAMES = tuple(column + row for row in "123" for column in "abc")
ROWS = ((6, 7, 8), (3, 4, 5), (0, 1, 2))  # from the top down
EMPTY = "."  # the stack of a cell without pieces
LETTERS = ("SML", "sml")  # by colour, and then by size
BYTE_ORDER_MARK = "\ufeff"
PLIES_MASK = (1 << (rules.COLOUR_BIT - rules.BOARD_BITS)) - 1  # of a state, above its board

_PIECES_OF_A_SIZE = 2  # that each side owns
_SOURCE_NAMES = (*(f"{cell}-" for cell in CELL_NAMES), "S@", "M@", "L@")
# The six bits of a state that tell of cell 0, one for each side and size.
_FIRST_CELL_BITS = sum(1 << shift for shift in range(0, rules.BOARD_BITS, rules.CELLS))
_POSITION = re.compile(
    r"(?P<board>.*?)\s*(?P<mover>dark|light)\s*(?P<plies>[-+]?[0-9]+)", re.IGNORECASE | re.ASCII
)
_MOVE = re.compile(r"(?:(?P<size>[sml])@?|(?P<source>[abc][123])-?)(?P<target>[abc][123])")


def tidy(text: str) -> str:
    """Text without byte-order marks, and with each run of white space as one space."""
    if not isinstance(text, str):
        raise GobblersError(f"a position or a move must be text (str), not {quote(text)}")
    if len(text) > MAX_LINE:
        raise GobblersError(f"more than {MAX_LINE} characters: {quote(text)}")
    return " ".join(text.replace(BYTE_ORDER_MARK, "").split())


def size_of(letter: str) -> int:
    """The size, from 0 for small, of the piece that a letter stands for."""
    return LETTERS[rules.DARK].index(letter.upper())


def owner_of(letter: str) -> int:
    """The colour, `DARK` or `LIGHT`, of the piece that a letter stands for."""
    return rules.LIGHT if letter.islower() else rules.DARK


def row_name(cell: int) -> str:
    """The row that a cell lies in, from `1` at the bottom to `3` at the top."""
    return CELL_NAMES[cell][1]


def _piece_bit(owner: int, size: int, mover: int) -> int:
    """The bit of a state for a piece in cell 0. Both `owner` and `mover` are colours."""
    side = rules.MOVER if owner == mover else rules.OPPONENT
    return 1 << (rules.SIDE_BITS * side + rules.CELLS * size)


@functools.cache
def _stack_text(bits: int, mover: int) -> str:
    """The stack whose pieces are these bits of cell 0."""
    stack = ""
    for size in range(len(SIZES)):
        for owner in range(len(COLOURS)):
            if bits & _piece_bit(owner, size, mover):
                stack += LETTERS[owner][size]
    return stack or EMPTY


def stacks(state: int) -> list[str]:
    """The stack in each of the 9 cells, such as `sL`: its pieces from the bottom up, or `.`."""
    mover = state >> rules.COLOUR_BIT  # as `rules.colour`, without the cost of calling a kernel
    return [_stack_text((state >> cell) & _FIRST_CELL_BITS, mover) for cell in range(rules.CELLS)]


def tops(state: int) -> list[str]:
    """The letter of the piece that can be seen in each of the 9 cells, or `.` for none."""
    return [stack[-1] for stack in stacks(state)]


def tray(state: int, owner: int) -> str:
    """The pieces that a colour has not brought out, such as `SSML`."""
    board = "".join(stacks(state))
    return "".join(letter * (_PIECES_OF_A_SIZE - board.count(letter)) for letter in LETTERS[owner])


def format_position(state: ArrayLike) -> str:
    """A state in notation, such as `.,.,./.,sL,./.,.,. light 2`."""
    state = as_state(state)
    board = "{6},{7},{8}/{3},{4},{5}/{0},{1},{2}".format(*stacks(state))
    # As `rules.colour` and `rules.plies`: every step of an environment comes here.
    mover = state >> rules.COLOUR_BIT
    plies = (state >> rules.BOARD_BITS) & PLIES_MASK
    return f"{board} {COLOURS[mover]} {plies}"


def _parse_stack(stack: str, cell: int, mover: int) -> int:
    """The bits of a state that stand for one cell's stack."""
    if stack == EMPTY:
        return 0
    if not stack or not set(stack) <= set("SMLsml"):
        raise GobblersError(f"{CELL_NAMES[cell]} must be '.' or pieces from SMLsml")
    bits = 0
    below = -1  # the size of the piece underneath
    for letter in stack:
        size = size_of(letter)
        if size <= below:
            raise GobblersError(
                f"a {SIZES[size]} piece cannot stand on a {SIZES[below]} one at {CELL_NAMES[cell]}"
            )
        bits |= _piece_bit(owner_of(letter), size, mover)
        below = size
    return bits << cell


def _parse_board(board: str, mover: int) -> int:
    """The bits of a state that stand for the pieces on the board."""
    rows = [row.split(",") for row in board.split("/")]
    if len(rows) != len(ROWS):
        raise GobblersError(f"the board needs 3 rows, not {len(rows)}")
    bits = 0
    for row, cells in zip(rows, ROWS, strict=True):
        if len(row) != len(cells):
            raise GobblersError(f"row {row_name(cells[0])} needs 3 cells, not {len(row)}")
        for stack, cell in zip(row, cells, strict=True):
            bits |= _parse_stack(stack, cell, mover)
    _check_piece_counts(board)
    return bits


def _check_piece_counts(board: str) -> None:
    for colour, letters in zip(COLOURS, LETTERS, strict=True):
        for size, letter in zip(SIZES, letters, strict=True):
            count = board.count(letter)
            if count > _PIECES_OF_A_SIZE:
                raise GobblersError(f"{colour} has {count} {size} pieces but owns only 2")


def _parse_position(text: str) -> int:
    match = _POSITION.fullmatch(text)
    if not match:
        raise GobblersError("a position is the board, 'dark' or 'light', and the plies played")
    mover = COLOURS.index(match["mover"].lower())
    plies = int(match["plies"])
    if not 0 <= plies <= rules.PLY_LIMIT:
        raise GobblersError(f"the plies played must be 0 to {rules.PLY_LIMIT}")
    board = _parse_board(match["board"].replace(" ", ""), mover)
    return rules.start(mover) | (plies << rules.BOARD_BITS) | board


def state_of(text: str) -> int:
    """The state that a position in notation stands for, as a plain integer. It may be over."""
    text = tidy(text)
    with prefixed(f"bad position {quote(text)}: "):
        return _parse_position(text)


def parse_undecided(text: str) -> int:
    """The state that a position in notation stands for. One whose round is over is refused."""
    state = state_of(text)
    result = winner(state)
    if result:
        ending = "it is drawn by the move limit" if result == "draw" else f"{result} has won"
        raise GobblersError(f"the round is already over in {quote(tidy(text))}: {ending}")
    return state


def winner(state: ArrayLike) -> str:
    """Who has won the round: `"dark"`, `"light"`, `"draw"`, or `""` while it is undecided."""
    state = as_state(state)
    result = rules.outcome(state)
    if result == rules.UNDECIDED:
        return ""
    if result == rules.DRAWN:
        return "draw"
    mover = state >> rules.COLOUR_BIT
    return COLOURS[mover] if result == rules.WON else COLOURS[1 - mover]


def format_move(action: ArrayLike) -> str:
    """An action in notation: `L@b2` from the tray, `a1-b2` on the board."""
    if type(action) is not int:
        action = only_one(as_actions(action), "action")
    if not 0 <= action < rules.ACTIONS:
        raise GobblersError(f"an action is 0 to {rules.ACTIONS - 1}, not {quote(action)}")
    source, target = divmod(action, rules.CELLS)
    return _SOURCE_NAMES[source] + CELL_NAMES[target]


def parse_move(text: str) -> int:
    """The action that a move stands for. Letter case, spaces, `@` and `-` are optional."""
    match = _MOVE.fullmatch(tidy(text).replace(" ", "").lower())
    if not match:
        raise GobblersError(f"bad move {quote(text.strip())}: write it like L@b2 or a1-b2")
    if match["size"]:
        source = rules.CELLS + size_of(match["size"])
    else:
        source = CELL_NAMES.index(match["source"])
    return rules.CELLS * source + CELL_NAMES.index(match["target"])


def format_value(value: int) -> str:
    """An exact value with its sign: `+13` wins in 13 plies, `-2` loses in 2, and `0` draws."""
    return f"{value:+}" if value else "0"


def value_in_words(value: int) -> str:
    """An exact value as the end of a sentence, such as `wins in 3 plies`."""
    if value == 0:
        return "draws"
    verb = "wins" if value > 0 else "loses"
    when = "on the spot" if abs(value) == 1 else f"in {abs(value)} plies"
    return f"{verb} {when}"
