"""Rates, means and Elo ratings, each with its 95% interval."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gobblers.support.display import Tabular

Z = 1.96  # 95% of a normal distribution lies within this many standard deviations of its mean

# Student's 95% quantile, for the degrees of freedom where a formula is too rough.
_STUDENT_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}

_ELO_PER_LOG_ODDS = 400 / math.log(10)  # a lead of 400 Elo means odds of 10 to 1
_NEWTON_STEPS = 50  # enough to cross 8,000 Elo with the largest step
_LARGEST_STEP = 1  # in log odds; far from the solution, a whole step of Newton's can overshoot


class Rate(Tabular):
    """`count` out of `total`, with Wilson's 95% interval from `low` to `high`."""

    count: int
    total: int
    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        places = _decimal_places(self.rate)
        return f"{self.rate:.{places}%} ({self.low:.{places}%} to {self.high:.{places}%})"


def _decimal_places(rate: float) -> int:
    """How many decimals a percentage needs to keep two digits of its distance from none or all.

    So only a rate of exactly 0 reads as 0.00%, and only one of exactly 1 as 100.00%.
    """
    distance = 100 * min(rate, 1 - rate)
    if distance == 0:
        return 2
    first_digit = -math.floor(math.log10(distance))
    return max(2, first_digit + 1)


def sampling_error(share: float, trials: int) -> float:
    """Half the width of the range in which 95% of the measurements of a true share lie.

    For a share p that is measured in n trials, it is `Z * sqrt(p (1 - p) / n)`.
    """
    return Z * math.sqrt(share * (1 - share) / trials)


def rate_of(happened: np.ndarray | list[bool], independent: int | None = None) -> Rate:
    """The share of the entries that are true, with Wilson's interval.

    For a share p of n trials, the interval is `centre ± half_width`:

        centre     = (p n + Z² / 2) / (n + Z²)
        half_width = Z / (n + Z²) * sqrt(p (1 - p) n + Z² / 4)

    If some entries only repeat others, give the number of `independent` ones, which is then n.
    """
    count = int(np.sum(happened))
    total = len(happened)
    rate = count / total
    trials = independent or total
    centre = (rate * trials + Z**2 / 2) / (trials + Z**2)
    half_width = Z / (trials + Z**2) * math.sqrt(rate * (1 - rate) * trials + Z**2 / 4)
    # At a rate of 0 or 1, rounding could put a bound just inside the rate or just outside 0 to 1.
    low = max(min(centre - half_width, rate), 0)
    high = min(max(centre + half_width, rate), 1)
    return Rate(count=count, total=total, rate=rate, low=low, high=high)


class Mean(Tabular):
    """A mean over seeds, with Student's 95% interval from `low` to `high`; one seed gives none."""

    mean: float
    low: float | None
    high: float | None
    values: list[float]


def _student_quantile(freedom: int) -> float:
    """The factor t of Student's 95% interval, for so many degrees of freedom.

    Past the table it is Fisher's expansion in `1 / freedom`, which is good to three digits.
    """
    if freedom in _STUDENT_QUANTILES:
        return _STUDENT_QUANTILES[freedom]
    return Z + 2.372 / freedom + 2.82 / freedom**2 + 3 / freedom**3


def half_width_of(values: Sequence[float]) -> float:
    """Half the width of Student's interval for the mean of two figures or more.

    For n figures with the standard deviation s it is `t * s / sqrt(n)`, where t is Student's
    quantile for n - 1 degrees of freedom.
    """
    deviation = float(np.std(values, ddof=1))
    return _student_quantile(len(values) - 1) * deviation / math.sqrt(len(values))


def mean_of(values: Iterable[float], most: float = 1) -> Mean:
    """The mean of figures that lie from 0 to `most`, with Student's interval cut to that range."""
    values = [float(value) for value in values]
    mean = float(np.mean(values))
    if len(values) == 1:
        return Mean(mean=mean, low=None, high=None, values=values)
    half_width = half_width_of(values)
    low = max(mean - half_width, 0)
    high = min(mean + half_width, most)
    return Mean(mean=mean, low=low, high=high, values=values)


class Rating(Tabular):
    """An Elo rating, with its 95% interval. A bound is None where the games set none: a
    perfect score has no `high`, and nor has a player that only such players took points from."""

    elo: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.low is None and self.high is None:
            return "unknown"
        if self.low is None:
            return f"at most {self.high:z.0f}"
        if self.high is None:
            return f"at least {self.low:z.0f}"
        return f"{self.elo:z.0f} ({self.low:z.0f} to {self.high:z.0f})"


def ratings(points: np.ndarray, fixed: Sequence[float] = (0,)) -> list[Rating]:
    """Elo by the Bradley-Terry model, from the `points[i, j]` that player i took from player j.

    The first players keep the `fixed` ratings, and the result has those of the others. In the
    model, player i expects this share of the points against player j:

        expected[i, j] = 1 / (1 + 10 ** ((elo[j] - elo[i]) / 400))

    The ratings are those at which every player's total is as expected. Each interval is
    `elo ± Z * sqrt(variance)`, with the variances on the diagonal of `S C S`. There C is the
    covariance of the players' totals, and S says how far the ratings move for each point.
    """
    free = slice(len(fixed), None)
    has_low = _leads_to_the_fixed(points > 0, len(fixed))[free]
    has_high = _leads_to_the_fixed(points.T > 0, len(fixed))[free]

    # Each pair that has met gets one drawn game more, which keeps a clean sweep's rating finite.
    have_met = points + points.T > 0
    points = points + have_met / 2
    games = points + points.T

    strengths, sensitivity = _fit_strengths(points, fixed)
    pair_variances = points * points.T / np.maximum(games, 1)  # n p (1 - p), at the measured p
    covariance = sensitivity @ _covariance_of_totals(pair_variances)[free, free] @ sensitivity
    elos = _ELO_PER_LOG_ODDS * strengths
    half_widths = _ELO_PER_LOG_ODDS * Z * np.sqrt(covariance.diagonal())

    found = []
    for player, elo in enumerate(elos.tolist()):
        half_width = float(half_widths[player])
        low = elo - half_width if has_low[player] else None
        high = elo + half_width if has_high[player] else None
        found.append(Rating(elo=elo, low=low, high=high))
    return found


def _leads_to_the_fixed(links: np.ndarray, fixed_count: int) -> np.ndarray:
    """Mark the players from whom a chain of `links[i, j]` leads to one of the first players.

    A player that took a point from another cannot be endlessly weaker than that one. So only a
    chain of such points bounds its rating on the scale of the fixed players.
    """
    leads = np.arange(len(links)) < fixed_count
    for _ in links:
        leads |= links[:, leads].any(axis=1)
    return leads


def _fit_strengths(points: np.ndarray, fixed: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Find by Newton's method the strengths, in log odds, of the players that are not `fixed`.

    The second result is the sensitivity: `[i, j]` is how far the strength of player i moves if
    player j takes one point more.
    """
    free = slice(len(fixed), None)
    games = points + points.T
    strengths = np.pad(fixed, (0, len(points) - len(fixed))) / _ELO_PER_LOG_ODDS
    for _ in range(_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(strengths - strengths[:, None]))
        pair_variances = games * expected * (1 - expected)
        sensitivity = np.linalg.inv(_covariance_of_totals(pair_variances)[free, free])
        surplus = (points - games * expected).sum(axis=1)[free]
        step = sensitivity @ surplus
        strengths[free] += step / max(np.abs(step).max() / _LARGEST_STEP, 1)
    return strengths[free], sensitivity


def _covariance_of_totals(pair_variances: np.ndarray) -> np.ndarray:
    """The covariance of the players' total points, from the variance of each pair's points.

    A total's variance is the sum over its pairs. What one of a pair takes the other loses, so
    their covariance is minus the pair's variance.
    """
    return np.asarray(np.diag(pair_variances.sum(axis=1)) - pair_variances)
