"""What the game tells a player: what a move does, why one is refused, how a round ended, a hint."""

from pathlib import PurePath

import numpy as np

from gobblers.agents.net_specs import is_built_in
from gobblers.agents.saved_nets import LATEST
from gobblers.agents.specs import load_player
from gobblers.env import notation, rules
from gobblers.env.notation import CELL_NAMES, EMPTY, LETTERS, SIZES, winner
from gobblers.play.texts import Message, RefusedError
from gobblers.support.errors import printable

Line = tuple[int, ...]  # three cells in a row, a column or a diagonal

_ENDINGS = {"dark": "won", "light": "lost", "draw": "drawn"}  # the texts' keys, by the winner
_LONGEST_NAME = 20  # characters that fit beside the board


def _size_in_words(letter: str) -> Message:
    return Message(SIZES[notation.size_of(letter)])


def _piece_at(state: int, source: int) -> str:
    """The letter of a cell's top piece, or `.`. For a size in the tray it is dark's letter."""
    if source < rules.CELLS:
        return notation.tops(state)[source]
    return LETTERS[rules.DARK][source - rules.CELLS]


def check_move(state: int, action: int) -> None:
    """Raise `RefusedError` with the reason if the human, who is dark, cannot play this move."""
    if winner(state):
        raise RefusedError("round_over")
    source, target = divmod(action, rules.CELLS)
    piece = _piece_at(state, source)
    is_from_tray = source >= rules.CELLS
    if is_from_tray and piece not in notation.tray(state, rules.DARK):
        raise RefusedError("none_in_tray", size=_size_in_words(piece))
    if piece == EMPTY:
        raise RefusedError("empty_source", source=CELL_NAMES[source])
    if notation.owner_of(piece) != rules.DARK:
        raise RefusedError("not_yours", source=CELL_NAMES[source])
    if not rules.is_legal(state, action):
        raise RefusedError(
            "same_cell" if source == target else "too_small",
            size=_size_in_words(piece),
            other=_size_in_words(_piece_at(state, target)),
            target=CELL_NAMES[target],
        )


def winning_line(state: int) -> Line:
    """The cells of the line that has won the round. Without a winner there are none."""
    result = winner(state)
    if result not in notation.COLOURS:
        return ()
    winners_letters = LETTERS[notation.COLOURS.index(result)]
    tops = notation.tops(state)
    for line in rules.LINES:
        if all(tops[cell] in winners_letters for cell in line):
            return line
    return ()


def line_name(line: Line) -> str:
    """A line as the player reads it, such as `a1-b2-c3`."""
    return "-".join(CELL_NAMES[cell] for cell in line)


def ending(state: int) -> Message:
    """How a finished round ended for the human, and with which line."""
    key = _ENDINGS[winner(state)]
    # The side to move can only have won if the other side's move uncovered its line.
    if rules.outcome(state) == rules.WON:
        has_a_line_too = rules.HAS_LINE[rules.tops(state, rules.OPPONENT)]
        key += "_by_both_lines" if has_a_line_too else "_by_uncovering"
    return Message(key, line=line_name(winning_line(state)))


def in_words(state: int, action: int) -> Message:
    """What a legal move does: which piece goes where. A terminal adds the move's notation."""
    source, target = divmod(action, rules.CELLS)
    move = notation.format_move(action)
    size = _size_in_words(_piece_at(state, source))
    if source >= rules.CELLS:
        return Message("from_tray", move=move, size=size, target=CELL_NAMES[target])
    return Message(
        "from_cell", move=move, size=size, source=CELL_NAMES[source], target=CELL_NAMES[target]
    )


def hint(state: int) -> int:
    """The action that the champion would play in an undecided state."""
    actions = load_player("champion").choose(np.array([state]), np.random.default_rng(0))
    return int(actions[0])


def short_name(spec: str) -> str:
    """A player's SPEC without its folders and its suffix, cut to fit beside the board."""
    if is_built_in(spec):  # the slash of a blend is no folder's
        return spec[:_LONGEST_NAME]
    last_part = PurePath(spec.removesuffix(LATEST)).name  # a run's latest net goes by its folder
    name = printable(last_part or spec).removesuffix(".safetensors")
    if len(name) <= _LONGEST_NAME:
        return name
    return name[: _LONGEST_NAME - len("...")] + "..."
