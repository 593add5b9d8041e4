import numpy as np
import pytest
from helpers import START, VECTORS, after, states, uniform

from gobblers.env import format_move, legal_masks, parse_move, parse_position, play_moves
from gobblers.env._game.batch import outcomes, two_ply_values
from gobblers.env._game.rules import DRAWN, LOST, UNDECIDED, WON
from gobblers.env._game.values import OPEN
from gobblers.training import SelfPlaySettings
from gobblers.training._selfplay.games import (
    game_statistics,
    in_iteration,
    self_play,
    value_targets,
)


@pytest.mark.parametrize(
    ("ending", "last"), [(LOST, 1), (WON, -1), (DRAWN, 0)], ids=["a line", "uncovering", "a draw"]
)
def test_returns_go_to_the_right_side(ending, last):
    results = np.array([[UNDECIDED], [UNDECIDED], [ending], [UNDECIDED]])
    predictions, trusted = np.full((4, 1), 0.5, np.float32), np.ones((4, 1), bool)
    targets = value_targets(predictions, trusted, results, td_lambda=1)[:, 0]
    assert targets == pytest.approx([last * 0.96**2, -last * 0.96, last, 0.5])
    assert (value_targets(predictions, trusted, results, td_lambda=0) == predictions).all()
    trusted[1] = False  # a random move: what follows says nothing about the position
    assert value_targets(predictions, trusted, results, td_lambda=1)[:2, 0] == pytest.approx(
        [-0.48, 0.5]
    )


def test_self_play_has_exact_targets_where_the_rules_decide():
    chosen = [next(v for v in VECTORS if v["value"] == value) for value in (1, -1, -2, 3)]
    games = states(*(v["position"] for v in chosen), START.replace("0", "59"))
    settings = SelfPlaySettings(plies=1, simulations=256, keep=1)
    samples = self_play(uniform, games, settings, np.random.default_rng(0)).samples
    assert samples.values == pytest.approx([1, -1, -0.96, 0.96**2, 0])
    assert ((samples.policies >= 0) == legal_masks(games)).all()
    winning = np.flatnonzero(samples.policies[0] > 0)
    assert set(outcomes(play_moves(games[:1].repeat(len(winning)), winning))) == {LOST}


def test_results_are_counted_by_seat():
    endings = [
        after(START, "S@a1 S@a3 S@b1 S@b3 M@c1"),
        after(START, "S@a1 S@a3 L@a3 S@b3 S@b1 M@c3 a3-a2"),  # the starter uncovers a line
        after(START, "S@a1 S@a3 S@b1 S@b3 M@a2 M@c3"),
        after(START.replace("0", "59"), "S@a1"),
    ]
    measured = game_statistics(np.array(endings))
    assert list(measured.values()) == [(5 + 7 + 6 + 60) / 4, 0.25, 0.5, 0.25]


THREATENED = "s,s,./.,.,./L,.,. dark 3"  # light threatens c3


def moves_played(position, count=4000, **settings):
    """The share of each move when many games go one ply on from a position."""

    def likes_a_large_on_c3(batch):
        logits, values = uniform(batch)
        logits[:, parse_move("L@c3")] = 50
        return logits, values

    quiet = {"plies": 1, "simulations": 1, "random_moves": 0, "blunders": 0}
    settings, start = SelfPlaySettings(**quiet | settings), states(position)
    games = self_play(
        likes_a_large_on_c3, start.repeat(count), settings, np.random.default_rng(0)
    ).games
    legal = np.flatnonzero(legal_masks(start))
    return {format_move(a): (games == play_moves(start, a)).mean() for a in legal}


def test_exploration_draws_safe_moves_and_blunders_draw_any():
    safe = {format_move(a) for a in np.flatnonzero(two_ply_values(states(THREATENED)) == OPEN)}
    assert moves_played(THREATENED)["L@c3"] == 1
    shares = moves_played(THREATENED, random_moves=0.5, blunders=0.25)
    assert 1 < len(safe) < len(shares) / 2
    for move, share in shares.items():
        wanted = 0.25 * (move == "L@c3") + 0.5 * (move in safe) / len(safe) + 0.25 / len(shares)
        assert share == pytest.approx(wanted, abs=4 * (wanted / 4000) ** 0.5), move


def test_blunders_fall_from_all_moves_to_their_share():
    settings = SelfPlaySettings(blunders=0.1, blunder_iterations=4)
    assert [in_iteration(settings, n).blunders for n in range(6)] == [1, 0.75, 0.5, 0.25, 0.1, 0.1]


def test_a_share_of_new_games_restart_where_the_search_was_surprised():
    known, surprising = states("S,S,./.,.,./s,.,. dark 4", "S,S,./.,.,./.,s,. dark 4")

    def knows_one(batch):
        logits, _ = uniform(batch)
        logits[:, 8::9] = 30  # c3 wins
        return logits, np.where(batch == known, 1, -1)

    settings = SelfPlaySettings(plies=1, random_moves=0, blunders=0, restarts=0.25)
    games = np.repeat([known, surprising], 2000)
    games = self_play(knows_one, games, settings, np.random.default_rng(0)).games
    assert (games == surprising).mean() == pytest.approx(0.25, abs=0.03)
    assert set(games) == {surprising, parse_position(START)}
