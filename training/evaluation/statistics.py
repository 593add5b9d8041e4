"""Rates and ratings, with their 95% intervals."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from gobblers.display import Tabular

Z = 1.96
_BOOTSTRAPS = 400
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}  # by degrees of freedom


@dataclasses.dataclass(frozen=True)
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


def rate_of(happened: np.ndarray, independent: int | None = None) -> Rate:
    """The share of true entries. Its interval counts the `independent` ones, by default all."""
    count, total = int(happened.sum()), len(happened)
    rate, trials = count / total, independent or total
    centre = (rate * trials + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * math.sqrt(rate * (1 - rate) * trials + Z**2 / 4)
    return Rate(
        count, total, rate, max(min(centre - half, rate), 0), min(max(centre + half, rate), 1)
    )


@dataclasses.dataclass(frozen=True)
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


@dataclasses.dataclass(frozen=True)
class Rating(Tabular):
    """An Elo rating, with a 95% bootstrap interval."""

    elo: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.elo:z.0f} ({self.low:z.0f} to {self.high:z.0f})"


def _bradley_terry(points: np.ndarray) -> np.ndarray:
    """Elo, the first player at 0, from the points `[..., i, j]` that i took from j."""
    others = 1 - np.eye(points.shape[-1])
    points = points + others / 2  # one drawn game for each pair keeps a clean sweep finite
    games = points + points.swapaxes(-1, -2)
    strength = np.zeros(points.shape[:-1])
    for _ in range(50):  # Newton's method
        expected = 1 / (1 + np.exp(strength[..., None, :] - strength[..., :, None]))
        spread = games * expected * (1 - expected)
        curvature = spread.sum(-1)[..., None] * (1 - others) - spread
        slope = (points - games * expected).sum(-1)
        step = np.linalg.solve(curvature[..., 1:, 1:], slope[..., 1:, None])[..., 0]
        strength[..., 1:] += step / np.maximum(np.abs(step).max(-1, keepdims=True), 1)
    return np.asarray(strength * 400 / math.log(10))


def ratings(results: dict[tuple[int, int], tuple[int, int, int]], seed: int) -> list[Rating]:
    """Ratings from the (wins, draws, losses) of each pair of players, numbered from 0."""
    rng, players = np.random.default_rng(seed), 1 + max(map(max, results))
    points = np.zeros((1 + _BOOTSTRAPS, players, players))
    for (first, second), counts in results.items():
        # Half a game is added each way, so that a clean sweep has an interval too.
        chances = np.add(counts, [0.5, 0, 0.5]) / (sum(counts) + 1)
        samples = np.vstack([counts, rng.multinomial(sum(counts), chances, _BOOTSTRAPS)])
        points[:, first, second] = samples @ [1, 0.5, 0]
        points[:, second, first] = samples @ [0, 0.5, 1]
    # The added half games pull every resample towards even. So the resamples give only the spread,
    # about their own middle, which is then laid around the rating.
    elo = _bradley_terry(points)
    low, middle, high = np.percentile(elo[1:], [2.5, 50, 97.5], axis=0)
    bounds = zip(elo[0], elo[0] + (low - middle), elo[0] + (high - middle), strict=True)
    return [Rating(*map(float, row)) for row in bounds]


def rating_among(elos: np.ndarray, scores: np.ndarray, games: int) -> Rating:
    """The rating at which a player would be expected to score as it did, against players whose
    ratings are fixed. Its interval is that of the total score."""
    scores = (scores * games + 0.5) / (games + 1)  # as above, a drawn game keeps it finite
    grid = np.arange(elos.min() - 3000, elos.max() + 3000)
    expected = (1 / (1 + 10 ** ((elos - grid[:, None]) / 400))).sum(1)
    total, error = scores.sum(), math.sqrt((scores * (1 - scores)).sum() / games)
    odds = total / (len(elos) - total)
    spread = Z * error * len(elos) / (total * (len(elos) - total))  # in the logarithm of the odds
    bounds = len(elos) / (1 + np.exp([0, spread, -spread]) / odds)
    return Rating(*np.interp(bounds, expected, grid).tolist())
