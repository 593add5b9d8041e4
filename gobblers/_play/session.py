"""One person's game, as both front ends play it."""

import collections
import copy
import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from gobblers._base import GobblersError, notice
from gobblers._play import explain
from gobblers._play.best_streak import BestStreak
from gobblers._play.texts import Message, RefusedError
from gobblers.agents._players import Ladder, load_player
from gobblers.env._game import (
    LIGHT,
    PLY_LIMIT,
    Opponents,
    Player,
    Recorder,
    Round,
    Streak,
    as_states,
    colour,
    format_move,
    legal_masks,
    name_of,
    plies,
)


@dataclasses.dataclass(frozen=True)
class Setup:
    """What the command line chose."""

    opponents: Opponents
    best: BestStreak
    practice: bool = False
    seed: int | None = None
    recorder: Recorder | None = None


@functools.cache
def _adviser() -> Player:
    return load_player("champion")


class Session:
    """A streak against a ladder, which a loss ends, or endless rounds against one player."""

    def __init__(self, setup: Setup) -> None:
        self._ladder = setup.opponents if isinstance(setup.opponents, Ladder) else None
        self.best, self.practice = setup.best, setup.practice
        self._opponents, self._recorder = setup.opponents, setup.recorder
        self._begin(setup.seed, np.random.default_rng())

    def _begin(self, seed: int | None, rng: np.random.Generator) -> None:
        self.seed = int(rng.integers(10**6)) if seed is None else seed
        self._rng = np.random.default_rng(self.seed)
        self.streak = Streak(self._opponents)
        self._earlier_results: collections.Counter[str] = collections.Counter()
        self._last_round: tuple[list[int], list[int]] | None = None
        self._new_best = False

    def new_streak(self, practice: bool) -> None:
        """Start again from a streak of 0."""
        self.practice = practice
        self._begin(None, self._rng)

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
        if self._recorder and self.streak.winner:
            self._record(self._recorder)

    def _record(self, recorder: Recorder) -> None:
        streak, wins = self.streak, self.streak.earlier_wins
        opponent = name_of(self._opponents.opponent(wins))
        light = f"tier:{self._ladder.tier_number(wins)}" if self._ladder else opponent
        try:
            recorder.add([Round(streak.states[0], streak.actions, "human", light)])
        except GobblersError as error:  # play goes on
            notice(str(error))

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

    def hint(self) -> int:
        """The champion's move. It needs no solver and leaves the streak's random numbers alone."""
        if not self.practice:
            raise RefusedError("practice_only")
        if self.streak.winner:
            raise RefusedError("round_over")
        return int(_adviser().choose(as_states(self.streak.state), np.random.default_rng(0))[0])

    def finished_round(self) -> tuple[list[int], list[int]]:
        """The states and actions of the latest round that has ended, for a review."""
        finished = (
            (self.streak.states, self.streak.actions) if self.streak.winner else self._last_round
        )
        if finished is None:
            raise RefusedError("nothing_to_review")
        return finished

    def legal_actions(self) -> list[int]:
        """The human's moves now."""
        return np.flatnonzero(legal_masks(self.streak.state)).tolist()

    def visible_stacks(self, state: int) -> list[str]:
        """Each cell as the player may see it: the top piece alone, except in practice."""
        return [stack if self.practice else stack[-1:] for stack in explain.whole_stacks(state)]

    def ai_action(self) -> int | None:
        """The AI's last move in this round."""
        played = zip(self.streak.states, self.streak.actions, strict=False)
        return next((a for state, a in reversed([*played]) if colour(state) == LIGHT), None)

    def figures(self) -> dict[str, str]:
        """The numbers to show, by the key of their label."""
        streak, action = self.streak, self.ai_action()
        shown: dict[str, object] = {"streak": streak.wins}
        if self._ladder:
            shown |= {
                "best": self.best.value,
                "tier": self._ladder.tier_number(streak.earlier_wins),
            }
        else:
            results = self._earlier_results + collections.Counter([streak.winner])
            shown["score"] = "{dark}-{draw}-{light}".format_map(results)
        shown["round"] = streak.round_number + 1
        shown["plies_left"] = PLY_LIMIT - plies(streak.state)
        shown["last_move"] = "-" if action is None else format_move(action)
        return {key: str(value) for key, value in shown.items()}

    def news(self) -> list[Message]:
        """What has just happened, and whose turn it is."""
        streak, messages = self.streak, []
        if streak.actions and colour(streak.states[-2]) == LIGHT:
            messages.append(Message("ai_played", move=format_move(streak.actions[-1])))
        if not streak.winner:
            return [*messages, Message("your_turn" if streak.actions else "you_start")]
        messages.append(explain.ending(streak.state))
        if self.streak_over:
            messages.append(Message("run_over", streak=streak.wins))
        elif not streak.over:
            messages.append(Message("streak_now", streak=streak.wins))
            messages += [Message("new_best")] * self._new_best
        return messages
