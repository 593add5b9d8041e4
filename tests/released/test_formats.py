"""Files as released versions wrote them. They must keep opening, so never regenerate them."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, states

from gobblers._play.best_streak import BestStreak
from gobblers.agents import Checkpoint, Ladder, NetPlayer, Style
from gobblers.training import train
from gobblers.training._runs.folder import RunFolder


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")


def test_a_version_1_checkpoint_gives_the_same_answers(stored):
    player = NetPlayer(Checkpoint.load(stored / "run/latest.safetensors"), 0)
    answer = json.loads((stored / "answer.json").read_text())
    found = player.think(states(answer["position"]), None)
    assert found.values[0] == pytest.approx(answer["value"], abs=1e-4)
    np.testing.assert_allclose(found.policies[0], answer["policy"], atol=1e-4)


def test_a_version_1_run_resumes(stored):
    settings = dataclasses.replace(RunFolder(stored / "run").read_settings(), iterations=4)
    history = Checkpoint.load(train(stored / "run", settings, resume=True)).training
    assert (history["iteration"], history["positions"]) == (4, 4 * 16 * 4)


def test_a_version_1_ladder_loads(stored):
    low, high = Ladder.load(stored / "ladder.toml").tiers
    assert (low.streaks, low.player.temperature, low.player.style) == ("0-2", 0.5, Style(3.0, 1.0))
    assert (high.streaks, high.player.simulations) == ("3+", 8)


def test_a_version_1_best_streak_loads(stored, monkeypatch):
    monkeypatch.setenv("GOBBLERS_HOME", str(stored))
    assert BestStreak().value == 4
