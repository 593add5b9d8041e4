"""A recorded round, and its line in a log. A log is JSON Lines, with one round on each line."""

import json
import uuid
from typing import Any, NamedTuple

from gobblers.env import notation
from gobblers.env.batch import play_line
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import check_version
from gobblers.support.settings import tidy_keys, validated

VERSION = 2
HUMAN = "human"  # the name of a person's side


class Round(NamedTuple):
    """One round: the state that it started from, the actions played, and the players' names."""

    start: int
    actions: list[int]
    dark: str
    light: str
    ladder: str | None = ""
    """The digest of the ladder whose tier played. It is empty if none did, and None if the line
    does not say, as in version 1."""
    practice: bool = False
    """Whether the person had hints and undo."""
    gave_up: bool = False
    """Whether the person left the round unfinished, and so lost it."""
    id: str | None = None
    """What tells this round from any other, even from one with the same moves."""

    def states(self) -> list[int]:
        """The state before each move, and the one after the last. An illegal move is an error."""
        states: list[int] = play_line(self.start, self.actions).tolist()
        return states

    def side_of_human(self) -> str | None:
        """The side that is named `human`: `"dark"` or `"light"`, or None unless just one is."""
        names = {"dark": self.dark, "light": self.light}
        sides = [side for side, name in names.items() if name.strip().lower() == HUMAN]
        return sides[0] if len(sides) == 1 else None

    def winner(self) -> str:
        """Who won: `"dark"`, `"light"`, `"draw"`, or `""` if it is unfinished."""
        by_the_moves = notation.winner(self.states()[-1])
        if self.gave_up and not by_the_moves:
            return "dark" if self.side_of_human() == "light" else "light"
        return by_the_moves


def _text_in(stored: dict[str, Any], key: str) -> str:
    """What a line has under a key, as text. It is empty if the key is missing or null."""
    return "" if stored.get(key) is None else str(stored[key]).strip()


def _flag_in(stored: dict[str, Any], key: str) -> bool:
    return bool(validated(key, stored.get(key) or False, bool))


def round_of(entry: dict[str, Any]) -> Round:
    """The round of a line's JSON. Its moves must be legal, and give its winner if it names one."""
    stored = tidy_keys(entry)
    check_version(stored.get("version"), VERSION)
    moves = stored.get("moves")
    if isinstance(moves, str):
        moves = moves.replace(",", " ").split()
    elif not isinstance(moves, list):
        raise GobblersError(f"moves must be a valid list, not {quote(moves)}")
    recorded = Round(
        start=notation.state_of(stored.get("start", "")),
        actions=[notation.parse_move(move) for move in moves],
        dark=str(stored.get("dark", "dark")),
        light=str(stored.get("light", "light")),
        ladder=_text_in(stored, "ladder").lower() if "ladder" in stored else None,
        practice=_flag_in(stored, "practice"),
        gave_up=_flag_in(stored, "gave_up"),
        id=_text_in(stored, "id") or None,
    )
    result = recorded.winner()
    claimed = _text_in(stored, "winner").lower() or result
    if claimed != result:
        raise GobblersError(
            f"its winner is {quote(claimed)}, but its moves give {result or 'none'}"
        )
    return recorded


def line_of(recorded: Round) -> str:
    """A round as a line of a log, with its line end. A round without an id gets a new one."""
    stored = {
        "version": VERSION,
        "id": recorded.id or uuid.uuid4().hex,
        "start": notation.format_position(recorded.start),
        "moves": [notation.format_move(action) for action in recorded.actions],
        "dark": recorded.dark,
        "light": recorded.light,
        "winner": recorded.winner(),
        "ladder": recorded.ladder or None,
        "practice": recorded.practice,
        "gave_up": recorded.gave_up,
    }
    return json.dumps(stored) + "\n"
