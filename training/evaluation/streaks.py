"""How far a player's streaks go on a ladder."""

import dataclasses
import functools
import itertools
import operator

from gobblers.agents.ladder import Ladder
from gobblers.env.player import Player
from gobblers.training.evaluation.rounds import seated


@dataclasses.dataclass(frozen=True)
class StreakReport:
    """How far a simulated player gets. Both lists are by streak."""

    chances: list[float]
    """Of winning the round at that streak. The last two then repeat for ever."""
    reached: list[float]
    """The share of runs that get that far."""
    mean_streak: float | None
    """None if it never lost to the top tier."""


def human_starts(streak: int) -> bool:
    """Whether the human starts the round at a streak. The two sides take turns at that."""
    return streak % 2 == 0


def format_mean_streak(mean_streak: float | None) -> str:
    """A mean streak as tables show it. None stands for a streak that never ends."""
    return "endless" if mean_streak is None else f"{mean_streak:.2f}"


def streak_report(player: Player, ladder: Ladder, games: int, seed: int) -> StreakReport:
    """How a player fares at each streak, until it has met the top tier in both seats."""

    @functools.cache  # a tier may cover many streaks
    def chance_against(tier: Player, starts: bool) -> float:
        rounds = seated(player, tier, starts=starts, games=games, seed=[seed, starts])
        return float((rounds.results > 0).mean())

    streaks = range(ladder.tiers[-1].first_streak + 2)
    chances = [chance_against(ladder.opponent(streak), human_starts(streak)) for streak in streaks]
    reached = list(itertools.accumulate(chances, operator.mul, initial=1.0))
    return StreakReport(chances, reached=reached[:-1], mean_streak=_mean_streak(chances, reached))


def _mean_streak(chances: list[float], reached: list[float]) -> float | None:
    """The sum, over every streak from 1 up, of the share of runs that reach it.

    `reached` goes one streak further than `chances`. From its last two entries on, every two rounds
    multiply the shares by the same factor, so the rest of the sum is a geometric series.
    """
    before_the_series = sum(reached[1:-2], 0.0)
    first_term = reached[-2] + reached[-1]
    factor = chances[-2] * chances[-1]
    if first_term == 0:
        return before_the_series
    if factor == 1:
        return None
    return before_the_series + first_term / (1 - factor)
