"""The options of a game: whom it is against, and which of the player's files it uses."""

import contextlib
from collections.abc import Callable

from gobblers.agents.ladder import SHIPPED_LADDERS, Ladder
from gobblers.env.logs import Recorder
from gobblers.env.player import Player, name_of, origin_of
from gobblers.env.record import HUMAN, Round
from gobblers.play import migrations
from gobblers.play.rounds import Played
from gobblers.play.stored import BestStreak, RunKey, ladder_key
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError


def with_shipped(first: Ladder) -> dict[str, Ladder]:
    """A ladder and then the other shipped ones, by name. One of the user's own is `custom`.

    A shipped ladder that cannot be loaded is left out. That happens once a researcher has changed
    the net's features, and their own ladder must still be playable.
    """
    ladders = {first.name or "custom": first}
    for name in SHIPPED_LADDERS:
        with contextlib.suppress(GobblersError):
            ladders[name] = Ladder.load(name)
    return ladders


class Setup:
    """What stays the same while the game is open: a choice of ladders, or else a single player.

    Against a ladder the human plays for a streak, and against a player endless rounds. With
    `practice` no streak counts for the record. With a `seed` the same moves get the same answers.
    """

    def __init__(self, against: Ladder | Player, practice: bool, seed: int | None) -> None:
        self.practice = practice
        self.seed = seed
        self.recorder: Recorder | None = None  # of finished rounds, for `--record`
        self.notices: list[Message] = []  # trouble that the player has yet to be told of
        self.ladders: dict[str, Ladder] = {}
        self.bests: dict[str, BestStreak] = {}  # by the ladder's name
        # Who meets a streak, by the ladder's name. A single player stands under None.
        self.opponents: dict[str | None, Callable[[int], Player]] = {}
        if isinstance(against, Ladder):
            for name, ladder in with_shipped(against).items():
                self._add_ladder(name, ladder)
            self.opponent_name = ""
            self.run_key = RunKey(ladder_key(against), practice, seed)
        else:
            self.opponents[None] = lambda streak: against
            self.opponent_name = name_of(against)
            simulations = getattr(against, "simulations", None)
            self.run_key = RunKey((self.opponent_name, simulations), practice, seed)

    def _add_ladder(self, name: str, ladder: Ladder) -> None:
        key = ladder_key(ladder)
        self.ladders[name] = ladder
        self.opponents[name] = ladder.opponent
        self.bests[name] = BestStreak(key, self.notices)
        migrations.take_over_best(self.bests[name], key, self.notices)

    @property
    def first_ladder(self) -> str | None:
        """The name of the ladder that the game opens with, or None against a single player."""
        return next(iter(self.opponents))

    def take_notices(self) -> list[Message]:
        """The trouble that the player has yet to be told of. Each notice is given out once."""
        taken = []
        while self.notices:  # one by one, since another thread may be adding to them
            taken.append(self.notices.pop(0))
        return taken

    def record(
        self,
        ladder: str | None,
        streak: int,
        played: Played,
        *,
        practice: bool,
        gave_up: bool = False,
        round_id: str | None = None,
    ) -> None:
        """Add a round to the file of `--record`, unless its id is there already.

        `streak` is that at its start. If the file cannot be written, it raises `GobblersError`.
        """
        if not self.recorder or (round_id and self.recorder.has(round_id)):
            return
        if ladder:
            light = f"tier:{self.ladders[ladder].tier_number(streak)}"
            digest = self.ladders[ladder].digest
        else:
            light = self.opponent_name
            digest = origin_of(self.opponents[None](streak)).ladder
        recorded = Round(
            start=played.states[0],
            actions=played.actions,
            dark=HUMAN,
            light=light,
            ladder=digest,
            practice=practice,
            gave_up=gave_up,
            id=round_id,
        )
        self.recorder.add([recorded])

    def note_unrecorded(self, error: GobblersError) -> None:
        """Have the player told that a round could not be recorded."""
        self.notices.append(Message("round_unsaved", cause=cause_of(error)))
