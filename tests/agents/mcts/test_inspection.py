"""Seeing what a search did, in Python, in a notebook and in a file."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import START, TRAINED, VECTORS, after, states, uniform

from gobblers.agents import SearchPlayer, load_player
from gobblers.env import Position, format_move, format_position, parse_move, parse_position
from gobblers.training.evaluation import match, round_robin

RNG = np.random.default_rng(0)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_tree_is_the_search_that_think_reports():
    player, state = load_player(TRAINED, 64), parse_position(".,.,./.,sL,./.,.,. light 2")
    root, found = player.tree(state), player.think(state, np.random.default_rng(0))
    assert (root.position, root.visits, root.value) == (state, 64, found.values[0])
    assert sum(child.prior for child in root.children) == pytest.approx(1)
    for child in root.children:
        action = parse_move(child.move)
        assert child.visits == found.visits[0, action]
        assert child.value == (found.move_values[0, action] if child.visits else None)
    assert sum(node.visits > 0 for node in root.walk()) == 65
    for node in root.walk():
        for child in node.children:
            assert child.position == after(format_position(node.position), child.move)


def test_under_shorten_the_tree_has_the_figures_of_all_the_searches():
    player, shortened = load_player("champion", 400), 0
    for state in states(*(v["position"] for v in VECTORS if v["value"] in {5, 7})):
        root, found = player.tree(state), player.think(state, RNG)
        assert (root.visits, root.value) == (found.simulations[0], found.values[0])
        for child in root.children:
            at = 0, parse_move(child.move)
            assert child.visits == found.visits[at]
            assert child.value in {None, found.move_values[at]}
            if child.proof and child.proof > 0:
                assert child.value == pytest.approx(0.96 ** (child.proof - 1))
        shortened += root.visits > sum(node.visits > 0 for node in root.walk())
    assert shortened


def test_a_proof_runs_down_the_tree():
    root = SearchPlayer(uniform, 500).tree(parse_position("M,s,./Sl,Sl,M/.,mL,sm dark 17"))
    assert root.proof == 3
    (winning,) = (child for child in root.children if child.proof == 3)
    assert winning.value == root.value == pytest.approx(0.96**2)


def test_without_a_search_the_tree_is_the_nets_policy():
    root = load_player("champion", 0).tree(0)
    assert len(root.children) == 27
    assert root.children[0].move == format_move(load_player("champion", 0).choose(0, RNG))
    assert "No simulation" in texts(root._repr_svg_())[7]


def test_a_position_is_its_integer_and_shows_as_a_board():
    position = parse_position(".,.,./.,sL,./.,.,. light 2")
    assert (f"{position}", json.dumps(position)) == (str(int(position)),) * 2
    assert pickle.loads(pickle.dumps(position)) == position == Position(np.array([position]))
    assert {*"abc123", "Light to move, 58 plies left"} == {*texts(position._repr_svg_())}
    assert position._repr_svg_().count("<circle") == 12


def test_results_show_as_tables_in_which_names_stay_text():
    shown = round_robin({"<b>": "random", "other": "random"}, 2)._repr_html_()
    assert "<td>&lt;b&gt;</td>" in shown
    assert "<td>1.000</td>" in match("champion", "random", 2, 0, 0)._repr_html_()
    found = load_player("champion", 8).think(0, RNG)
    assert f"<td>{format_move(found.actions)}</td>" in found._repr_html_()


def test_the_picture_has_the_move_played_with_its_exact_value(solver, cli, tmp_path):
    command = "analyse", START, "--player", TRAINED, "--picture", tmp_path / "p.svg", "--json"
    found = json.loads(cli(*command).out)
    move, shown = found["player"]["move"], texts((tmp_path / "p.svg").read_text())
    assert f"exact {found['moves'][move]:+}, played" in shown
    assert f"{move}: search {found['player']['move_values'][move]:+.2f}" in shown
    assert (tmp_path / "p.svg").read_text().count("<polygon") == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((START, START, "--picture", "p.svg"), "one position, not 2"),
        ((START, "--picture", "p.png"), "ends in .svg"),
        ((START, "--picture", "p.svg", "--player", "random"), "a player with a net"),
    ],
)
def test_a_picture_that_cannot_be_drawn_is_refused(
    arguments, message, refused, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    assert message in refused("analyse", *arguments)
