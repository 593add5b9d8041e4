"""A player's chances against a ladder's tiers, and how far its streaks go."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable

from gobblers.agents.ladder import Ladder
from gobblers.agents.tier import Tier
from gobblers.env.player import Player
from gobblers.env.streak import human_starts
from gobblers.training.evaluation.rounds import seated

Chances = Callable[[Tier, bool], float]
"""Gives a player's chance to beat a tier, in the rounds that the player starts or does not."""


@dataclasses.dataclass(frozen=True)
class StreakReport:
    """How far a player gets. Both lists are by streak."""

    chances: list[float]
    """Of winning the round at that streak. The last two then repeat for ever."""
    reached: list[float]
    """The share of runs that get that far."""
    mean_streak: float | None
    """None if it never lost to the top tier."""


def format_mean_streak(mean_streak: float | None) -> str:
    """A mean streak as tables show it. None stands for a streak that never ends."""
    return "endless" if mean_streak is None else f"{mean_streak:.2f}"


def measured_chances(player: Player, games: int, seed: int) -> Chances:
    """A player's chances. Each is measured in so many games, when it is first asked for."""

    @functools.cache
    def chance_against(tier: Tier, starts: bool) -> float:
        rounds = seated(player, tier.player, starts=starts, games=games, seed=[seed, starts])
        return float((rounds.results > 0).mean())

    return chance_against


def streaks_by(chance_against: Chances, ladder: Ladder) -> StreakReport:
    """The streaks that follow from some chances, until the top tier has been met twice."""
    chances = []
    for streak in range(ladder.tiers[-1].first_streak + 2):
        tier = ladder.tiers[ladder.tier_number(streak) - 1]
        chances.append(chance_against(tier, human_starts(streak, ladder.starter)))
    reached = list(itertools.accumulate(chances, operator.mul, initial=1.0))
    return StreakReport(chances, reached=reached[:-1], mean_streak=_mean_streak(chances, reached))


def streak_report(player: Player, ladder: Ladder, games: int, seed: int) -> StreakReport:
    """How a simulated player fares at each streak, in so many games each."""
    return streaks_by(measured_chances(player, games, seed), ladder)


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
