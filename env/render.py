"""A position as text, as an RGB image, and as SVG. None of them needs a screen."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers.env.checks import as_state
from gobblers.env.notation import (
    COLOURS,
    EMPTY,
    LETTERS,
    ROWS,
    owner_of,
    row_name,
    size_of,
    stacks,
    state_of,
    tray,
    winner,
)
from gobblers.env.rules import CELLS, DARK, LIGHT, PLY_LIMIT, colour, plies

# What the image and the SVG have in common.
_SQUARE_RGB = (214, 184, 140)
_PIECE_RGB = {DARK: (38, 52, 92), LIGHT: (252, 246, 230)}
_RADII = (0.17, 0.29, 0.42)  # of a piece by its size, as a share of its square's width

# The image: its colours, and its lengths in pixels.
_TABLE_RGB = (92, 64, 44)
_OUTLINE_RGB = (130, 130, 130)
_IMAGE_CELL = 96
_IMAGE_TRAY = _IMAGE_CELL // 2  # so that a tray's 6 pieces are as wide as the board's 3 cells
_IMAGE_MARGIN = 2  # around each square
_RING_WIDTH = 0.07  # as a share of the square's width, like the next
_OUTLINE_WIDTH = 0.015

# The SVG: its lengths in pixels, and its places from the top left corner.
BOARD_SIZE = 270, 370  # width and height, with the trays and the caption
_SVG_CELL = 78
_SVG_TRAY = _SVG_CELL // 2
_SVG_SQUARE = _SVG_CELL - 4  # which leaves a gap between squares
_BOARD_LEFT = 24
_BOARD_TOP = 50
_BOARD_BOTTOM = _BOARD_TOP + 3 * _SVG_CELL
_COLUMN_LABELS_Y = _BOARD_BOTTOM + 10
_TRAY_Y = {LIGHT: _BOARD_TOP - 24, DARK: _BOARD_BOTTOM + 42}
_CAPTION_Y = BOARD_SIZE[1] - 13
_BASELINE = 4.5  # how far a label's baseline lies below its middle
_BADGE_RADIUS = 9  # of the disc with an arrow's number
_BADGE_ASIDE_X = 13  # how far that disc lies from the middle of its cell
_BADGE_ASIDE_Y = 9
_ARROWHEAD_LENGTH = 15


def _status(state: int) -> str:
    """Who has won, or else who is to move."""
    result = winner(state)
    if result == "draw":
        return "drawn by the move limit"
    if result:
        return f"{result} has won"
    return f"{COLOURS[colour(state)]} to move, {PLY_LIMIT - plies(state)} plies left"


def _row_and_column(cell: int) -> tuple[int, int]:
    """Where a cell is drawn, counted from the top left."""
    row_from_bottom, column = divmod(cell, 3)
    return 2 - row_from_bottom, column


def _from_the_top(stack: str) -> str:
    """The letters of a stack's pieces, the visible one first."""
    return "" if stack == EMPTY else stack[::-1]


def render_text(state: ArrayLike) -> str:
    """The board with every stack from the bottom up (capitals are dark), and both trays."""
    state = as_state(state)
    board = stacks(state)
    lines = [f"light tray: {tray(state, LIGHT) or '-'}"]
    for cells in ROWS:
        row = " ".join(f"{board[cell]:^3}" for cell in cells)
        lines.append(f" {row_name(cells[0])} | {row.rstrip()}")
    lines.append("      a   b   c")
    lines.append(f"dark tray: {tray(state, DARK) or '-'}")
    lines.append(_status(state))
    return "\n".join(lines)


def _paint_stack(square: np.ndarray, stack: str) -> None:
    """Paint the top piece as a disc, and each piece that it covers as a ring inside it."""
    offsets = (np.arange(len(square)) + 0.5) / len(square) - 0.5
    distance = np.hypot(offsets[:, None], offsets)  # of each pixel from the middle
    for depth, letter in enumerate(_from_the_top(stack)):
        outer = _RADII[size_of(letter)]
        inner = outer - _RING_WIDTH if depth else 0.0
        with_outline = (inner - _OUTLINE_WIDTH <= distance) & (distance <= outer + _OUTLINE_WIDTH)
        without_outline = (inner <= distance) & (distance <= outer)
        square[with_outline] = _OUTLINE_RGB
        square[without_outline] = _PIECE_RGB[owner_of(letter)]


def _paint_tray(strip: np.ndarray, pieces: str) -> None:
    for place, letter in enumerate(pieces):
        left = place * _IMAGE_TRAY
        _paint_stack(strip[:, left : left + _IMAGE_TRAY], letter)


def render_image(state: ArrayLike) -> NDArray[np.uint8]:
    """An RGB image, 384 high and 288 wide: light's tray, the board, dark's tray."""
    state = as_state(state)
    width = 3 * _IMAGE_CELL
    height = width + 2 * _IMAGE_TRAY
    image = np.full((height, width, 3), _TABLE_RGB, np.uint8)
    square_width = _IMAGE_CELL - 2 * _IMAGE_MARGIN
    for cell, stack in enumerate(stacks(state)):
        row, column = _row_and_column(cell)
        top = _IMAGE_TRAY + row * _IMAGE_CELL + _IMAGE_MARGIN
        left = column * _IMAGE_CELL + _IMAGE_MARGIN
        square = image[top : top + square_width, left : left + square_width]
        square[:] = _SQUARE_RGB
        _paint_stack(square, stack)
    _paint_tray(image[:_IMAGE_TRAY], tray(state, LIGHT))
    _paint_tray(image[-_IMAGE_TRAY:], tray(state, DARK))
    return image


def svg(width: float, height: float, parts: Iterable[str]) -> str:
    """A whole SVG document, with these elements on a white ground."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )


def svg_text(x: float, y: float, text: object, fill: str = "#222", anchor: str = "start") -> str:
    """A label, centred on the height `y`. It is not escaped, so it must be our own text."""
    baseline = y + _BASELINE
    return f'<text x="{x:g}" y="{baseline:g}" fill="{fill}" text-anchor="{anchor}">{text}</text>'


class _Point(NamedTuple):
    x: float
    y: float


def _middle_of_cell(cell: int) -> _Point:
    row, column = _row_and_column(cell)
    return _Point(
        x=_BOARD_LEFT + (column + 0.5) * _SVG_CELL, y=_BOARD_TOP + (row + 0.5) * _SVG_CELL
    )


def _middle_of_tray_place(owner: int, place: int) -> _Point:
    return _Point(x=_BOARD_LEFT + (place + 0.5) * _SVG_TRAY, y=_TRAY_Y[owner])


def _svg_square(middle: _Point) -> str:
    left = middle.x - _SVG_SQUARE / 2
    top = middle.y - _SVG_SQUARE / 2
    return (
        f'<rect x="{left:g}" y="{top:g}" width="{_SVG_SQUARE}" height="{_SVG_SQUARE}" '
        f'rx="6" fill="rgb{_SQUARE_RGB}"/>'
    )


def _svg_stack(middle: _Point, stack: str, square_width: float) -> Iterator[str]:
    """The top piece as a disc, and each piece that it covers as a dashed one inside it."""
    for depth, letter in enumerate(_from_the_top(stack)):
        radius = _RADII[size_of(letter)] * square_width
        fill = _PIECE_RGB[owner_of(letter)]
        dashes = ' stroke-dasharray="3"' if depth else ""
        yield (
            f'<circle cx="{middle.x:g}" cy="{middle.y:g}" r="{radius:g}" '
            f'fill="rgb{fill}" stroke="#888" stroke-width="1.5"{dashes}/>'
        )


def _svg_coordinates() -> Iterator[str]:
    """The columns' letters below the board, and the rows' numbers to its left."""
    for number, column_name in enumerate("abc"):
        column_x = _middle_of_cell(number).x
        yield svg_text(column_x, _COLUMN_LABELS_Y, column_name, anchor="middle")
        first_of_row = 3 * number
        row_y = _middle_of_cell(first_of_row).y
        yield svg_text(_BOARD_LEFT / 2, row_y, row_name(first_of_row), anchor="middle")


def board_parts(state: int) -> Iterable[str]:
    """The SVG elements of the board with its coordinates, both trays, and who is to move."""
    for cell, stack in enumerate(stacks(state)):
        middle = _middle_of_cell(cell)
        yield _svg_square(middle)
        yield from _svg_stack(middle, stack, _SVG_CELL)
    yield from _svg_coordinates()
    for owner in (DARK, LIGHT):
        for place, letter in enumerate(tray(state, owner)):
            yield from _svg_stack(_middle_of_tray_place(owner, place), letter, _SVG_TRAY)
    yield svg_text(_BOARD_LEFT, _CAPTION_Y, _status(as_state(state)).capitalize())


def _arrow_start(state: int, source: int) -> _Point:
    """The middle of the piece that the mover takes from a cell or from the tray."""
    if source < CELLS:
        return _middle_of_cell(source)
    mover = colour(state)
    letter = LETTERS[mover][source - CELLS]
    return _middle_of_tray_place(mover, tray(state, mover).index(letter))


def _arrow_end(target: int, number: int) -> _Point:
    """A point beside the middle of a cell. Four numbers in a row get its four corners."""
    middle = _middle_of_cell(target)
    rightwards = 1 if number % 2 == 0 else -1
    downwards = 1 if number % 4 in {0, 3} else -1
    return _Point(x=middle.x + _BADGE_ASIDE_X * rightwards, y=middle.y + _BADGE_ASIDE_Y * downwards)


def move_arrow(state: int, action: int, number: int, fill: str) -> str:
    """A legal move as an SVG arrow with a number. Moves with other numbers end a little aside."""
    source, target = divmod(action, CELLS)
    start = _arrow_start(state, source)
    end = _arrow_end(target, number)
    length = math.hypot(end.x - start.x, end.y - start.y)
    angle = math.degrees(math.atan2(end.y - start.y, end.x - start.x))
    # The arrow is drawn along the x axis, and then moved and turned into place.
    tip = length - _BADGE_RADIUS
    neck = tip - _ARROWHEAD_LENGTH
    outline = f"0,-2 {neck:g},-2 {neck:g},-7 {tip:g},0 {neck:g},7 {neck:g},2 0,2"
    placing = f"translate({start.x:g} {start.y:g}) rotate({angle:g})"
    arrow = f'<polygon points="{outline}" transform="{placing}"/>'
    badge = f'<circle cx="{end.x:g}" cy="{end.y:g}" r="{_BADGE_RADIUS}"/>'
    label = svg_text(end.x, end.y, number, fill="white", anchor="middle")
    return f'<g fill="{fill}" stroke="white">{arrow}{badge}</g>{label}'


class Position(int):
    """A state that a notebook shows as a board. In every other way it is a plain integer."""

    def __new__(cls, state: ArrayLike) -> "Position":
        """Wrap a state. A number that is no valid state is refused."""
        return super().__new__(cls, as_state(state))

    def _repr_svg_(self) -> str:
        return svg(*BOARD_SIZE, board_parts(int(self)))


def parse_position(text: str) -> Position:
    """The state that a position in notation stands for. The round may be over."""
    return Position(state_of(text))
