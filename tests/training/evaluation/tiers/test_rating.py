"""Where a player stands: on the ladder's scale, and in the arena beside perfect play."""

import json

import numpy as np
import pytest

from gobblers.training.evaluation import ladder_rating, match, round_robin
from gobblers.training.evaluation.statistics import rating_among


def test_a_rating_among_fixed_ones_against_known_values():
    assert rating_among(np.array([100.0]), np.array([0.76]), 10**6).elo == pytest.approx(300, abs=1)
    assert rating_among(np.array([0.0, 400]), np.array([0.9, 0.1]), 99).elo == pytest.approx(200)
    sweep = rating_among(np.array([0.0, 400]), np.ones(2), 100)
    assert 400 < sweep.low < sweep.elo < sweep.high < 3400


def test_its_interval_covers_the_truth_about_19_times_in_20():
    rng, elos = np.random.default_rng(0), np.array([0.0, 300, 700])
    scores = rng.binomial(100, 1 / (1 + 10 ** ((elos - 400) / 400)), (400, 3)) / 100
    found = [rating_among(elos, each, 100) for each in scores]
    assert 0.92 < np.mean([each.low < 400 < each.high for each in found]) < 0.98


@pytest.mark.extended
def test_a_tier_is_rated_as_itself_without_the_solver(cli, home):
    done = cli("evaluate", "tier:2", "--only", "rating", "--games", 200, "--json")
    found = json.loads(done.out)["players"]["tier:2"]["rating"]
    assert found["nearest_tier"] == 2
    assert found["rating"]["low"] - 20 < found["scale"]["tier:2"] < found["rating"]["high"] + 20
    assert found["matches"]["tier:3"]["score"] == match("tier:2", "tier:3", 200, 0, 0).score
    assert 0 < ladder_rating("random", games=200).mean_streak < 0.2 < found["mean_streak"] < 2
    assert not home.exists()


def test_the_arena_shows_what_perfect_play_scores_from_the_same_openings(solver, cli):
    players = {"random": "random", "perfect": "perfect", "champion": "champion"}
    for plies in (0, 2):
        found = round_robin(players, 20, 0, plies, beside_perfect=True).matches
        assert found["champion"]["perfect"].perfect_score == 0.5
        assert found["perfect"]["random"].perfect_score == found["perfect"]["random"].score
    command = "evaluate", "casual", "--only", "arena", "--games", 4
    assert "first 2 plies" in (usual := cli(*command).out)
    assert "Perfect play's score" in usual
    assert "from the empty board" in cli(*command, "--openings", 0).out
