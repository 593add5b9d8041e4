import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import START, VECTORS, after, random_states, states, uniform

from gobblers.agents import Checkpoint, NetPlayer
from gobblers.env import images, legal_masks, observe, play_moves
from gobblers.env._batch import outcomes
from gobblers.env._rules import DRAWN, LOST, UNDECIDED, WON
from gobblers.training import (
    PRESETS,
    LearnerSettings,
    SelfPlaySettings,
    read_curves,
    snapshots,
    train,
)
from gobblers.training._learner import learning_rate
from gobblers.training._muon import _orthogonalise
from gobblers.training._replay import Replay
from gobblers.training._selfplay import Samples, game_statistics, self_play, value_targets
from gobblers.training._settings import command_for
from gobblers.training.evaluation import exam, habits, match

CPU = torch.device("cpu")
SMOKE = PRESETS["smoke"]


@pytest.mark.parametrize(
    ("ending", "last"), [(LOST, 1), (WON, -1), (DRAWN, 0)], ids=["a line", "uncovering", "a draw"]
)
def test_returns_go_to_the_right_side(ending, last):
    results = np.array([[UNDECIDED], [UNDECIDED], [ending], [UNDECIDED]])
    guesses, trusted = np.full((4, 1), 0.5, np.float32), np.ones((4, 1), bool)
    targets = value_targets(guesses, trusted, results, later=1)[:, 0]
    assert targets == pytest.approx([last * 0.96**2, -last * 0.96, last, 0.5])
    assert (value_targets(guesses, trusted, results, later=0) == guesses).all()
    trusted[1] = False  # a random move: what follows says nothing about the position
    assert value_targets(guesses, trusted, results, later=1)[:2, 0] == pytest.approx([-0.48, 0.5])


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


def test_augmentation_turns_sources_and_targets_with_the_board():
    state = after(START, "S@a1 M@b1")
    policy = np.where(legal_masks(state), 0, -1).astype(np.float16)
    policy[0, 0 * 9 + 5] = 1  # a1-c2
    replay = Replay(4, CPU)
    replay.add(Samples(np.array([state]), policy, np.ones(1, np.float32)))
    pieces, policies, _ = replay.sample(200, np.random.default_rng(0), augment=True)
    turned = (pieces.numpy() << np.arange(54)).sum(axis=1) | (state >> 54 << 54)
    assert set(turned) == set(images(state)[0])
    assert (observe(turned)[:, :54] == pieces.numpy()).all()
    assert ((policies >= 0).numpy() == legal_masks(turned)).all()
    assert set(play_moves(turned, policies.argmax(1))) == set(images(play_moves(state, 5))[0])


def test_the_replay_keeps_the_newest():
    replay = Replay(5, CPU)
    for first in (0, 3, 6):
        values = np.arange(first, first + 3, dtype=np.float32)
        replay.add(Samples(random_states(3), np.zeros((3, 108), np.float16), values))
    assert set(replay.sample(200, np.random.default_rng(0), False)[2].tolist()) == {4, 5, 6, 7, 8}


def test_muon_steps_are_nearly_orthogonal():
    matrices = torch.randn(2, 64, 16, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        0.2, 2, 16
    )
    singular = torch.linalg.svdvals(_orthogonalise(matrices))
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_the_rate_warms_up_and_falls_with_the_budget():
    rates = [learning_rate(1, step, step / 1000) for step in range(1001)]
    assert rates[0] < 0.1 < 0.9 < max(rates)
    assert (rates[500], rates[1000]) == pytest.approx((0.5, 0.01))


def test_a_run_leaves_curves_and_snapshots_that_are_dense_early(smoke_run):
    curves = read_curves(smoke_run)
    wanted = "loss/policy loss/value loss/policy_entropy games/length games/starter_wins"
    assert {*wanted.split(), "throughput/simulations", "score/lookahead:2"} <= curves.keys()
    assert [int(path.stem) for path in snapshots(smoke_run)] == [1, 2, 3, 4, 5, 6, 8, 10, 12]


def test_a_short_run_learns(tmp_path, solver):
    net = Checkpoint.load(
        train(tmp_path / "run", dataclasses.replace(PRESETS["default"], iterations=12))
    )
    result = exam(NetPlayer(net, 32), 2000)
    assert result.mistakes.high < result.untrained.low / 2
    assert habits(NetPlayer(net, 0), 500)["takes_wins"].rate > 0.9
    assert match(NetPlayer(net, 32), "lookahead:2", 100).score > 0.85


def test_the_exam_adds_a_curve_and_leaves_the_weights_unchanged(smoke_run, solver, tmp_path):
    examined = train(tmp_path / "run", dataclasses.replace(SMOKE, exam=True))
    plain = Checkpoint.load(smoke_run / "latest.safetensors")
    np.testing.assert_equal(Checkpoint.load(examined).weights, plain.weights)
    assert 0 < read_curves(tmp_path / "run")["exam/mistakes"][1][-1] < 0.5


def test_training_builds_no_table_and_seeds_differ(smoke_run, home, tmp_path):
    other = Checkpoint.load(train(tmp_path / "run", dataclasses.replace(SMOKE, seed=1)))
    first = Checkpoint.load(smoke_run / "latest.safetensors")
    assert (other.weights["head.weight"] != first.weights["head.weight"]).any()
    assert not home.exists()


def test_minutes_replace_a_presets_iterations(cli, tmp_path):
    assert cli("train", "--out", tmp_path / "run", "--preset", "Smoke", "--minutes", 0.01).code == 0
    history = Checkpoint.load(tmp_path / "run/latest.safetensors").training
    assert history["seconds"] >= 0.6
    assert history["settings"]["iterations"] is None


def test_the_recorded_command_gives_the_same_settings(cli, tmp_path):
    learner = LearnerSettings(steps=1, batch=8, replay=50, augment=False, optimiser="adamw")
    settings = dataclasses.replace(
        SMOKE, iterations=2, seed=7, learner=learner, average_symmetries=True
    )
    command = command_for(settings).replace("DIR", str(tmp_path / "run")).split()[1:]
    assert cli(*command).code == 0
    stored = Checkpoint.load(tmp_path / "run/latest.safetensors").training["settings"]
    assert stored == dataclasses.asdict(settings)


def test_torchs_threads_are_set_in_one_place_and_put_back(tmp_path):
    program = f"""
import torch
torch.set_num_threads(3)
from gobblers.training import PRESETS, train
train({str(tmp_path / "run")!r}, PRESETS["smoke"])
assert torch.get_num_threads() == 3
from numba.np.ufunc import parallel
assert not parallel._is_initialized
"""
    subprocess.run([sys.executable, "-c", program], check=True)
