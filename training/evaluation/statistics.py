"""Rates and ratings, with their 95% intervals."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from gobblers.support.display import Tabular

Z = 1.96
_ELO = 400 / math.log(10)  # for each unit of the logarithm of the odds
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # by degrees of freedom


class Rate(Tabular):
    """`count` out of `total`, with Wilson's 95% interval from `low` to `high`."""

    count: int
    total: int
    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        rare = min(self.rate, 1 - self.rate)  # keeps two digits, so only none or all looks so
        places = max(2, 1 - math.floor(math.log10(100 * rare or 1)))
        return f"{self.rate:.{places}%} ({self.low:.{places}%} to {self.high:.{places}%})"


def sampling_error(share: float, trials: int) -> float:
    """Half the width of the range in which 95% of the measurements of a true share lie."""
    return Z * math.sqrt(share * (1 - share) / trials)


def rate_of(happened: np.ndarray | list[bool], independent: int | None = None) -> Rate:
    """The share of true entries. Its interval counts the `independent` ones, by default all."""
    count, total = int(np.sum(happened)), len(happened)
    rate, trials = count / total, independent or total
    centre = (rate * trials + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * math.sqrt(rate * (1 - rate) * trials + Z**2 / 4)
    low, high = max(min(centre - half, rate), 0), min(max(centre + half, rate), 1)
    return Rate(count, total, rate, low, high)


class Mean(Tabular):
    """A mean over seeds, with Student's 95% interval from `low` to `high`; one seed gives none."""

    mean: float
    low: float | None
    high: float | None
    values: list[float]


def mean_of(values: Iterable[float], most: float = 1) -> Mean:
    """The mean of figures from 0 to `most`."""
    values = list(map(float, values))
    mean, freedom = float(np.mean(values)), len(values) - 1
    if not freedom:
        return Mean(mean, None, None, values)
    # Past the table, Fisher's expansion of the quantile is good to three digits.
    t = _STUDENT.get(freedom, Z + 2.372 / freedom + 2.82 / freedom**2 + 3 / freedom**3)
    half = t * float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return Mean(mean, max(mean - half, 0), min(mean + half, most), values)


class Rating(Tabular):
    """An Elo rating, with its 95% interval. A perfect score has no `high`, and no points no `low`:
    the other bound is then all that the games tell."""

    elo: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"at most {self.high:z.0f}" if self.low is None else f"at least {self.low:z.0f}"
        return f"{self.elo:z.0f} ({self.low:z.0f} to {self.high:z.0f})"


def ratings(points: np.ndarray, fixed: Sequence[float] = (0,)) -> list[Rating]:
    """Elo by the Bradley-Terry model, from the `points[i, j]` that player i took from player j.

    The first players keep the `fixed` ratings, and the result has those of the others.
    """
    free = slice(len(fixed), None)
    has_low, has_high = points.sum(1)[free] > 0, points.sum(0)[free] > 0
    points = points + (points + points.T > 0) / 2  # a drawn game a pair keeps a clean sweep finite
    games, strength = points + points.T, np.pad(fixed, (0, len(has_low))) / _ELO

    def of_totals(variances: np.ndarray) -> np.ndarray:
        """The covariances of the players' total points, from the variance of each pair's."""
        return np.asarray(np.diag(variances.sum(1)) - variances)[free, free]

    for _ in range(50):  # Newton's method
        expected = 1 / (1 + np.exp(strength - strength[:, None]))
        per_point = np.linalg.inv(of_totals(games * expected * (1 - expected)))
        step = per_point @ (points - games * expected).sum(1)[free]
        strength[free] += step / max(np.abs(step).max(), 1)
    covariances = per_point @ of_totals(points * points.T / np.maximum(games, 1)) @ per_point
    elos, errors = _ELO * strength[free], _ELO * Z * np.sqrt(covariances.diagonal())
    rows = zip(elos.tolist(), errors.tolist(), has_low, has_high, strict=True)
    return [Rating(x, x - e if low else None, x + e if high else None) for x, e, low, high in rows]
