"""Where a player stands: on the fixed scale, and in the arena beside perfect play."""

import dataclasses
import json

import numpy as np
import pytest

from gobblers.agents import Ladder, load_player
from gobblers.training.evaluation import ladder_rating, round_robin
from gobblers.training.evaluation.rating_scale import SCALE, rate
from gobblers.training.evaluation.statistics import ratings


def against(elos, scores, games):
    """The rating of a player with these scores against players whose ratings are fixed."""
    points = np.zeros((len(elos) + 1, len(elos) + 1))
    points[-1, :-1] = games * np.array(scores)
    points[:-1, -1] = games * (1 - np.array(scores))
    return ratings(points, elos)[0]


def test_ratings_against_known_values():
    assert against([0], [0.75], 10**6).elo == pytest.approx(190.8, abs=0.1)
    assert against([0, 400], [0.9, 0.1], 99).elo == pytest.approx(200)
    chain = np.array([[0, 1, 0], [3, 0, 1], [0, 3, 0]]) * 1e6
    assert [rating.elo for rating in ratings(chain)] == pytest.approx([190.8, 381.7], abs=0.1)


def test_intervals_cover_a_known_truth_19_times_in_20():
    rng = np.random.default_rng(0)
    elos = np.array([0.0, 300, 700, 400])
    found = []
    for _ in range(400):
        won = np.triu(rng.binomial(100, 1 / (1 + 10 ** ((elos - elos[:, None]) / 400))), 1)
        points = won + np.tril(100 - won.T, -1)
        found.append([ratings(points, fixed)[-1] for fixed in (elos[:1], elos[:3])])
    for alike in zip(*found, strict=True):
        assert 0.92 < np.mean([rating.low < 400 < rating.high for rating in alike]) < 0.98


@pytest.mark.parametrize(
    ("spec", "games"),
    [("casual", 100), pytest.param("lookahead:2", 1000, marks=pytest.mark.extended)],
)
def test_a_rating_stands_still_over_20_seeds(spec, games):
    found = [rate(load_player(spec), games, seed) for seed in range(20)]
    elos = [each.elo for each in found]
    half_width = np.mean([r.high - r.elo for r in found])
    assert sum(each.low < np.mean(elos) < each.high for each in found) >= 17
    assert 1.2 < half_width / np.std(elos, ddof=1) < 3.2
    assert np.mean(elos) == pytest.approx(SCALE[spec], abs=0.7 * half_width)


def test_copies_of_one_game_do_not_narrow_an_interval():
    players = {n: load_player(f"tier:{n}").with_manner(attention=None) for n in "15"}
    few, many = (round_robin(players, games, 0, 0) for games in (2, 200))
    assert many.matches["5"]["1"].distinct_games == 2
    assert few.ratings == many.ratings


def test_a_perfect_score_gets_a_bound():
    sweep, swept = (against([0, 400], [score] * 2, 100) for score in (1, 0))
    assert (sweep.high, swept.low) == (None, None)
    assert (str(sweep), str(swept)) == (f"at least {sweep.low:.0f}", f"at most {swept.high:.0f}")
    assert 400 < sweep.low < against([0, 400], [1, 1], 1000).low
    assert 1 / (1 + 10 ** ((400 - sweep.low) / 400)) < 0.975 ** (1 / 100)  # as Clopper and Pearson
    assert swept.high < 0


def test_a_tier_is_rated_as_itself_without_the_solver(cli, home):
    done = cli("evaluate", "tier:2", "--only", "rating", "--games", 200, "--seed", 5, "--json")
    found = json.loads(done.out)["players"]["tier:2"]["rating"]
    assert found["nearest_tier"] == 2
    assert found["rating"]["low"] < Ladder.load().tiers[1].rating < found["rating"]["high"]
    assert 0 < ladder_rating("random", games=200).mean_streak < 0.3 < found["mean_streak"] < 2
    assert not home.exists()


def test_the_nearest_tier_is_by_the_stored_ratings_and_else_by_measured_ones():
    def nearest(*elos):
        tiers = zip(Ladder.load().tiers, elos, strict=True)
        ladder = Ladder(tuple(dataclasses.replace(tier, rating=elo) for tier, elo in tiers))
        return ladder_rating("lookahead:2", ladder, 100).nearest_tier

    assert (nearest(0, 0, 0, 0, 800, 0), nearest(0, 0, None, 0, 0, 0)) == (5, 3)


def test_the_arena_shows_what_perfect_play_scores_from_the_same_openings(solver, cli):
    players = {"random": "random", "perfect": "perfect", "net": "tier:6"}
    for plies in (0, 2):
        found = round_robin(players, 20, 0, plies, beside_perfect=True).matches
        assert found["net"]["perfect"].perfect_score == 0.5
        assert found["perfect"]["random"].perfect_score == found["perfect"]["random"].score
    command = "evaluate", "casual", "--only", "arena", "--games", 4
    usual = cli(*command).out
    assert "first 2 plies" in usual
    assert "Perfect play's score" in usual
    assert "from the empty board" in cli(*command, "--openings", 0).out
