"""The released interface still stands. Additions pass; a removal or a rename fails.

Each JSON file describes the release that it is named after. Add one at a release, and change none.
"""

import json
from pathlib import Path

import pytest
from released import interface

from gobblers._play.game.setup import Setup
from gobblers._play.game.stored import BestStreak
from gobblers._play.page.routes import create_app
from gobblers.env._game.streak import OneOpponent
from gobblers.training import PRESETS

RELEASES = [json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")]


def broken_calls(released, now):
    """The parameters for which a call that worked would now fail or mean something else."""

    def by_position(listed):
        return [name.rstrip("=") for name in listed if name[0] != "*"]

    def by_name(listed):
        return {name.strip("*="): name.endswith("=") or name[:2] == "**" for name in listed}

    was, optional = by_name(released), by_name(now)
    places = dict(enumerate(by_position(now)))
    moved = {name for at, name in enumerate(by_position(released)) if places.get(at) != name}
    demanded = {name for name in optional if not optional[name] and was.get(name, True)}
    return moved | demanded | (was.keys() - optional.keys())


def missing(released, now):
    return {
        (group, item)
        for group, items in released.items()
        for item in [group, *items]
        if group not in now or item not in [group, *now[group]]
    }


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("a b= *c=", ""),
        ("a= b= d= c= *e=", ""),
        ("a *c=", "b"),
        ("a z= *c=", "b"),
        ("a d= b= *c=", "b"),
        ("a b *c=", "b"),
        ("a *b= *c=", "b"),
        ("a b= *c= *d", "d"),
    ],
)
def test_the_pin_tells_an_addition_from_a_break(now, broken):
    assert broken_calls(["a", "b=", "*c="], now.split()) == set(broken.split())
    assert missing({"x": ["a"], "y": []}, {"x": ["b"], "z": []}) == {("x", "a"), ("y", "y")}


def lost(part, now):
    assert len(RELEASES) >= 2
    return set().union(*(missing(release[part], now) for release in RELEASES))


def test_public_names_keep_their_parameters():
    now = interface.names()
    for release in RELEASES:
        assert release["names"].keys() - now.keys() == set()
        for name, parameters in release["names"].items():
            if parameters is not None:
                assert broken_calls(parameters, now[name]) == set(), name


def test_commands_keep_their_flags(cli, capsys):
    now = {}
    for command in {command for release in RELEASES for command in release["flags"]}:
        with pytest.raises(SystemExit, match="0"):
            cli(command, "--help")
        now[command] = interface.flags(capsys.readouterr().out)
    assert lost("flags", now) == set()


def test_commands_keep_their_json_keys(cli, solver, monkeypatch, tmp_path):
    """Only the keys count here, so `doctor` times the smallest preset, and briefly."""
    monkeypatch.setattr("gobblers.training._experiments.speed._SECONDS", 0.01)
    small = PRESETS | {"default": PRESETS["smoke"]}
    monkeypatch.setattr("gobblers.training._experiments.doctor.PRESETS", small)
    assert lost("json", interface.json_keys(cli, tmp_path)) == set()


def test_the_page_keeps_its_routes(solver):
    def make_app(opponent):
        return create_app(Setup(OneOpponent(opponent), BestStreak(), True), None, "127.0.0.1")

    assert lost("routes", interface.routes(make_app)) == set()


def test_environments_keep_their_info():
    assert lost("info", interface.info_keys()) == set()
