import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from gobblers.agents import Checkpoint, NetPlayer
from gobblers.training import PRESETS, LearnerSettings, read_curves, snapshots, train
from gobblers.training.config import command_for
from gobblers.training.evaluation import exam, habits, match

SMOKE = PRESETS["smoke"]


def test_a_run_leaves_curves_and_snapshots_that_are_dense_early(smoke_run):
    curves = read_curves(smoke_run)
    wanted = "loss/policy loss/value loss/policy_entropy games/length games/starter_wins"
    assert {
        *wanted.split(),
        "throughput/simulations",
        "score/lookahead:2",
        "score/tier:6",
    } <= curves.keys()
    assert [int(path.stem) for path in snapshots(smoke_run)] == [1, 2, 3, 4, 5, 6, 8, 10, 12]


def test_a_short_run_learns(tmp_path, solver):
    net = Checkpoint.load(
        train(tmp_path / "run", dataclasses.replace(PRESETS["default"], iterations=60))
    )
    result = exam(NetPlayer(net, 32), 2000)
    assert result.mistakes.high < result.untrained.low / 2
    assert habits(NetPlayer(net, 0), 500)["takes_wins"].rate > 0.9
    assert match(NetPlayer(net, 32), "lookahead:2", 100).score > 0.85


@pytest.mark.extended
def test_the_exam_adds_a_curve_and_leaves_the_weights_unchanged(smoke_run, solver, tmp_path):
    examined = train(tmp_path / "run", dataclasses.replace(SMOKE, exam=True))
    plain = Checkpoint.load(smoke_run / "latest.safetensors")
    np.testing.assert_equal(Checkpoint.load(examined).weights, plain.weights)
    assert 0 < read_curves(tmp_path / "run")["exam/mistakes"][1][-1] < 0.5


@pytest.mark.extended
def test_training_builds_no_table_and_seeds_differ(smoke_run, home, tmp_path):
    other = Checkpoint.load(train(tmp_path / "run", dataclasses.replace(SMOKE, seed=1)))
    first = Checkpoint.load(smoke_run / "latest.safetensors")
    assert (other.weights["head.weight"] != first.weights["head.weight"]).any()
    assert not home.exists()


@pytest.mark.extended
def test_minutes_replace_a_presets_iterations(cli, tmp_path):
    assert cli("train", "--out", tmp_path / "run", "--preset", "Smoke", "--minutes", 0.01).code == 0
    history = Checkpoint.load(tmp_path / "run/latest.safetensors").training
    assert history["seconds"] >= 0.6
    assert history["settings"]["iterations"] is None


@pytest.mark.parametrize("budget", [{"iterations": 2}, {"minutes": 0.001}])
def test_the_recorded_command_gives_the_same_settings(budget, cli, tmp_path):
    learner = LearnerSettings(steps=1, batch=8, replay=50, augment=False, optimiser="adamw")
    settings = dataclasses.replace(SMOKE, seed=7, learner=learner, average_symmetries=True)
    settings = settings.override(budget)
    command = command_for(settings).replace("DIR", str(tmp_path / "run")).split()[1:]
    assert cli(*command).code == 0
    stored = Checkpoint.load(tmp_path / "run/latest.safetensors").training["settings"]
    assert stored == dataclasses.asdict(settings)


@pytest.mark.extended
def test_torchs_threads_are_set_in_one_place_and_put_back(tmp_path):
    program = f"""
import pytest
import torch
torch.set_num_threads(3)
from gobblers.training import PRESETS, train
train({str(tmp_path / "run")!r}, PRESETS["smoke"])
assert torch.get_num_threads() == 3
from numba.np.ufunc import parallel
assert not parallel._is_initialized
"""
    subprocess.run([sys.executable, "-c", program], check=True)
