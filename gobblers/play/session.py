"""The terminal's game: a streak that a loss ends, or endless rounds against one player."""

import collections
from typing import Any

import numpy as np

from gobblers.env import format_move, format_position, rules
from gobblers.env.streak import Streak
from gobblers.play import explain
from gobblers.play.setup import Setup
from gobblers.play.stored import count_in
from gobblers.play.texts import Message, RefusedError


def _written(states: list[int], actions: list[int]) -> dict[str, Any]:
    return {"start": format_position(states[0]), "moves": list(map(format_move, actions))}


class Session:
    def __init__(self, setup: Setup) -> None:
        self.setup, self._rng = setup, np.random.default_rng()
        self.last_round: explain.Played | None = None
        self.begin(next(iter(setup.opponents)), setup.seed)

    def begin(self, ladder: str | None, seed: int | None = None) -> None:
        """Start again from a streak of 0, on one of the setup's ladders."""
        self.ladder, self.streak = ladder, Streak(self.setup.opponents[ladder])
        self.seed = int(self._rng.integers(10**6)) if seed is None else seed
        self._rng, self.new_best = np.random.default_rng(self.seed), False
        self._earlier_results: collections.Counter[str] = collections.Counter()

    def stored(self) -> dict[str, Any]:
        return {
            "ladder": self.ladder,
            "practice": self.setup.practice,
            "seed": self.seed,
            "random": self._rng.bit_generator.state,
            "round_number": self.streak.round_number,
            "earlier_wins": self.streak.earlier_wins,
            "earlier_results": dict(self._earlier_results),
            "new_best": self.new_best,
            "round": _written(self.streak.states, self.streak.actions),
            "last_round": self.last_round and _written(*self.last_round),
        }

    @classmethod
    def restore(cls, setup: Setup, stored: dict[str, Any]) -> "Session":
        """The session that was stored. What is damaged raises an error."""
        session = cls(setup)
        ladder = stored["ladder"] if stored["ladder"] in setup.ladders else session.ladder
        session.begin(ladder, count_in(stored, "seed"))
        session._rng.bit_generator.state, session.new_best = stored["random"], stored["new_best"]
        results, streak = stored["earlier_results"], session.streak
        session._earlier_results.update({key: count_in(results, key) for key in results})
        streak.round_number = count_in(stored, "round_number")
        streak.earlier_wins = count_in(stored, "earlier_wins")
        streak.states, streak.actions = explain.replayed(**stored["round"])
        streak.reply(session._rng)
        last = stored["round"] if streak.winner else stored["last_round"]
        session.last_round = explain.replayed(**last) if last else None
        return session

    @property
    def is_over(self) -> bool:
        return bool(self.ladder) and self.streak.over

    @property
    def at_stake(self) -> bool:
        """Whether starting again would end a run under way, or erase a score."""
        return not self.is_over and bool(self.streak.round_number or self.streak.actions)

    def move(self, action: int) -> None:
        explain.check_move(self.streak.state, action)
        self.streak.play(action)
        self.streak.reply(self._rng)
        if (streak := self.streak).winner:
            self.last_round = list(streak.states), list(streak.actions)
            self.setup.record(self.ladder, streak.earlier_wins, streak.states[0], streak.actions)
            if self.ladder and not self.setup.practice:
                self.new_best = self.setup.bests[self.ladder].record(streak.wins)

    def go_on(self) -> None:
        """After a round, start the next one, or a new run if this one is over."""
        if not (result := self.streak.winner):
            raise RefusedError("round_not_over")
        if self.is_over:
            self.begin(self.ladder)
        else:
            self.streak.next_round()
            self.streak.reply(self._rng)
            self._earlier_results[result] += 1

    def figures(self) -> dict[str, object]:
        """What stands beside the board, by the key of their label."""
        streak = self.streak
        shown: dict[str, object] = {"streak": streak.wins}
        if self.ladder:
            shown["best"] = self.setup.bests[self.ladder].value
            shown["ladder"] = Message(f"ladder_{self.ladder}")
            shown["tier"] = self.setup.ladders[self.ladder].tier_number(streak.earlier_wins)
        else:
            results = self._earlier_results + collections.Counter([streak.winner])
            shown["opponent"] = explain.short_name(self.setup.opponent_name)
            shown["score"] = "{dark}-{draw}-{light}".format_map(results)
        shown["round"] = streak.round_number + 1
        shown["plies_left"] = rules.PLY_LIMIT - rules.plies(streak.state)
        ais_moves = streak.actions[rules.colour(streak.states[0]) == rules.DARK :: 2]
        return shown | {"last_move": format_move(ais_moves[-1]) if ais_moves else "-"}

    def news(self) -> list[Message]:
        """What has just happened, and whose turn it is."""
        streak, messages = self.streak, []
        if streak.actions and rules.colour(streak.states[-2]) == rules.LIGHT:
            move = explain.in_words(streak.states[-2], streak.actions[-1])
            messages.append(Message("ai_played", move=move))
        if not streak.winner:
            return [*messages, Message("your_turn" if streak.actions else "you_start")]
        messages.append(explain.ending(streak.state))
        if self.is_over:
            messages.append(Message("run_over", streak=streak.wins))
        elif not streak.over:
            messages.append(Message("streak_now", streak=streak.wins))
            messages += [Message("new_best")] if self.new_best else []
        return messages
