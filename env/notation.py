"""Positions and moves as text, both ways."""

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

_LETTERS = ("SML", "sml")  # by colour
_SOURCE_NAMES = (*(f"{cell}-" for cell in CELL_NAMES), "S@", "M@", "L@")
_ONE_CELL = sum(1 << shift for shift in range(0, rules.BOARD_BITS, rules.CELLS))
_POSITION = re.compile(r"(.*?)\s*(dark|light)\s*([-+]?[0-9]+)", re.IGNORECASE | re.ASCII)
_MOVE = re.compile(r"(?:([sml])@?|([abc][123])-?)([abc][123])")


def tidy(text: str) -> str:
    """Text without byte-order marks, and with each run of white space as one space."""
    if not isinstance(text, str):
        raise GobblersError(f"a position or a move must be text (str), not {quote(text)}")
    if len(text) > MAX_LINE:
        raise GobblersError(f"more than {MAX_LINE} characters: {quote(text)}")
    return " ".join(text.replace("\ufeff", "").split())


def _bit(owner: int, size: int, mover: int) -> int:
    return 1 << (rules.SIDE_BITS * (owner ^ mover) + rules.CELLS * size)


@functools.cache
def _stack_text(bits: int, mover: int) -> str:
    letters = (
        _LETTERS[owner][size]
        for size in range(3)
        for owner in range(2)
        if bits & _bit(owner, size, mover)
    )
    return "".join(letters) or "."


def stacks(state: int) -> list[str]:
    mover = state >> rules.COLOUR_BIT
    return [_stack_text((state >> cell) & _ONE_CELL, mover) for cell in range(rules.CELLS)]


def tray(state: int, owner: int) -> str:
    """The pieces that a colour has not brought out, such as `SSML`."""
    board = "".join(stacks(state))
    return "".join(letter * (2 - board.count(letter)) for letter in _LETTERS[owner])


def format_position(state: ArrayLike) -> str:
    """A state in notation, such as `.,.,./.,sL,./.,.,. light 2`."""
    state = as_state(state)
    board = "{6},{7},{8}/{3},{4},{5}/{0},{1},{2}".format(*stacks(state))
    return f"{board} {COLOURS[state >> rules.COLOUR_BIT]} {(state >> rules.BOARD_BITS) & 63}"


def _parse_stack(stack: str, cell: int, mover: int) -> int:
    if stack == ".":
        return 0
    if not stack or stack.strip("SMLsml"):
        raise GobblersError(f"{CELL_NAMES[cell]} must be '.' or pieces from SMLsml")
    bits, below = 0, -1
    for letter in stack:
        size = "SML".index(letter.upper())
        if size <= below:
            raise GobblersError(
                f"a {SIZES[size]} piece cannot stand on a {SIZES[below]} one at {CELL_NAMES[cell]}"
            )
        bits, below = bits | _bit(letter.islower(), size, mover), size
    return bits << cell


def _parse_position(text: str) -> int:
    match = _POSITION.fullmatch(text)
    if not match:
        raise GobblersError("a position is the board, 'dark' or 'light', and the plies played")
    board, mover, played = match[1].replace(" ", ""), COLOURS.index(match[2].lower()), int(match[3])
    if not 0 <= played <= rules.PLY_LIMIT:
        raise GobblersError(f"the plies played must be 0 to {rules.PLY_LIMIT}")
    rows = [row.split(",") for row in board.split("/")]
    if len(rows) != 3:
        raise GobblersError(f"the board needs 3 rows, not {len(rows)}")
    state = rules.start(mover) | played << rules.BOARD_BITS
    for row, cells in zip(rows, ROWS, strict=True):
        if len(row) != 3:
            raise GobblersError(f"row {cells[0] // 3 + 1} needs 3 cells, not {len(row)}")
        for stack, cell in zip(row, cells, strict=True):
            state |= _parse_stack(stack, cell, mover)
    for name, letters in zip(COLOURS, _LETTERS, strict=True):
        for size, letter in zip(SIZES, letters, strict=True):
            if (count := board.count(letter)) > 2:
                raise GobblersError(f"{name} has {count} {size} pieces but owns only 2")
    return state


def state_of(text: str) -> int:
    text = tidy(text)
    with prefixed(f"bad position {quote(text)}: "):
        return _parse_position(text)


def parse_undecided(text: str) -> int:
    state = state_of(text)
    if result := winner(state):
        ending = "it is drawn by the move limit" if result == "draw" else f"{result} has won"
        raise GobblersError(f"the round is already over in {quote(tidy(text))}: {ending}")
    return state


def winner(state: ArrayLike) -> str:
    """`"dark"`, `"light"`, `"draw"`, or `""` while the round is undecided."""
    state = as_state(state)
    result = rules.outcome(state)
    if result == rules.UNDECIDED:
        return ""
    if result == rules.DRAWN:
        return "draw"
    return COLOURS[(state >> rules.COLOUR_BIT) ^ (result != rules.WON)]


def format_move(action: ArrayLike) -> str:
    """An action in notation: `L@b2` from the tray, `a1-b2` on the board."""
    action = action if type(action) is int else only_one(as_actions(action), "action")
    if not 0 <= action < rules.ACTIONS:
        raise GobblersError(f"an action is 0 to {rules.ACTIONS - 1}, not {quote(action)}")
    source, target = divmod(action, rules.CELLS)
    return _SOURCE_NAMES[source] + CELL_NAMES[target]


def parse_move(text: str) -> int:
    """The action that a move stands for. Letter case, spaces, `@` and `-` are optional."""
    match = _MOVE.fullmatch(tidy(text).replace(" ", "").lower())
    if not match:
        raise GobblersError(f"bad move {quote(text.strip())}: write it like L@b2 or a1-b2")
    source = rules.CELLS + "sml".index(match[1]) if match[1] else CELL_NAMES.index(match[2])
    return rules.CELLS * source + CELL_NAMES.index(match[3])


def format_value(value: int) -> str:
    return f"{value:+}" if value else "0"


def value_in_words(value: int) -> str:
    if value == 0:
        return "draws"
    when = "on the spot" if abs(value) == 1 else f"in {abs(value)} plies"
    return f"{'wins' if value > 0 else 'loses'} {when}"
