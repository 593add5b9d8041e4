"""A position as text, as an RGB image, and as SVG. None of them needs a screen."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers.env.checks import as_state
from gobblers.env.notation import COLOURS, ROWS, stacks, state_of, tray, winner
from gobblers.env.rules import CELLS, DARK, LIGHT, PLY_LIMIT, colour, plies

_CELL = 96  # pixels
_TRAY = 48
_TABLE, SQUARE = (92, 64, 44), (214, 184, 140)
FILLS = {DARK: (38, 52, 92), LIGHT: (252, 246, 230)}
RADII = {"S": 0.17, "M": 0.29, "L": 0.42}  # in cells
BOARD_SIZE = 270, 370  # in pixels
_SVG_CELL, _SVG_TRAY, _LEFT, _TOP = 78, 39, 24, 50


def render_text(state: ArrayLike) -> str:
    """The board with every stack from the bottom up (capitals are dark), and both trays."""
    state = as_state(state)
    cells, result = stacks(state), winner(state)
    lines = [f"light tray: {tray(state, LIGHT) or '-'}"]
    for row in ROWS:
        lines.append(f" {row[0] // 3 + 1} | " + " ".join(f"{cells[c]:^3}" for c in row).rstrip())
    lines += ["      a   b   c", f"dark tray: {tray(state, DARK) or '-'}"]
    if result:
        lines.append("drawn by the move limit" if result == "draw" else f"{result} has won")
    else:
        lines.append(f"{COLOURS[colour(state)]} to move, {PLY_LIMIT - plies(state)} plies left")
    return "\n".join(lines)


def _draw_stack(square: np.ndarray, stack: str) -> None:
    """The top piece as a disc, and each piece that it covers as a ring inside it."""
    offsets = (np.arange(len(square)) + 0.5) / len(square) - 0.5
    distance = np.hypot(offsets[:, None], offsets)
    for depth, letter in enumerate(reversed(stack.strip("."))):
        radius, fill = RADII[letter.upper()], FILLS[letter.islower()]
        inner = radius - 0.07 if depth else -1
        square[(distance <= radius + 0.015) & (distance >= inner - 0.015)] = (130, 130, 130)
        square[(distance <= radius) & (distance >= inner)] = fill


def render_image(state: ArrayLike) -> NDArray[np.uint8]:
    """An RGB image, 384 high and 288 wide: light's tray, the board, dark's tray."""
    state = as_state(state)
    image = np.full((3 * _CELL + 2 * _TRAY, 3 * _CELL, 3), _TABLE, np.uint8)
    for cell, stack in enumerate(stacks(state)):
        top, left = _TRAY + (2 - cell // 3) * _CELL, cell % 3 * _CELL
        square = image[top + 2 : top + _CELL - 2, left + 2 : left + _CELL - 2]
        square[:] = SQUARE
        _draw_stack(square, stack)
    for owner, strip in ((LIGHT, image[:_TRAY]), (DARK, image[-_TRAY:])):
        for place, letter in enumerate(tray(state, owner)):
            _draw_stack(strip[:, place * _TRAY : (place + 1) * _TRAY], letter)
    return image


def svg(width: float, height: float, parts: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )


def svg_text(x: float, y: float, text: object, fill: str = "#222", anchor: str = "start") -> str:
    """A label, centred on the height `y`. It is not escaped, so it must be our own text."""
    return f'<text x="{x:g}" y="{y + 4.5:g}" fill="{fill}" text-anchor="{anchor}">{text}</text>'


def _cell_at(cell: int) -> tuple[float, float]:
    return _LEFT + (cell % 3 + 0.5) * _SVG_CELL, _TOP + (2.5 - cell // 3) * _SVG_CELL


def _tray_at(owner: int, place: int) -> tuple[float, float]:
    return _LEFT + (place + 0.5) * _SVG_TRAY, _TOP + (3 * _SVG_CELL + 42 if owner == DARK else -24)


def _stack(x: float, y: float, stack: str, size: float) -> Iterable[str]:
    """The top piece as a disc, and each piece that it covers as a dashed one inside it."""
    for depth, letter in enumerate(reversed(stack.strip("."))):
        dashes = ' stroke-dasharray="3"' if depth else ""
        yield (
            f'<circle cx="{x:g}" cy="{y:g}" r="{RADII[letter.upper()] * size:g}" '
            f'fill="rgb{FILLS[letter.islower()]}" stroke="#888" stroke-width="1.5"{dashes}/>'
        )


def board_parts(state: int) -> Iterable[str]:
    """The board with its coordinates, both trays, and who is to move."""
    for cell, stack in enumerate(stacks(state)):
        (x, y), side = _cell_at(cell), _SVG_CELL - 4
        corner = f'x="{x - side / 2:g}" y="{y - side / 2:g}"'
        yield f'<rect {corner} width="{side}" height="{side}" rx="6" fill="rgb{SQUARE}"/>'
        yield from _stack(x, y, stack, _SVG_CELL)
    for line in range(3):
        yield svg_text(_cell_at(line)[0], _TOP + 3 * _SVG_CELL + 10, "abc"[line], anchor="middle")
        yield svg_text(_LEFT / 2, _cell_at(3 * line)[1], line + 1, anchor="middle")
    for owner in (DARK, LIGHT):
        for place, letter in enumerate(tray(state, owner)):
            yield from _stack(*_tray_at(owner, place), letter, _SVG_TRAY)
    yield svg_text(_LEFT, BOARD_SIZE[1] - 13, render_text(state).splitlines()[-1].capitalize())


def move_arrow(state: int, action: int, number: int, fill: str) -> str:
    """A legal move as an arrow with a number. Moves with other numbers end a little aside."""
    (source, target), mover = divmod(action, CELLS), colour(state)
    x, y = _cell_at(source)
    if source >= CELLS:
        x, y = _tray_at(mover, tray(state, mover).upper().index("SML"[source - CELLS]))
    to_x, to_y = _cell_at(target)
    to_x, to_y = to_x + 13 * (-1) ** number, to_y + 9 * (-1) ** ((number + 1) // 2)
    length, turn = math.hypot(to_x - x, to_y - y), math.degrees(math.atan2(to_y - y, to_x - x))
    neck, tip = length - 24, length - 9
    shape = f"0,-2 {neck:g},-2 {neck:g},-7 {tip:g},0 {neck:g},7 {neck:g},2 0,2"
    return (
        f'<g fill="{fill}" stroke="white"><polygon points="{shape}" '
        f'transform="translate({x:g} {y:g}) rotate({turn:g})"/>'
        f'<circle cx="{to_x:g}" cy="{to_y:g}" r="9"/></g>'
    ) + svg_text(to_x, to_y, number, "white", "middle")


class Position(int):
    """A state that a notebook shows as a board. In every other way it is a plain integer."""

    def __new__(cls, state: ArrayLike) -> "Position":
        return super().__new__(cls, as_state(state))

    def _repr_svg_(self) -> str:
        return svg(*BOARD_SIZE, board_parts(int(self)))


def parse_position(text: str) -> Position:
    """The state that a position in notation stands for. The round may be over."""
    return Position(state_of(text))
