"""Fitting a *stand-in*: the blend of simulated players that wins as often as the people in a log.

Each seat gets a level of its own, since players differ in what starting is worth to them. The blend
plays the log's pairings of that seat, each as often as the people did, and its level is the one at
which it wins the same share.
"""

import bisect
import dataclasses
import functools
import math

import numpy as np

from gobblers.agents.blend import TOP_LEVEL, BlendPlayer
from gobblers.agents.ladder import Ladder
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError, log
from gobblers.support.files import AnyPath
from gobblers.training.evaluation.people import People, as_people
from gobblers.training.evaluation.rounds import seated
from gobblers.training.evaluation.statistics import rate_of
from gobblers.training.evaluation.streaks import measured_chances

LEAST_ROUNDS = 30  # in a seat; with so few, a share is known to about 15 points either way
_LEVELS = np.linspace(0, TOP_LEVEL, 8 * TOP_LEVEL + 1)  # that are measured; others are interpolated
_ROUNDS_PER_LEVEL = 8000  # which measure a share to about one point
_DECIMALS = 2
_RANDOM_STREAM = 5  # keeps these games apart from those of calibration and of the report


@dataclasses.dataclass(frozen=True)
class SeatFit:
    """The stand-in's level in one seat, with its 95% interval from `low` to `high`."""

    rounds: int
    """Of the log, in this seat."""
    level: float
    low: float
    high: float


@dataclasses.dataclass(frozen=True)
class ChanceRange:
    """How often a stand-in at each end of its interval beats a tier, in the tier's seats."""

    tier: int
    ordered: float | None
    low: float
    high: float


class StandIn(Tabular):
    """A simulated player that was fitted to the people in a log."""

    spec: str
    """Its SPEC, such as `blend:1.62/1.4`."""
    starting: SeatFit
    """For the rounds that the person starts."""
    second: SeatFit
    """For the others. It repeats `starting` if those are all that the fit was for."""
    ranges: list[ChanceRange] = dataclasses.field(default_factory=list)
    """What the intervals mean for the tiers of a ladder, after `with_ranges`."""

    def with_ranges(self, ladder: Ladder, games: int, seed: int = 0) -> "StandIn":
        """The same fit, with the range of its chances against each tier of a ladder."""
        weak = measured_chances(BlendPlayer(self.starting.low, self.second.low), games, seed)
        strong = measured_chances(BlendPlayer(self.starting.high, self.second.high), games, seed)
        ranges = []
        for number, tier in enumerate(ladder.tiers, 1):
            low, high = sorted(
                float(np.mean([chances(tier, starts) for starts in ladder.seats(tier)]))
                for chances in (weak, strong)
            )
            ordered = None if tier.chance is None else tier.chance / 100
            ranges.append(ChanceRange(number, ordered, low, high))
        return dataclasses.replace(self, ranges=ranges)

    def tables(self) -> list[Table]:
        """The level in each seat, and the range of the chances against each tier."""
        seats = {"the person": self.starting}
        if self.second is not self.starting:
            seats["the tier"] = self.second
        levels = [
            (starter, f"{fit.rounds:,}", f"{fit.level:.2f} ({fit.low:.2f} to {fit.high:.2f})")
            for starter, fit in seats.items()
        ]
        ranges = [
            (
                each.tier,
                "" if each.ordered is None else f"{each.ordered:.0%}",
                f"{each.low:.0%} to {each.high:.0%}",
            )
            for each in self.ranges
        ]
        scale = "0 is random, 1 casual, 2 lookahead:2, 3 lookahead:4 and 4 perfect"
        return [
            Table(
                f"The stand-in, {self.spec} ({scale})",
                ("Who starts", "Rounds in the log", "Level (95% interval)"),
                levels,
            ),
            Table(
                "How uncertain the new chances are, from the log's size alone",
                ("Tier", "Ordered", "Within the stand-in's interval"),
                ranges,
            ),
        ]


def fit_stand_in(
    rounds: People | AnyPath,
    ladder: Ladder | None = None,
    seed: int = 0,
    *,
    both_seats: bool = True,
) -> StandIn:
    """Fit a simulated player to the people in a log, for `calibrate(…, human=stand_in.spec)`.

    `ladder` is the one that they played, as in `people_report`. Each seat needs 30 rounds. Without
    `both_seats` only the rounds that the person started are used.
    """
    people = as_people(rounds, ladder)
    seats = (True, False) if both_seats else (True,)
    for starts in seats:
        _check_enough(people, starts)
    fits = [_fit_seat(people, starts, seed) for starts in seats]
    spec = BlendPlayer(fits[0].level, fits[-1].level).spec
    return StandIn(spec, starting=fits[0], second=fits[-1])


def _check_enough(people: People, starts: bool) -> None:
    count = sum(counted.pairing.human_starts == starts for counted in people.rounds)
    if count < LEAST_ROUNDS:
        starter = "the person" if starts else "the tier"
        needed = f"a fit needs {LEAST_ROUNDS} rounds that {starter} started"
        raise GobblersError(f"too few rounds: {needed}, and has {count}. {people.summary()}")


def _fit_seat(people: People, starts: bool, seed: int) -> SeatFit:
    """The level at which a blend wins the people's share in a seat, with its interval."""
    results = {key: each for key, each in people.results().items() if key.human_starts == starts}
    won = rate_of(np.concatenate(list(results.values())) > 0)

    @functools.cache
    def share_won_at(level: float) -> float:
        blend = BlendPlayer(level, level)
        share = 0.0
        for pairing, each in results.items():
            weight = len(each) / won.total
            tier = people.ladder.tiers[pairing.tier - 1].player
            games = math.ceil(weight * _ROUNDS_PER_LEVEL)
            rounds = seated(blend, tier, starts, games, seed=[seed, _RANDOM_STREAM, pairing.tier])
            share += weight * float((rounds.results > 0).mean())
        return share

    def level_that_wins(share: float) -> float:
        above = bisect.bisect_left(_LEVELS, share, key=share_won_at)
        around = _LEVELS[max(above - 1, 0) : above + 1]  # only one, at either end
        level = np.interp(share, [share_won_at(each) for each in around], around)
        return round(float(level), _DECIMALS)

    low, level, high = sorted(level_that_wins(share) for share in (won.low, won.rate, won.high))
    if high == 0:
        log.warning("These people win less than `random` does, so the tiers will be too hard.")
    return SeatFit(rounds=won.total, level=level, low=low, high=high)
