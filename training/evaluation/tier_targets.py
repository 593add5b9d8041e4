"""The targets that a ladder is held to. Every figure here is a share, from 0 to 1.

Some hold for every tier. The two ends have more if the ladder is like the default one, in that its
top tier has no chance of its own.
"""

import dataclasses
from typing import NamedTuple

from gobblers.agents.ladder import Ladder
from gobblers.training.evaluation.statistics import sampling_error
from gobblers.training.evaluation.streaks import Chances
from gobblers.training.evaluation.tier_measures import TierReport


class Bounds(NamedTuple):
    """The range in which a figure should lie, both ends included."""

    low: float = 0
    high: float = 1


# Calibration measures on other games, with an error of its own. So a chance may be missed by this
# much beyond the sampling error of the report.
_CHANCE_SLACK = 0.03

# Every tier is at least as strong as the one below. It slips as a person might: it takes most of
# its wins, and does not wander about the board.
_EVEN_SCORE = 0.5
_HABITS_OF_EVERY_TIER = {
    "takes_wins": Bounds(low=0.6),
    "covers_own": Bounds(high=0.05),
    "moves_early": Bounds(high=0.25),
}

# Tier 1 is clearly better than `random`, but it gives away the centre and misses covers.
_BOTTOM_SCORE = 0.75
_HABITS_OF_THE_BOTTOM = {"takes_centre": Bounds(high=0.25), "defends": Bounds(high=0.6)}

# The top tier makes no slip that is easy to see, and it saves its large pieces.
_HABITS_OF_THE_TOP = {
    "takes_wins": Bounds(low=1),
    "defends": Bounds(low=1),
    "punishes": Bounds(low=0.99),
}
_TOP_WASTES_LARGE = 0.5  # at most, as a share of how often tier 1 does
# Yet it can be beaten when it starts, so that no streak is capped.
_PERFECT_BEATS_THE_TOP = Bounds(low=0.1, high=0.5)


@dataclasses.dataclass(frozen=True)
class Target:
    """A measured figure, the bounds that it should lie within, and whether it does."""

    name: str
    value: float
    low: float
    high: float
    met: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        # `met` is a field and no property, so that the report's JSON has it.
        object.__setattr__(self, "met", self.low <= self.value <= self.high)


def ladder_targets(
    ladder: Ladder,
    reports: list[TierReport],
    chances: dict[str, Chances],
    *,
    human: str,
    games: int,
) -> list[Target]:
    """Every target of a ladder, tier by tier, with the figure that was measured for it.

    `chances` are those of the simulated players, by name, and `human` is the name of the one that
    the ladder's chances are for. `games` is how many were played in each match and seat.
    """
    is_like_default = ladder.tiers[-1].chance is None
    targets = []
    for tier, report in zip(ladder.tiers, reports, strict=True):
        name = f"tier {report.number}"
        least_score = _EVEN_SCORE - sampling_error(_EVEN_SCORE, games)
        habits = dict(_HABITS_OF_EVERY_TIER)

        if tier.chance is not None:
            measured = [chances[human](tier, starts) for starts in ladder.seats(tier)]
            bounds = _bounds_of_a_chance(tier.chance / 100, rounds=len(measured) * games)
            targets.append(Target(f"{human} beats {name}", sum(measured) / len(measured), *bounds))

        if is_like_default and tier.first_streak == 0:
            least_score = _BOTTOM_SCORE
            habits |= _HABITS_OF_THE_BOTTOM
        elif is_like_default and tier.last_streak is None:
            habits |= _HABITS_OF_THE_TOP
            bottom_wastes = reports[0].habits["wastes_large"].rate
            habits["wastes_large"] = Bounds(high=_TOP_WASTES_LARGE * bottom_wastes)
            won = chances["perfect"](tier, False)
            targets.append(Target(f"perfect wins when {name} starts", won, *_PERFECT_BEATS_THE_TOP))

        score = report.against_below.score
        targets.append(Target(f"{name} scores against the one below", score, least_score, high=1))
        for habit, bounds in habits.items():
            words = habit.replace("_", " ")
            targets.append(Target(f"{name} {words}", report.habits[habit].rate, *bounds))
    return targets


def _bounds_of_a_chance(share: float, rounds: int) -> Bounds:
    """The range in which a chance counts as met, if it is measured in so many rounds."""
    slack = _CHANCE_SLACK + sampling_error(share, rounds)
    return Bounds(low=max(share - slack, 0), high=min(share + slack, 1))
