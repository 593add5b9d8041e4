"""How far a player's streaks go on a ladder."""

import dataclasses
import functools
import operator
from itertools import accumulate

from gobblers.agents.ladder import Ladder
from gobblers.env.player import Player
from gobblers.training.evaluation.arena import seated


@dataclasses.dataclass(frozen=True)
class StreakReport:
    """How far a simulated player gets. Both lists are by streak."""

    chances: list[float]
    """Of winning the round at that streak. The last two then repeat for ever."""
    reached: list[float]
    """The share of runs that get that far."""
    mean_streak: float | None
    """None if it never lost to the top tier."""


def streak_report(player: Player, ladder: Ladder, games: int, seed: int) -> StreakReport:
    """How a player fares at each streak, until it has met the top tier in both seats."""

    @functools.cache
    def chance(tier: Player, starts: bool) -> float:
        return float((seated(player, tier, starts, games, [seed, starts]).results > 0).mean())

    streaks = range(ladder.tiers[-1].first_streak + 2)
    chances = [chance(ladder.opponent(streak), streak % 2 == 0) for streak in streaks]
    reached = list(accumulate(chances, operator.mul, initial=1.0))
    cycle, tail = chances[-2] * chances[-1], reached[-2] + reached[-1]
    mean = None if cycle == 1 and tail else sum(reached[1:-2]) + (tail and tail / (1 - cycle))
    return StreakReport(chances, reached[:-1], mean)
