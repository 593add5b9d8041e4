"""A typed name that is ours and also a run or a ladder in the current folder."""

import json
import shutil

import pytest
from helpers import START

from gobblers.agents import Ladder, NetPlayer, Tier


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate champion",
        "move --player champion",
        "play --player champion",
        "tiers champion",
        "tiers --for champion",
        "export champion --onnx net.onnx",
        "train --out new --init champion",
    ],
)
def test_a_name_that_is_also_a_run_is_refused(command, smoke_run, refused):
    shutil.copytree(smoke_run, "champion")
    assert "builtin:champion for ours, or ./champion for yours" in refused(*command.split())


def test_each_meaning_of_a_players_name_has_a_spelling(smoke_run, cli, refused):
    shutil.copytree(smoke_run, "champion")
    done = cli(
        "evaluate", "./champion", "builtin:champion", "--only", "arena", "--games", 2, "--json"
    )
    players = json.loads(done.out)["players"]
    assert players["champion"]["simulations"] == 1536 != players["./champion"]["simulations"]
    assert "no built-in player" in refused("move", "--player", "builtin:mine")


def test_a_folder_that_is_no_run_hides_no_name(cli, tmp_path):
    (tmp_path / "random").mkdir()
    assert cli("move", "--player", "random", stdin=START).code == 0


@pytest.mark.parametrize("name", ["default", "gentle", "standard", "normal", "suave"])
def test_a_name_that_is_also_a_ladder_is_refused_and_has_two_spellings(
    name, untrained, cli, refused
):
    Ladder((Tier(0, None, NetPlayer(untrained, 0)),)).save(name)
    for command in ("play", "tiers"):
        assert f"builtin:{name} for ours, or ./{name}" in refused(command, "--ladder", name)
    assert "Custom" in cli("play", "--ladder", f"./{name}").out
    assert "Custom" not in cli("play", "--ladder", f"builtin:{name}").out
