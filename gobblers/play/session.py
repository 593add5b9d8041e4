"""One person's game, as both front ends play it."""

import collections
import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import legal_masks
from gobblers.env.checks import as_states
from gobblers.env.notation import format_move, format_position, parse_move
from gobblers.env.player import Player, name_of
from gobblers.env.record import Recorder, Round
from gobblers.env.render import parse_position
from gobblers.env.streak import Streak
from gobblers.errors import GobblersError, printable, quote
from gobblers.play import explain
from gobblers.play.stored import Setup, count_in
from gobblers.play.texts import Message, RefusedError, cause_of

Played = tuple[list[int], list[int]]  # a round's states and actions


@functools.cache
def _adviser() -> Player:
    return load_player("champion")


def _written(states: list[int], actions: list[int]) -> dict[str, Any]:
    return {"start": format_position(states[0]), "moves": list(map(format_move, actions))}


def _read(stored: dict[str, Any]) -> Played:
    actions = list(map(parse_move, stored["moves"]))
    return Round(parse_position(stored["start"]), actions, "", "").states(), actions


class Session:
    """A streak against a ladder, which a loss ends, or endless rounds against one player."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.practice = setup, setup.practice
        self.kept_round: Played | None = None  # for a review that waits for the solver's table
        self._notices: list[Message] = []
        self._begin(next(iter(setup.ladders()), None), setup.seed, np.random.default_rng())

    def _begin(self, ladder: str | None, seed: int | None, rng: np.random.Generator) -> None:
        self._opponents, self.best = self.setup.challenge(ladder)
        self._ladder = self._opponents if isinstance(self._opponents, Ladder) else None
        self.ladder_name = ladder
        self.seed = int(rng.integers(10**6)) if seed is None else seed
        self._rng = np.random.default_rng(self.seed)
        self.streak = Streak(self._opponents)
        self._earlier_results: collections.Counter[str] = collections.Counter()
        self._last_round: Played | None = None
        self._new_best = False

    def new_streak(self, practice: bool, ladder: str | None = None) -> None:
        """Start again from a streak of 0, on the same ladder or another of the setup's."""
        if ladder not in {None, *self.setup.ladders()}:
            raise RefusedError("unknown_ladder", text=quote(ladder))
        self._begin(ladder or self.ladder_name, None, self._rng)
        self.practice = practice

    def stored(self) -> dict[str, Any]:
        """All that `restore` needs, for JSON."""
        streak = self.streak
        return {
            "ladder": self.ladder_name,
            "practice": self.practice,
            "seed": self.seed,
            "random": self._rng.bit_generator.state,
            "round_number": streak.round_number,
            "earlier_wins": streak.earlier_wins,
            "earlier_results": dict(self._earlier_results),
            "new_best": self._new_best,
            "round": _written(streak.states, streak.actions),
            "last_round": self._last_round and _written(*self._last_round),
            "kept_round": self.kept_round and _written(*self.kept_round),
        }

    @classmethod
    def restore(cls, setup: Setup, stored: dict[str, Any]) -> "Session":
        """The session that was stored. What is damaged raises an error of Python's own."""
        session = cls(setup)
        ladder = stored["ladder"] or session.ladder_name
        session._begin(ladder, count_in(stored, "seed"), session._rng)
        session._rng.bit_generator.state = stored["random"]
        session.practice, session._new_best = bool(stored["practice"]), bool(stored["new_best"])
        results, streak = stored["earlier_results"], session.streak
        session._earlier_results.update({key: count_in(results, key) for key in results})
        streak.round_number = count_in(stored, "round_number")
        streak.earlier_wins = count_in(stored, "earlier_wins")
        streak.states, streak.actions = _read(stored["round"])
        streak.reply(session._rng)
        session._last_round = _read(stored["last_round"]) if stored["last_round"] else None
        session.kept_round = _read(stored["kept_round"]) if stored.get("kept_round") else None
        return session

    @property
    def at_stake(self) -> bool:
        """Whether starting again would end a run under way, or erase a score."""
        return not self.streak_over and bool(self.streak.round_number or self.streak.actions)

    @property
    def opponent_name(self) -> str:
        """The one player that is met, if there is no ladder."""
        return "" if self._ladder else name_of(self._opponents.opponent(0))

    @property
    def streak_over(self) -> bool:
        """Whether only a new streak can follow."""
        return self._ladder is not None and self.streak.over

    def _advance(self, change: Callable[[Streak], None]) -> None:
        """Make a change and let the AI answer. If the AI fails, nothing has changed."""
        streak = copy.copy(self.streak)
        streak.states, streak.actions = list(streak.states), list(streak.actions)
        change(streak)
        streak.reply(self._rng)
        self.streak = streak

    def move(self, action: int) -> None:
        """Play the human's move and the AI's answer."""
        explain.check_move(self.streak.state, action)
        self._advance(lambda streak: streak.play(action))
        if self._ladder and not self.practice:
            self._new_best = self.best.record(self.streak.wins)
        if self.setup.recorder and self.streak.winner:
            self._record(self.setup.recorder)

    def _record(self, recorder: Recorder) -> None:
        streak, wins = self.streak, self.streak.earlier_wins
        opponent = name_of(self._opponents.opponent(wins))
        light = f"tier:{self._ladder.tier_number(wins)}" if self._ladder else opponent
        try:
            recorder.add([Round(streak.states[0], streak.actions, "human", light)])
        except GobblersError as error:  # play goes on
            self._notices.append(Message("round_unsaved", cause=cause_of(error)))

    def take_notices(self) -> list[Message]:
        """The trouble with files that the player has yet to be told of."""
        notices, self._notices = self._notices, []
        return notices + self.best.take_notices()

    def go_on(self) -> None:
        """After a round, start the next one, or a new streak if this one is over."""
        if not self.streak.winner:
            raise RefusedError("round_not_over")
        finished = self.streak.states, self.streak.actions
        if self.streak_over:
            self.new_streak(self.practice)
        else:
            result = self.streak.winner
            self._advance(Streak.next_round)
            self._earlier_results[result] += 1
        self._last_round = finished

    def undo(self) -> None:
        """Take back the human's last move and the answer to it."""
        if not self.practice:
            raise RefusedError("practice_only")
        if not self.streak.take_back():
            raise RefusedError("nothing_to_undo")

    def hint(self) -> tuple[int, Message]:
        """The champion's move, and that in words. It leaves the streak's random numbers alone."""
        if not self.practice:
            raise RefusedError("practice_only")
        if self.streak.winner:
            raise RefusedError("round_over")
        state = self.streak.state
        action = int(_adviser().choose(as_states(state), np.random.default_rng(0))[0])
        return action, Message("hint_is", move=explain.in_words(state, action))

    @property
    def can_review(self) -> bool:
        """Whether a round has ended."""
        return bool(self.kept_round or self.latest_round)

    @property
    def latest_round(self) -> Played | None:
        """The latest round that has ended."""
        streak = self.streak
        return (list(streak.states), list(streak.actions)) if streak.winner else self._last_round

    def finished_round(self) -> Played:
        """The round to review: the one that is kept for that, or else the latest."""
        if finished := self.kept_round or self.latest_round:
            return finished
        raise RefusedError("nothing_to_review")

    def legal_actions(self) -> list[int]:
        """The human's moves now."""
        return np.flatnonzero(legal_masks(self.streak.state)).tolist()

    def visible_stacks(self, state: int) -> list[str]:
        """Each cell as the player may see it: the top piece alone, except in practice."""
        return [stack if self.practice else stack[-1:] for stack in explain.whole_stacks(state)]

    def ai_action(self) -> int | None:
        """The AI's last move in this round."""
        played = zip(self.streak.states, self.streak.actions, strict=False)
        return next(
            (a for state, a in reversed([*played]) if rules.colour(state) == rules.LIGHT), None
        )

    def figures(self, language: str = "en") -> dict[str, str]:
        """What stands beside the board, by the key of their label."""
        streak, action = self.streak, self.ai_action()
        shown: dict[str, object] = {"streak": streak.wins}
        if self._ladder:
            shown |= {
                "best": self.best.value,
                "ladder": Message(f"ladder_{self.ladder_name}").say(language),
                "tier": self._ladder.tier_number(streak.earlier_wins),
            }
        else:
            results = self._earlier_results + collections.Counter([streak.winner])
            shown["opponent"] = explain.short_name(self.opponent_name)
            shown["score"] = "{dark}-{draw}-{light}".format_map(results)
        shown["round"] = streak.round_number + 1
        shown["plies_left"] = rules.PLY_LIMIT - rules.plies(streak.state)
        shown["last_move"] = "-" if action is None else format_move(action)
        return {key: str(value) for key, value in shown.items()}

    def rules(self) -> list[Message]:
        """How to play."""
        name = self.opponent_name
        aim = Message("aim_rounds", name=printable(name)) if name else Message("aim_streak")
        return [Message("how_to"), aim]

    def news(self) -> list[Message]:
        """What has just happened, and whose turn it is."""
        streak, messages = self.streak, []
        if streak.actions and rules.colour(streak.states[-2]) == rules.LIGHT:
            move = explain.in_words(streak.states[-2], streak.actions[-1])
            messages.append(Message("ai_played", move=move))
        if not streak.winner:
            return [*messages, Message("your_turn" if streak.actions else "you_start")]
        messages.append(explain.ending(streak.state))
        if self.streak_over:
            messages.append(Message("run_over", streak=streak.wins))
        elif not streak.over:
            messages.append(Message("streak_now", streak=streak.wins))
            messages += [Message("new_best")] if self._new_best else []
        return messages
