"""Matches and round robins."""

import pytest

from gobblers.agents import NetPlayer
from gobblers.training.evaluation import match, round_robin


def test_a_match_swaps_seats_and_counts_its_distinct_games(untrained):
    player = NetPlayer(untrained, 0)
    varied = match(player, player, 400)
    repeated = match(player, player, 400, opening_plies=0)
    assert (varied.distinct_games, repeated.distinct_games) == (400, 2)
    assert varied.score == repeated.score == 0.5
    strong = match("lookahead:2", "random", 200)
    assert strong.wins > 180
    assert strong.wins + strong.draws + strong.losses == 200


def test_a_round_robin_orders_players():
    arena = round_robin({name: name for name in ("random", "lookahead:1", "lookahead:3")}, 200)
    first, second, third = arena.ratings.values()
    assert 0 == first.elo < second.low < second.elo < second.high < third.low
    assert (
        arena.matches["random"]["lookahead:1"].wins == arena.matches["lookahead:1"]["random"].losses
    )


@pytest.mark.parametrize("games", [10, 60])
def test_players_that_the_anchor_takes_no_point_from_have_no_upper_bound(games):
    players = {name: name for name in ("random", "lookahead:4", "lookahead:5")}
    found = round_robin(players, games, opening_plies=0)
    assert [result.score for result in found.matches["random"].values()] == [0, 0]
    assert 0 < found.matches["lookahead:4"]["lookahead:5"].score < 1
    for name in ("lookahead:4", "lookahead:5"):
        assert (found.ratings[name].high, str(found.ratings[name])[:8]) == (None, "at least")
