"""The board and the trays as a terminal shows them, in the colours and characters that it has."""

import itertools
import os
import sys

from gobblers.env.notation import EMPTY, ROWS, row_name, tops, tray
from gobblers.play.explain import winning_line

# Dark pieces are solid and light ones hollow. Each is three lines high on the board.
_ON_THE_BOARD = {
    "L": ("█████████", "███ L ███", "█████████"),
    "M": ("▄▄▄▄▄", "█ M █", "▀▀▀▀▀"),
    "S": ("", "▐S▌", ""),
    "l": ("╭───────╮", "│   l   │", "╰───────╯"),
    "m": ("╭───╮", "│ m │", "╰───╯"),
    "s": ("", "(s)", ""),
    EMPTY: ("", "", ""),
}
_IN_A_TRAY = {"L": "██L██", "M": "█M█", "S": "S", "l": "((l))", "m": "(m)", "s": "s"}
_PIECE_WIDTH = len(_ON_THE_BOARD["L"][0])
_GRID_LINE = "┼───────────" * 3 + "┼"
_COLUMN_NAMES = "         a           b           c"

_BLOCKS = "█▄▀▐▌╭╮╰╯─│┼"
_BLOCKS_TO_ASCII = str.maketrans(_BLOCKS, "#####..''-|+")

# ANSI's codes for the style of text.
_BOLD_BLUE = "1;94"
_YELLOW = "33"
_BOLD_GREEN = "1;92"
_FAINT = "2"


def _can_show_blocks() -> bool:
    can_encode = b"?" not in _BLOCKS.encode(sys.stdout.encoding, "replace")
    return can_encode and os.environ.get("LC_ALL") not in {"C", "POSIX"}


def _can_show_colours() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return sys.stdout.isatty()


def _paint(text: str, style: str) -> str:
    """Part of a drawing, in a style and in block characters if standard output has them."""
    if not _can_show_blocks():
        text = text.translate(_BLOCKS_TO_ASCII)
    if not _can_show_colours():
        return text
    return f"\x1b[{style}m{text}\x1b[0m"


def _style_of(letter: str) -> str:
    return _BOLD_BLUE if letter.isupper() else _YELLOW


def _cell_line(letter: str, height: int, has_won: bool) -> str:
    """One of the three lines of a cell. Stars stand beside the pieces of a winning line."""
    edge = _paint("*", _BOLD_GREEN) if has_won else " "
    piece = _ON_THE_BOARD[letter][height].center(_PIECE_WIDTH)
    return edge + _paint(piece, _style_of(letter)) + edge


def _board_lines(state: int) -> list[str]:
    letters = tops(state)
    winning_cells = winning_line(state)
    grid_line = "   " + _paint(_GRID_LINE, _FAINT)
    bar = _paint("│", _FAINT)
    lines = [grid_line]
    for cells in ROWS:
        labels = (" ", row_name(cells[0]), " ")
        for height, label in enumerate(labels):
            parts = [_cell_line(letters[cell], height, cell in winning_cells) for cell in cells]
            lines.append(f" {label} {bar}{bar.join(parts)}{bar}")
        lines.append(grid_line)
    lines.append(_COLUMN_NAMES)
    return lines


def draw_board(state: int, panel: list[str]) -> str:
    """The top piece of each stack in a grid, with the lines of a `panel` to its right."""
    pairs = itertools.zip_longest(_board_lines(state), ["", *panel], fillvalue="")
    return "\n".join(f"{left}   {right}".rstrip() for left, right in pairs)


def draw_tray(state: int, owner: int) -> str:
    """The pieces that a colour has not brought out, the largest first, or `-` if there are none."""
    letters = reversed(tray(state, owner))
    pieces = [_paint(_IN_A_TRAY[letter], _style_of(letter)) for letter in letters]
    return " ".join(pieces) or "-"
