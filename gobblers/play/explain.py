"""What the game tells a player: moves, endings, refusals, hints, and the review of a round."""

from collections.abc import Iterable
from pathlib import PurePath

import numpy as np

from gobblers.agents.saved_nets import LATEST
from gobblers.agents.specs import load_player
from gobblers.env import notation, rules
from gobblers.env.notation import CELL_NAMES, SIZES, stacks, winner
from gobblers.env.record import Round
from gobblers.play.texts import Message, RefusedError
from gobblers.support.errors import printable

Played = tuple[list[int], list[int]]  # a round's states and actions


def replayed(start: str, moves: Iterable[str]) -> Played:
    actions = list(map(notation.parse_move, moves))
    return Round(notation.state_of(start), actions, "", "").states(), actions


def _size(letter: str) -> Message:
    return Message(SIZES["SML".index(letter.upper())])


def _pieces(state: int) -> list[str]:
    """The piece that each source of a move stands for: the cells' tops, then the tray's sizes."""
    return [*(stack[-1] for stack in stacks(state)), *"SML"]


def check_move(state: int, action: int) -> None:
    """Refuse an illegal move of the human's, with the reason."""
    (source, target), pieces = divmod(action, rules.CELLS), _pieces(state)
    if winner(state):
        raise RefusedError("round_over")
    if source >= rules.CELLS and pieces[source] not in notation.tray(state, rules.DARK):
        raise RefusedError("none_in_tray", size=_size(pieces[source]))
    if not pieces[source].isupper():
        key = "empty_source" if pieces[source] == "." else "not_yours"
        raise RefusedError(key, source=CELL_NAMES[source])
    if not rules.is_legal(state, action):
        key = "same_cell" if source == target else "too_small"
        size, other = _size(pieces[source]), _size(pieces[target])
        raise RefusedError(key, size=size, other=other, target=CELL_NAMES[target])


def winning_line(state: int) -> tuple[int, ...]:
    owns = {"dark": str.isupper, "light": str.islower}.get(winner(state))
    tops = _pieces(state)
    return next((line for line in rules.LINES if owns and all(owns(tops[c]) for c in line)), ())


def line_name(line: tuple[int, ...]) -> str:
    return "-".join(CELL_NAMES[cell] for cell in line)


def ending(state: int) -> Message:
    key = {"dark": "won", "light": "lost", "draw": "drawn"}[winner(state)]
    uncovered = rules.outcome(state) == rules.WON  # by the side that did not move
    line = line_name(winning_line(state))
    return Message(f"{key}_by_uncovering" if uncovered else key, line=line)


def in_words(state: int, action: int) -> Message:
    """What a move does, and in a terminal its notation too."""
    source, target = divmod(action, rules.CELLS)
    move, size = notation.format_move(action), _size(_pieces(state)[source])
    key = "from_cell" if source < rules.CELLS else "from_tray"
    return Message(key, move=move, size=size, source=move[:2], target=CELL_NAMES[target])


def hint(state: int) -> int:
    return int(load_player("champion").choose(np.array([state]), np.random.default_rng(0))[0])


def short_name(spec: str) -> str:
    """A player's SPEC without its folders, cut to fit beside the board."""
    name = printable(PurePath(spec.removesuffix(LATEST)).name or spec).removesuffix(".safetensors")
    return name if len(name) <= 20 else name[:17] + "..."
