"""Fitting a *stand-in*: the blend of simulated players that wins as often as the people in a log.

Each seat gets a level of its own, since players differ in what starting is worth to them. The blend
plays the log's pairings of that seat, each as often as the people did, and its level is the one at
which it wins the same share.

Two players can win the same share and yet differ: one who is weak throughout beats the low tiers
and no others, and one who is strong but careless loses a little everywhere. So the levels are
fitted for a few shares of lapses, and the results tier by tier decide among those.
"""

import bisect
import dataclasses
import math

import numpy as np

from gobblers.agents.blend import TOP_LEVEL, BlendPlayer
from gobblers.agents.ladder import Ladder
from gobblers.support.display import Table, Tabular, progress_bar
from gobblers.support.errors import GobblersError, log
from gobblers.support.files import AnyPath
from gobblers.training.evaluation.people import Pairing, People, as_people
from gobblers.training.evaluation.rounds import seated
from gobblers.training.evaluation.statistics import Z, rate_of
from gobblers.training.evaluation.streaks import measured_chances

LEAST_ROUNDS = 30  # in a seat; with so few, a share is known to about 15 points either way
_LEVELS = np.linspace(0, TOP_LEVEL, 4 * TOP_LEVEL + 1)  # that are measured; others are interpolated
_ROUNDS_PER_LEVEL = 6000  # which measure a share to about one point
_FEWEST_ROUNDS = 100  # of a pairing, however seldom the people played it
# The shares of lapses that are tried, each with its chance before the log is seen. They lean to
# none, so that a small log does not find lapses in its noise.
_LAPSES = {0.0: 0.55, 0.1: 0.2, 0.2: 0.15, 0.3: 0.1}
# How much higher a player's level is when it starts: roughly the mean and the deviation among
# simulated players of other kinds.
_USUAL_GAP, _GAP_DEVIATION = 0.2, 0.3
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
    lapses: float
    """The share of its moves that are random."""
    ranges: list[ChanceRange] = dataclasses.field(default_factory=list)
    """What the intervals mean for the tiers of a ladder, after `with_ranges`."""

    def with_ranges(self, ladder: Ladder, games: int, seed: int = 0) -> "StandIn":
        """The same fit, with the range of its chances against each tier of a ladder."""
        weak = BlendPlayer(self.starting.low, self.second.low, self.lapses)
        strong = BlendPlayer(self.starting.high, self.second.high, self.lapses)
        ends = [measured_chances(blend, games, seed) for blend in (weak, strong)]
        ranges = []
        for number, tier in enumerate(ladder.tiers, 1):
            low, high = sorted(
                float(np.mean([chances(tier, starts) for starts in ladder.seats(tier)]))
                for chances in ends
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
        scale = "Level 0 is random, 1 casual, 2 lookahead:2, 3 lookahead:4 and 4 perfect"
        return [
            Table(
                f"The stand-in, {self.spec}: {self.lapses:.0%} of its moves are random\n({scale})",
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
    _check_enough(people, seats)
    trials = {
        lapses: [_SeatTrial(people, starts, lapses, seed) for starts in seats] for lapses in _LAPSES
    }
    lapses = _likeliest_lapses(trials)
    fits = [trial.fit() for trial in trials[lapses]]
    if both_seats:
        fits = _pooled(*fits)
    if any(fit.high == 0 for fit in fits):
        log.warning("These people win less than `random` does, so the tiers will be too hard.")
    spec = BlendPlayer(fits[0].level, fits[-1].level, lapses).spec
    return StandIn(spec, starting=fits[0], second=fits[-1], lapses=lapses)


def _check_enough(people: People, seats: tuple[bool, ...]) -> None:
    """Refuse a log that has too few rounds in any of these seats, and name each such seat."""
    lacks = []
    for starts in seats:
        count = sum(counted.pairing.human_starts == starts for counted in people.rounds)
        if count < LEAST_ROUNDS:
            starter = "the person" if starts else "the tier"
            lacks.append(f"{LEAST_ROUNDS} rounds that {starter} started, and has {count}")
    if lacks:
        raise GobblersError(f"too few rounds: a fit needs {'; '.join(lacks)}. {people.summary()}")


class _SeatTrial:
    """Blends with some share of lapses, which play the log's pairings of one seat."""

    def __init__(self, people: People, starts: bool, lapses: float, seed: int) -> None:
        results = {
            key: each for key, each in people.results().items() if key.human_starts == starts
        }
        self._ladder = people.ladder
        self._pairings = list(results)
        self._rounds = np.array([len(each) for each in results.values()])
        self._wins = np.array([each.count(1) for each in results.values()])
        self._weights = self._rounds / self._rounds.sum()
        self._won = rate_of(np.concatenate(list(results.values())) > 0)
        self._lapses = lapses
        self._seed = seed
        self._measured: dict[float, np.ndarray] = {}  # by the level

    def _chance(self, blend: BlendPlayer, pairing: Pairing, weight: float) -> float:
        """A blend's chance in a pairing. It is never quite 0 or 1, which no log could disprove."""
        games = max(math.ceil(weight * _ROUNDS_PER_LEVEL), _FEWEST_ROUNDS)
        tier = self._ladder.tiers[pairing.tier - 1].player
        seed = [self._seed, _RANDOM_STREAM, pairing.tier]
        wins = (seated(blend, tier, pairing.human_starts, games, seed).results > 0).sum()
        return float((wins + 0.5) / (games + 1))

    def _chances_at(self, level: float) -> np.ndarray:
        """The chance in each pairing, at one of the `_LEVELS`."""
        if level not in self._measured:
            blend = BlendPlayer(level, level, self._lapses)
            weighted = zip(self._pairings, self._weights, strict=True)
            self._measured[level] = np.array([self._chance(blend, *each) for each in weighted])
        return self._measured[level]

    def _that_wins(self, share: float) -> tuple[float, np.ndarray]:
        """The level at which the blend wins a share of all its rounds, and its chances there."""

        def share_at(level: float) -> float:
            return float(self._weights @ self._chances_at(level))

        above = bisect.bisect_left(_LEVELS, share, key=share_at)
        low, high = _LEVELS[np.clip([above - 1, above], 0, len(_LEVELS) - 1)]  # one, at either end
        way = float(np.interp(share, [share_at(low), share_at(high)], [0, 1]))
        chances = (1 - way) * self._chances_at(low) + way * self._chances_at(high)
        return round(float(low + way * (high - low)), _DECIMALS), chances

    def log_likelihood(self) -> float:
        """How likely the people's results are under the fitted blend. A log counts as no larger
        than the blend's own trial, whose noise would otherwise decide."""
        _, chances = self._that_wins(self._won.rate)
        losses = self._rounds - self._wins
        of_the_log = self._wins @ np.log(chances) + losses @ np.log(1 - chances)
        return float(of_the_log * min(1, _ROUNDS_PER_LEVEL / self._won.total))

    def fit(self) -> SeatFit:
        """The level at which the blend wins the people's share, with its interval."""
        shares = (self._won.low, self._won.rate, self._won.high)
        low, level, high = sorted(self._that_wins(share)[0] for share in shares)
        return SeatFit(rounds=self._won.total, level=level, low=low, high=high)


def _likeliest_lapses(trials: dict[float, list[_SeatTrial]]) -> float:
    """The share of lapses that is nearest to their mean, by Bayes' rule, once the log is seen."""
    likelihoods = []
    with progress_bar("Fitting a stand-in") as show_progress:
        for seats in trials.values():
            likelihoods.append(sum(trial.log_likelihood() for trial in seats))
            show_progress(len(likelihoods) / len(trials))
    log_odds = np.array(likelihoods) + np.log([_LAPSES[lapses] for lapses in trials])
    mean = np.average(list(trials), weights=np.exp(log_odds - log_odds.max()))
    return min(trials, key=lambda lapses: abs(lapses - mean))


def _pooled(starting: SeatFit, second: SeatFit) -> list[SeatFit]:
    """Let each seat's rounds tell a little about the other's level, since both are one player's.

    The gap between the levels moves towards the usual one, and the less certain level moves more.
    With the variances v of the two levels, and V of the gap among players, each moves by

        v / (v_starting + v_second + V) * (gap - usual gap)

    So a large log is taken as it is. No level leaves its own interval.
    """
    variances = [((fit.high - fit.low) / (2 * Z)) ** 2 for fit in (starting, second)]
    pull = (starting.level - second.level - _USUAL_GAP) / (sum(variances) + _GAP_DEVIATION**2)
    levels = (starting.level - pull * variances[0], second.level + pull * variances[1])
    return [
        dataclasses.replace(fit, level=round(min(max(level, fit.low), fit.high), _DECIMALS))
        for fit, level in zip((starting, second), levels, strict=True)
    ]
