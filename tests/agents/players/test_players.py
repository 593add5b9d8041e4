import numpy as np
import pytest
from helpers import START, VECTORS, random_states, states

from gobblers.agents import NetPlayer, Style, load_player
from gobblers.agents.baselines import minimax_moves
from gobblers.env import format_move, parse_move
from gobblers.env.rules import PREFERENCE


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])
def test_lookahead_picks_among_exactly_the_moves_that_look_best(depth):
    player, rng = load_player(f"lookahead:{depth}"), np.random.default_rng(0)
    marked = minimax_moves(states(*(vector["position"] for vector in VECTORS)), depth)
    for vector, row in zip(VECTORS, marked, strict=True):
        seen = {m: PREFERENCE[v if abs(v) <= depth else 0] for m, v in vector["moves"].items()}
        best = {move for move, rank in seen.items() if rank == max(seen.values())}
        assert set(map(format_move, np.flatnonzero(row))) == best, vector["position"]
    assert len(set(player.choose(states(START).repeat(20), rng))) > 5


def test_random_is_uniform_over_the_legal_moves():
    actions = load_player("random").choose(states(START).repeat(27_000), np.random.default_rng(0))
    counts = np.bincount(actions, minlength=108)
    assert not counts[:81].any()
    assert 880 < counts[81:].min() <= counts.max() < 1120


def test_temperature_samples_the_policy_and_style_shifts_it(untrained):
    batch, rng = states(START).repeat(4000), np.random.default_rng(0)
    assert len(set(NetPlayer(untrained, 0).choose(batch, rng))) == 1
    found = NetPlayer(untrained, 0, 1.0).think(batch, rng)
    assert np.bincount(found.actions, minlength=108) / 4000 == pytest.approx(
        found.policies[0], abs=0.015
    )
    shy = NetPlayer(untrained, 0, 1.0, Style(avoid_centre=20)).choose(batch, rng)
    assert (found.actions % 9 == 4).any()
    assert not (shy % 9 == 4).any()


def test_sharing_a_batch_among_threads_changes_no_move(untrained, monkeypatch):
    monkeypatch.setattr("gobblers.agents.players.cores", lambda: 3)
    player, batch = NetPlayer(untrained, 32, 1.0), random_states(1000)
    shared = player.choose(batch, np.random.default_rng(0))
    assert (shared == player.think(batch, np.random.default_rng(0)).actions).all()


def test_style_never_overrules_a_proof(untrained):
    player, rng = NetPlayer(untrained, 4, 1.0, Style(save_large=100)), np.random.default_rng(0)
    quiet = states(".,.,./.,.,L/S,.,m dark 6").repeat(50)
    assert not (player.choose(quiet, rng) >= parse_move("L@a1")).any()
    only_the_last_large_wins = states(".,.,./.,.,./S,L,m dark 8")
    assert player.choose(only_the_last_large_wins, rng)[0] == parse_move("L@c1")


def test_perfect_opens_no_table_until_it_moves(home, refused):
    load_player("perfect")
    assert "no net" in refused("export", "Perfect", "--onnx", home.with_name("net.onnx"))
    assert not home.exists()
