"""Moves and endings in words, and why a move is illegal."""

from pathlib import PurePath

from gobblers.agents.checkpoint import LATEST
from gobblers.env import rules
from gobblers.env.notation import (
    CELL_NAMES,
    COLOURS,
    SIZES,
    format_move,
    parse_move,
    stacks,
    tray,
    winner,
)
from gobblers.errors import GobblersError, printable, quote
from gobblers.play.texts import Message, RefusedError

_NAME_LENGTH = 20


def _size(letter: str) -> int:
    return "SML".index(letter.upper())


def whole_stacks(state: int) -> list[str]:
    """Each cell's pieces from the bottom up, covered ones included; `""` where it is empty."""
    return [stack.strip(".") for stack in stacks(state)]


def typed_move(text: str) -> int:
    """The action that the player typed."""
    try:
        return parse_move(text)
    except GobblersError:
        raise RefusedError("not_a_move", 400, text=quote(text)) from None


def check_move(state: int, action: int) -> None:
    """Refuse an illegal move of the human's, with the reason."""
    if winner(state):
        raise RefusedError("round_over")
    if rules.is_legal(state, action):
        return
    source, target = divmod(action, rules.CELLS)
    tops = [stack[-1] for stack in stacks(state)]
    if source >= rules.CELLS:
        size = source - rules.CELLS
        if "SML"[size] not in tray(state, rules.DARK):
            raise RefusedError("none_in_tray", size=Message(SIZES[size]))
    elif not tops[source].isupper():
        key = "empty_source" if tops[source] == "." else "not_yours"
        raise RefusedError(key, source=CELL_NAMES[source])
    elif source == target:
        raise RefusedError("same_cell")
    else:
        size = _size(tops[source])
    other = Message(SIZES[_size(tops[target])])
    raise RefusedError(
        "too_small", size=Message(SIZES[size]), other=other, target=CELL_NAMES[target]
    )


def winning_line(state: int) -> tuple[int, ...]:
    """The cells of the line that decided a round, or none."""
    owns = {"dark": str.isupper, "light": str.islower}.get(winner(state))
    tops = [stack[-1] for stack in stacks(state)]
    return next((line for line in rules.LINES if owns and all(owns(tops[c]) for c in line)), ())


def line_name(line: tuple[int, ...]) -> str:
    """Such as `a1-b2-c3`."""
    return "-".join(CELL_NAMES[cell] for cell in line)


def ending(state: int) -> Message:
    """How a finished round ended."""
    result = winner(state)
    if result == "draw":
        return Message("drawn")
    key = "won" if result == "dark" else "lost"
    uncovered = result == COLOURS[rules.colour(state)]  # the winner is not the side that moved
    line = line_name(winning_line(state))
    return Message(f"{key}_by_uncovering" if uncovered else key, line=line)


def in_words(state: int, action: int) -> Message:
    """What a move does, and in a terminal its notation too."""
    source, target = divmod(action, rules.CELLS)
    fields = {"move": format_move(action), "target": CELL_NAMES[target]}
    if source >= rules.CELLS:
        return Message("from_tray", size=Message(SIZES[source - rules.CELLS]), **fields)
    size = Message(SIZES[_size(stacks(state)[source][-1])])
    return Message("from_cell", size=size, source=CELL_NAMES[source], **fields)


def short_name(spec: str) -> str:
    """A player's SPEC, cut to fit beside the board."""
    name = printable(PurePath(spec.removesuffix(LATEST)).name or spec)
    name = name.removesuffix(".safetensors")
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 3] + "..."
