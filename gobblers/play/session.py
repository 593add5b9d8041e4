"""The terminal's game: a streak that a loss ends, or endless rounds against one player."""

import collections

import numpy as np

from gobblers.env import format_move, rules
from gobblers.env.streak import Streak
from gobblers.play import explain
from gobblers.play.rounds import Played, replayed, written
from gobblers.play.setup import Setup
from gobblers.play.stored import Json, count_in
from gobblers.play.texts import Message, RefusedError
from gobblers.support.errors import GobblersError

_SEEDS = 10**6  # a seed that we choose is short enough to type after --seed


class Session:
    """The run under way, with no input or output. It is the human's turn, or a round has ended."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.last_round: Played | None = None  # the last that was finished, for the review
        self._rng = np.random.default_rng()
        self.begin(setup.first_ladder, setup.seed)

    def begin(self, ladder: str | None, seed: int | None = None) -> None:
        """Start again from a streak of 0, on one of the setup's ladders."""
        self.ladder = ladder
        starter = self.setup.ladders[ladder].starter if ladder else "alternate"
        self.streak = Streak(self.setup.opponents[ladder], starter=starter)
        self.seed = int(self._rng.integers(_SEEDS)) if seed is None else seed
        self.new_best = False
        self._rng = np.random.default_rng(self.seed)
        self._earlier_results: collections.Counter[str] = collections.Counter()  # by the winner

    def _this_round(self) -> Played:
        return Played(list(self.streak.states), list(self.streak.actions))

    def stored(self) -> Json:
        """All that `restore` needs to go on from here, with the same answers to the same moves."""
        return {
            "ladder": self.ladder,
            "practice": self.setup.practice,
            "seed": self.seed,
            "random": self._rng.bit_generator.state,
            "round_number": self.streak.round_number,
            "earlier_wins": self.streak.earlier_wins,
            "earlier_results": dict(self._earlier_results),
            "new_best": self.new_best,
            "round": written(self._this_round()),
            "last_round": written(self.last_round) if self.last_round else None,
        }

    @classmethod
    def restore(cls, setup: Setup, stored: Json) -> "Session":
        """The session that was stored. What is damaged raises an error.

        A run on a ladder that the setup lacks goes on on the setup's first.
        """
        session = cls(setup)
        ladder = stored["ladder"] if stored["ladder"] in setup.ladders else setup.first_ladder
        session.begin(ladder, count_in(stored, "seed"))
        session._rng.bit_generator.state = stored["random"]
        session.new_best = stored["new_best"]
        for result in stored["earlier_results"]:
            session._earlier_results[result] = count_in(stored["earlier_results"], result)

        streak = session.streak
        streak.round_number = count_in(stored, "round_number")
        streak.earlier_wins = count_in(stored, "earlier_wins")
        streak.states, streak.actions = replayed(**stored["round"])
        streak.reply(session._rng)

        last_round = stored["round"] if streak.winner else stored["last_round"]
        session.last_round = replayed(**last_round) if last_round else None
        return session

    @property
    def is_over(self) -> bool:
        """Whether the run has ended. Rounds against a single player never do."""
        return bool(self.ladder) and self.streak.over

    @property
    def at_stake(self) -> bool:
        """Whether starting again would end a run under way, or erase a score."""
        has_begun = self.streak.round_number > 0 or bool(self.streak.actions)
        return has_begun and not self.is_over

    def move(self, action: int) -> None:
        """Play the human's move and the reply. An illegal move raises `RefusedError`."""
        explain.check_move(self.streak.state, action)
        self.streak.play(action)
        self.streak.reply(self._rng)
        if self.streak.winner:
            self._note_finished_round()

    def _note_finished_round(self) -> None:
        self.last_round = self._this_round()
        self._record(gave_up=False)
        if self.ladder and not self.setup.practice:
            self.new_best = self.setup.bests[self.ladder].record(self.streak.wins)

    def _record(self, gave_up: bool) -> None:
        try:
            self.setup.record(
                self.ladder,
                self.streak.earlier_wins,
                self._this_round(),
                practice=self.setup.practice,
                gave_up=gave_up,
            )
        except GobblersError as error:
            self.setup.note_unrecorded(error)

    def give_up(self) -> None:
        """Note that the run is left. If a round of it is under way, that is recorded as lost."""
        if self.at_stake and not self.streak.winner:
            self._record(gave_up=True)

    def go_on(self) -> None:
        """After a round, start the next one, or a new run if this one is over."""
        result = self.streak.winner
        if not result:
            raise RefusedError("round_not_over")
        if self.is_over:
            self.begin(self.ladder)
        else:
            self.streak.next_round()
            self.streak.reply(self._rng)
            self._earlier_results[result] += 1

    def _score(self) -> str:
        """The human's wins, draws and losses so far, such as `2-0-1`."""
        results = self._earlier_results.copy()
        results[self.streak.winner] += 1
        return f"{results['dark']}-{results['draw']}-{results['light']}"

    def _ais_last_move(self) -> str:
        """The AI's last move of this round in notation, or `-` if it has made none."""
        streak = self.streak
        for ply in reversed(range(len(streak.actions))):
            if rules.colour(streak.states[ply]) == rules.LIGHT:
                return format_move(streak.actions[ply])
        return "-"

    def figures(self) -> dict[str, object]:
        """What stands beside the board, from the top down, by the key of each figure's label."""
        streak = self.streak
        figures: dict[str, object] = {"streak": streak.wins}
        if self.ladder:
            figures["best"] = self.setup.bests[self.ladder].value
            figures["ladder"] = Message(f"ladder_{self.ladder}")
            figures["tier"] = self.setup.ladders[self.ladder].tier_number(streak.earlier_wins)
        else:
            figures["opponent"] = explain.short_name(self.setup.opponent_name)
            figures["score"] = self._score()
        figures["round"] = streak.round_number + 1
        figures["plies_left"] = rules.PLY_LIMIT - rules.plies(streak.state)
        figures["last_move"] = self._ais_last_move()
        return figures

    def news(self) -> list[Message]:
        """What has just happened, and whose turn it is."""
        streak = self.streak
        messages = []
        if streak.actions and rules.colour(streak.states[-2]) == rules.LIGHT:
            move = explain.in_words(streak.states[-2], streak.actions[-1])
            messages.append(Message("ai_played", move=move))
        if not streak.winner:
            messages.append(Message("your_turn" if streak.actions else "you_start"))
            return messages
        messages.append(explain.ending(streak.state))
        if self.is_over:
            messages.append(Message("run_over", streak=streak.wins))
        elif streak.winner == "dark":
            messages.append(Message("streak_now", streak=streak.wins))
            if self.new_best:
                messages.append(Message("new_best"))
        return messages
