"""The baselines, and the ways in which a net's player slips: temperature, style and attention."""

import pickle

import numpy as np
import pytest
from helpers import START, VECTORS, identity_of, random_states, states, uniform

from gobblers.agents import NetPlayer, SearchPlayer, Style, load_player
from gobblers.agents.baselines import minimax_moves
from gobblers.env import GobblersError, format_move, legal_masks, parse_move, play_moves
from gobblers.env.batch import two_ply_values
from gobblers.env.rules import CELLS, CENTRE, PREFERENCE, other_side, wins_at_once


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])
def test_lookahead_picks_among_exactly_the_moves_that_look_best(depth):
    marked = minimax_moves(states(*(vector["position"] for vector in VECTORS)), depth)
    for vector, row in zip(VECTORS, marked, strict=True):
        ranks = {
            move: PREFERENCE[value if abs(value) <= depth else 0]  # a later result is out of sight
            for move, value in vector["moves"].items()
        }
        best = {move for move, rank in ranks.items() if rank == max(ranks.values())}
        assert set(map(format_move, np.flatnonzero(row))) == best, vector["position"]
    player = load_player(f"lookahead:{depth}")
    first_moves = player.choose(states(START).repeat(20), np.random.default_rng(0))
    assert len(set(first_moves)) > 5


def test_random_is_uniform_over_the_legal_moves():
    actions = load_player("random").choose(states(START).repeat(27_000), np.random.default_rng(0))
    counts = np.bincount(actions, minlength=108)
    from_the_tray = parse_move("S@a1")  # and all the actions above it
    assert not counts[:from_the_tray].any()
    assert 880 < counts[from_the_tray:].min() <= counts.max() < 1120


def test_temperature_samples_the_policy_and_style_shifts_it(untrained):
    batch = states(START).repeat(4000)
    rng = np.random.default_rng(0)
    assert len(set(NetPlayer(untrained, 0).choose(batch, rng))) == 1
    found = NetPlayer(untrained, 0, temperature=1.0).think(batch, rng)
    frequencies = np.bincount(found.actions, minlength=108) / 4000
    assert frequencies == pytest.approx(found.policies[0], abs=0.015)
    shy = NetPlayer(untrained, 0, temperature=1.0, style=Style(avoid_centre=20))
    assert (found.actions % CELLS == CENTRE).any()
    assert not (shy.choose(batch, rng) % CELLS == CENTRE).any()


def test_sharing_a_batch_among_threads_changes_no_move(untrained, monkeypatch):
    monkeypatch.setattr("gobblers.agents.players.cpu_count", lambda: 3)
    player = NetPlayer(untrained, 32, temperature=1.0)
    batch = random_states(1000)
    shared = player.choose(batch, np.random.default_rng(0))
    assert (shared == player.think(batch, np.random.default_rng(0)).actions).all()


def test_style_never_overrules_a_proof(untrained):
    player = NetPlayer(untrained, 4, temperature=1.0, style=Style(save_large=100))
    rng = np.random.default_rng(0)
    quiet = states(".,.,./.,.,L/S,.,m dark 6").repeat(50)
    assert not (player.choose(quiet, rng) >= parse_move("L@a1")).any()
    only_the_last_large_wins = states(".,.,./.,.,./S,L,m dark 8")
    assert player.choose(only_the_last_large_wins, rng)[0] == parse_move("L@c1")


def test_perfect_opens_no_table_until_it_moves(home, refused):
    load_player("perfect")
    assert "no net" in refused("export", "Perfect", "--onnx", home.with_name("net.onnx"))
    assert not home.exists()


def test_the_casual_player_overlooks_moves_and_forgets_what_is_covered():
    def values_played(spec, position):
        chosen = load_player(spec).choose(states(position).repeat(4000), np.random.default_rng(0))
        return two_ply_values(states(position))[0, chosen]

    covered = "l,l,mL/.,.,./.,.,. dark 7"  # lifting the large piece uncovers a line
    assert not (values_played("lookahead:2", covered) == -1).any()
    assert 0.02 < (values_played("casual", covered) == -1).mean() < 0.5
    one_win = "S,S,./.,.,./.,.,. dark 4"  # a medium or a large piece to c3
    assert (values_played("casual", one_win) == 1).mean() == pytest.approx(1 - 0.2**2, abs=0.015)


def test_a_style_against_threats_spares_the_winning_move():
    net = load_player("tier:3").checkpoint
    rng = np.random.default_rng(0)
    quiet, won = states("L,.,./.,.,./.,s,. dark 2", "L,L,./.,.,./.,s,s dark 4")
    timid = NetPlayer(net, 0, style=Style(avoid_threats=50))
    assert format_move(timid.choose([won], rng)[0]).endswith("@c3")
    after = play_moves(quiet, timid.choose([quiet], rng))
    assert not wins_at_once(other_side(after[0]))
    bold = NetPlayer(net, 0, style=Style(avoid_threats=-50))
    assert wins_at_once(other_side(play_moves(quiet, bold.choose([quiet], rng))[0]))


def shares(player, position, draws=20_000):
    """How often a player chooses each move."""
    moves = player.choose(states(position).repeat(draws), np.random.default_rng(0))
    return np.bincount(moves, minlength=108) / draws


@pytest.mark.parametrize(
    ("position", "move", "salience"),
    [
        ("S,.,./.,.,./.,m,. dark 6", "L@c2", 1),
        ("S,.,./.,.,./.,m,. dark 6", "L@b1", 0.5),
        ("S,.,./.,.,./.,m,. dark 6", "a3-c2", 0.2),
        ("S,.,./.,.,./.,m,. dark 6", "L@a3", 0.05),
        (START, "L@b2", 0.15),
        ("S,.,./.,.,./.,m,. dark 2", "L@c2", 0.3 / 0.8 + 1 / 300),
        ("S,.,./.,.,./.,m,m dark 4", "L@a1", 1.5),
        ("S,S,./.,.,./.,m,m dark 4", "L@c3", 6),
    ],
)
def test_a_favourite_move_is_played_as_often_as_it_is_noticed(position, move, salience):
    def net(batch):
        return np.eye(108)[[parse_move(move)] * len(batch)], np.zeros(len(batch))

    found = shares(SearchPlayer(net, 0, attention=0.8), position)[parse_move(move)]
    assert found == pytest.approx(1 - np.exp(-0.8 * salience), abs=0.01)


def test_with_no_attention_the_first_move_that_comes_to_mind_is_played():
    found = shares(SearchPlayer(uniform, 0, attention=0), START)
    assert (found > 0).sum() >= 24
    assert found.max() == pytest.approx(1 / 24, abs=0.006)
    assert not found[~legal_masks(states(START))[0]].any()


def test_neither_a_search_nor_the_two_ply_look_plays_a_move_that_was_overlooked(untrained):
    position = "S,.,./.,.,./.,l,l dark 6"
    stops = two_ply_values(states(position))[0] > 0  # a medium or a large piece to a1
    player = NetPlayer(untrained, 16, attention=0.3)
    for each in (player, player.with_manner(simulations=0, look_ahead=True)):
        found = shares(each, position, 3000)[stops].sum()
        assert found == pytest.approx(1 - np.exp(-0.3 * 2 * 1.5), abs=0.03)
    found = player.think(states(position).repeat(50), np.random.default_rng(0))
    assert (found.lines[:, 0] == found.actions).all()


def test_attention_stays_with_a_player_and_is_checked(untrained):
    plain = NetPlayer(untrained, 0)
    player = NetPlayer(untrained, 0, attention=0)
    copies = pickle.loads(pickle.dumps(player)), player.untrained(), player.with_simulations(8)
    assert [copy.attention for copy in copies] == [0, 0, 0]
    assert not plain.samples_moves()
    assert player.samples_moves()
    assert identity_of(plain) != identity_of(player) == identity_of(copies[0])
    for bad in (-1, float("nan"), "much", True):
        with pytest.raises(GobblersError, match="attention must be"):
            plain.with_manner(attention=bad)
