"""Once the net's features are changed the shipped nets no longer load, but one's own must work."""

import sys

import pytest
from helpers import START

from gobblers.agents import Ladder, NetPlayer, Tier, load_player
from gobblers.env import GobblersError


@pytest.fixture
def renamed_features(monkeypatch):
    """As if `FEATURE_SET` had been edited: every module that imported it sees another name."""
    for name, module in list(sys.modules.items()):
        if name.startswith("gobblers.") and "FEATURE_SET" in vars(module):
            monkeypatch.setattr(module, "FEATURE_SET", "my-features")
    with pytest.raises(GobblersError, match="features"):
        load_player("tier:1")


@pytest.fixture
def own_files(renamed_features, untrained, tmp_path, monkeypatch):
    """A run and a ladder with the new features, in the working folder."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run").mkdir()
    untrained.save("run/latest.safetensors")
    Ladder((Tier(0, None, NetPlayer(untrained, 0, attention=1)),)).save("mine")


def test_play_against_an_own_net_loads_no_shipped_one(own_files, cli):
    done = cli("play", "--player", "run", "--simulations", 2, stdin="L@b2\nquit\n")
    assert done.code == 0, done.err
    assert "Moves left: 58" in done.out


@pytest.mark.parametrize(
    "command",
    [
        "move --player run",
        "analyse --player run --simulations 2 --picture tree.svg",
        "evaluate run --simulations 0 --only exam certificate arena --positions 10 --games 2",
        "evaluate run --simulations 0 --only rating --ladder mine --games 2",
        "tiers run --chances 50 --games 2 --positions 10",
        "export --web site --ladder mine",
    ],
)
def test_a_command_on_own_nets_loads_no_shipped_one(command, own_files, solver, cli):
    done = cli(*command.split(), stdin=START)
    assert done.code == 0, done.err
