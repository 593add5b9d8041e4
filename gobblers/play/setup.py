"""The options of a game: whom it is against, and which of the player's files it uses."""

import hashlib
from typing import Any

from gobblers.agents.ladder import SHIPPED_LADDERS, Ladder
from gobblers.env.player import Player, name_of
from gobblers.env.record import Recorder, Round
from gobblers.play.stored import BestStreak, StoredFile, ladder_key
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError
from gobblers.support.migrations import FORMER_LADDERS


def with_shipped(first: Ladder) -> dict[str, Ladder]:
    """A ladder and then the other shipped ones, by name. One of the user's own is `custom`."""
    return {first.name or "custom": first} | {name: Ladder.load(name) for name in SHIPPED_LADDERS}


class Setup:
    """A streak against a ladder, or endless rounds against one player."""

    def __init__(self, against: Ladder | Player, practice: bool, seed: int | None) -> None:
        self.practice, self.seed = practice, seed
        self.recorder: Recorder | None = None
        self.notices: list[Message] = []  # trouble that the player has yet to be told of
        self.ladders = with_shipped(against) if isinstance(against, Ladder) else {}
        # Who meets a streak, by the ladder's name, or under None if there is only one player.
        self.opponents: dict[Any, Any] = {name: v.opponent for name, v in self.ladders.items()}
        self._key: object
        if isinstance(against, Ladder):
            self.opponent_name, self._key = "", ladder_key(against)
        else:
            self.opponent_name, self.opponents[None] = name_of(against), lambda _: against
            self._key = self.opponent_name, getattr(against, "simulations", None)
        self.bests = {n: BestStreak(ladder_key(v), self.notices) for n, v in self.ladders.items()}

    def run_files(self, cookie: str | None = None) -> list[StoredFile]:
        """The saved streak of these options, then any of a ladder that this one replaced.

        Earlier releases also saved each browser's, under its cookie.
        """
        files, kind = [], "browser" if cookie else "terminal"
        for key in (self._key, *FORMER_LADDERS.get(str(self._key), ())):
            options = f"{(key, self.practice, self.seed)} {cookie}".encode(errors="replace")
            name = f"unfinished/{kind}-{hashlib.sha256(options).hexdigest()[:32]}.json"
            files.append(StoredFile(name, "run", self.notices))
        return files

    def record(self, ladder: str | None, streak: int, start: int, actions: list[int]) -> None:
        """Add a finished round to the file of `--record`. `streak` is that at its start."""
        light = f"tier:{self.ladders[ladder].tier_number(streak)}" if ladder else self.opponent_name
        try:
            if self.recorder:
                self.recorder.add([Round(start, actions, "human", light)])
        except GobblersError as error:
            self.notices.append(Message("round_unsaved", cause=cause_of(error)))
