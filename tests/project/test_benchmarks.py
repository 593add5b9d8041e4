"""The peer's side of the search benchmark plays our game with our net."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT, VECTORS, random_states, states

from benchmarks import cores, jax_rules, mctx_train, stand_in, step, train
from benchmarks.mctx_search import Tuning, _moves, make_net, safe_moves
from benchmarks.search import DEFAULT_NET, equal_budget, mistake_rate, ours, theirs
from gobblers.agents import Checkpoint, Ladder, NetPlayer, load_player
from gobblers.agents.network import Net
from gobblers.env import legal_masks, observe, play_moves
from gobblers.env.batch import outcomes, two_ply_values
from gobblers.env.rules import best_moves
from gobblers.training.evaluation import census_positions, match
from tools import results

pytestmark = pytest.mark.extended


def test_the_jax_rules_are_ours():
    batch = np.concatenate([random_states(1000), states(*(v["position"] for v in VECTORS))])
    assert (jax_rules.legal(jax_rules.from_states(batch)) == legal_masks(batch)).all()
    rows, actions = np.nonzero(legal_masks(batch))
    games, rewards, over = jax_rules.step(jax_rules.from_states(batch[rows]), actions)
    later = play_moves(batch[rows], actions)
    for got, wanted in zip(games, jax_rules.from_states(later), strict=True):
        assert (got == wanted).all()
    assert (over == (outcomes(later) > 0)).all()
    assert (rewards == np.array([0, -1, 1, 0])[outcomes(later)]).all()


def test_the_peer_is_offered_each_legal_move_once():
    batch = random_states(500)
    actions, allowed = map(np.asarray, _moves(jax_rules.from_states(batch)))
    for row, mask in enumerate(legal_masks(batch)):
        assert sorted(actions[row, allowed[row]]) == np.flatnonzero(mask).tolist()


def test_the_peer_gets_our_mask_of_safe_moves():
    batch = np.concatenate([random_states(3000), states(*(v["position"] for v in VECTORS))])
    actions, safe, _ = map(np.asarray, safe_moves(jax_rules.from_states(batch)))
    for row, mask in enumerate(best_moves(two_ply_values(batch))):
        assert sorted(actions[row, safe[row]]) == np.flatnonzero(mask).tolist()


def test_the_jax_net_is_ours():
    checkpoint, batch = Checkpoint.load(DEFAULT_NET), random_states(50)
    outputs = make_net(checkpoint, "float32")(jax_rules.from_states(batch))
    for got, wanted in zip(outputs, Net(checkpoint)(torch.tensor(observe(batch))), strict=True):
        np.testing.assert_allclose(got, wanted.detach(), atol=1e-3)


def test_both_sides_search_soundly(solver):
    checkpoint, boards = Checkpoint.load(DEFAULT_NET), census_positions(500, deep=True)
    for side in (ours(checkpoint, 32), theirs(checkpoint, 32, Tuning(batch=64))):
        assert mistake_rate(side, boards) < 0.04 < mistake_rate(ours(checkpoint, 0), boards)


def test_a_lucky_budget_does_not_count_as_equal():
    rates = {2: 0.05, 4: 0.01, 8: 0.03, 16: 0.02, 32: 0.01}
    assert [equal_budget(rates, wanted) for wanted in (0.1, 0.02, 0.005)] == [2, 16, None]


def test_the_gpu_benchmark_runs_small_without_a_gpu_and_says_so(solver):
    flags = ("--seconds", "2", "--thread-seconds", "1", "--positions", "100")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", *flags],
        cwd=ROOT,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    found = json.loads(done.stdout.splitlines()[-1])
    assert "as no GPU is usable" in done.stdout
    assert (found["gpu"], found["device"]["load"], found["device"]["samples_dropped"]) == (
        None,
        None,
        0,
    )
    assert min(found["ratios"].values()) > 0
    assert "with self-play in the device engine" in done.stderr


def test_the_steps_products_and_operations_are_found():
    found = step.measure(2)
    assert min(found["share_of_muon_products"], found["share_of_net_products"]) > 0
    assert 12 < found["operations_in_a_forward_pass"] < found["operations_in_a_step"]


def test_the_serial_part_of_an_iteration_is_timed():
    found = cores.measure(4, 2)
    assert found["threads"] == 2
    assert 0 < found["serial"] < found["seconds"]


def test_the_peer_learns_and_our_search_can_examine_its_net(tmp_path):
    recipe = mctx_train.Recipe(games=32, plies=8, simulations=4, batch=128, reuse=8)
    trainer = mctx_train.Trainer(recipe, 0)
    for iteration in range(40):
        trainer.iterate(iteration / 40)
    player = NetPlayer(trainer.checkpoint({}), 0, look_ahead=True)
    assert match(player, player.untrained()).score > 0.6


def test_a_lead_is_taken_at_the_peers_best_snapshot():
    def curve(*points):
        return [{"seconds": seconds, "exam": rate} for seconds, rate in points]

    theirs = curve((10, 0.05), (100, 0.01), (300, 0.02))
    assert train.times_sooner(curve((2, 0.03), (5, 0.01), (9, 0)), theirs, "exam") == 20
    assert train.times_sooner(curve((2, 0.03)), theirs, "exam") is None


@pytest.mark.parametrize("name", ["mlp-1", "conv-1", "transformer-1"])
def test_each_users_model_trains_and_is_examined(name, solver, tmp_path):
    arm = train.ARMS[name]._replace(minutes=0.01)
    arm = arm._replace(program=(*arm.program, "--preset", "smoke"))
    found = train.measure_run(arm, tmp_path / "run", seed=0, positions=200)
    assert 0 < found["exam"] < found["bare_exam"] <= 1


def test_the_stand_ins_benchmark_finds_small_misses_for_a_simulated_player(solver, tmp_path):
    log = stand_in.simulated_log(tmp_path / "r.jsonl", "lookahead:3", Ladder.load(), 2000)
    misses = stand_in.misses(load_player("lookahead:3"), log, seed=0)
    assert (len(misses), max(misses) < 10) == (5, True)
    assert max(stand_in.misses(load_player("casual"), log, seed=0)) > 20  # it is another player's


def test_the_champions_benchmark_near_the_limit_runs_small(solver):
    command = [sys.executable, "-m", "benchmarks.limit", "--positions", "2000", "--timed", "1"]
    found = json.loads(subprocess.check_output(command, cwd=ROOT, text=True).splitlines()[-1])
    assert (found["positions"], found["mistakes"]) == (2000, 0)


def test_a_comparison_is_kept_in_the_form_that_the_pictures_read(
    solver, cli, tmp_path, monkeypatch
):
    columns = (results.RESULTS / "ablations.csv").read_text().splitlines()[0]
    monkeypatch.setattr(results, "RESULTS", tmp_path)
    monkeypatch.setattr(results, "_BASELINE_SIZES", {"alphazero": 100})
    small = ("--grid", "preset=smoke", "--seeds", 2, "--positions", 100, "--last-only")
    assert cli("compare", *small, "--out", tmp_path / "runs").code == 0
    results.ablations(tmp_path / "runs")
    header, row = (tmp_path / "ablations.csv").read_text().splitlines()
    assert (header, 1 < float(next(csv.reader([row]))[1]) < 40) == (columns, True)
    assert json.loads((tmp_path / "untrained.json").read_text())["alphazero"]["exam"] > 0.5
