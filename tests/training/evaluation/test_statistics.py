"""Rates, means and ratings against known values."""

import dataclasses

import numpy as np
import pytest

from gobblers.training.evaluation.statistics import mean_of, rate_of, ratings


def test_wilsons_interval_against_known_values():
    rate = rate_of(np.arange(100) < 10)
    assert (rate.low, rate.high) == pytest.approx((0.0552, 0.1744), abs=1e-4)


@pytest.mark.parametrize(
    ("count", "total", "shown"),
    [
        (0, 100, "0.00% "),
        (1, 3, "33.33% "),
        (1, 500, "0.20% "),
        (15, 200_000, "0.0075% (0.0045% "),
        (199_997, 200_000, "99.9985% "),
        (100, 100, "100.00% "),
    ],
)
def test_a_rate_near_none_or_all_keeps_two_digits(count, total, shown):
    assert str(rate_of(np.arange(total) < count)).startswith(shown)


def test_intervals_over_seeds_against_known_values():
    assert dataclasses.astuple(mean_of([9, 10, 11], 100))[:3] == pytest.approx(
        (10, 7.516, 12.484), abs=1e-3
    )
    for count, quantile in [(6, 2.571), (11, 2.228), (31, 2.042)]:
        values = 100 + np.arange(count)
        assert mean_of(values, 1000).high - values.mean() == pytest.approx(
            quantile * values.std(ddof=1) / count**0.5, rel=1e-3
        )
    assert mean_of([3]).low is None


@pytest.mark.parametrize("games", [2, 20, 200])
def test_a_rating_lies_within_its_own_interval(games):
    points = games * np.tri(7, k=-1)  # each beats all those before it
    assert [rating.high for rating in ratings(points)] == [None] * 6
    points[0, 5] = 0.5  # which bounds all up to that one
    *middle, top = ratings(points)
    for rating in middle:
        assert rating.low <= rating.elo <= rating.high
        assert rating.high - rating.low > 50
    assert (top.low < top.elo, top.high) == (True, None)
