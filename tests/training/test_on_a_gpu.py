"""What only a real GPU can show. Each test is skipped without one."""

import dataclasses
import json
import re
import subprocess
import sys
import time

import numpy as np
import own_nets
import pytest
import torch
from helpers import GOBBLERS, OWN, filled_replay, new_learner

from gobblers.agents import Checkpoint, NetShape
from gobblers.agents.modules import checkpoint_of
from gobblers.env import GobblersError
from gobblers.training import PRESETS, default_loss, learner, read_curves, train

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU")
pytestmark = pytest.mark.extended
CUDA = torch.device("cuda:0")


@needs_cuda
@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
@pytest.mark.parametrize("model", [None, own_nets.Conv])
def test_the_graph_learns_what_single_launches_do_across_a_resume(optimiser, model, monkeypatch):
    first = checkpoint_of(model) if model else Checkpoint.untrained(NetShape(64, 1))
    settings = {"batch": 64, "optimiser": optimiser, "graph_own_code": True}
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)

    def learned(graph):
        monkeypatch.setattr(learner, "_STEPS_BEFORE_CAPTURE", 3 if graph else -1)
        ours = new_learner(first, CUDA, **settings)
        replay = filled_replay(40, CUDA)
        for iteration in range(6):
            if iteration == 3:
                state, ours = ours.state(), new_learner(first, CUDA, **settings)
                ours.restore(state, iteration)
            filled_replay(20 + iteration, CUDA, replay)
            ours.learn(replay, iteration / 6, steps=4)
        assert (ours._step.graph is not None) == graph
        return ours.state()

    graphed, launched = learned(True), learned(False)
    assert (graphed["weights/head.weight"] != first.weights["head.weight"]).any()
    np.testing.assert_equal(graphed, launched)


@needs_cuda
def test_learning_never_reads_from_the_device(untrained):
    ours, replay = new_learner(untrained, CUDA, batch=16), filled_replay(40, CUDA)
    ours.learn(replay, steps=5)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = ours.learn(replay, steps=5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses["loss/policy"].isfinite()


@pytest.mark.parametrize(
    ("device", "engine"),
    [
        pytest.param("cuda", "device", marks=needs_cuda),
        pytest.param("cuda", "threads", marks=needs_cuda),
        pytest.param("mps", "auto", marks=needs_mps),
    ],
)
def test_a_run_on_a_gpu_learns_and_resumes_there_and_on_the_cpu(device, engine, tmp_path):
    settings = dataclasses.replace(PRESETS["smoke"], device=device, engine=engine, iterations=30)
    train(tmp_path, settings)
    losses = read_curves(tmp_path)["loss/policy"][1]
    assert losses[-1] < losses[0]
    train(tmp_path, dataclasses.replace(settings, iterations=34), resume=True)
    settings = dataclasses.replace(settings, device="cpu", engine="auto", iterations=35)
    assert Checkpoint.load(train(tmp_path, settings, resume=True)).training["iteration"] == 35


@needs_cuda
def test_a_model_that_cannot_be_captured_trains_all_the_same(cli, tmp_path):
    flags = "--preset", "smoke", "--iterations", 4, "--engine", "device"
    flags += "--learner.graph-own-code", "--model"
    done = cli("train", "--out", tmp_path / "reads", *flags, f"{OWN}:Reads")
    assert done.code == 0, done.err
    assert "Self-play launches each step by itself" in done.err
    assert "The learner launches each operation by itself" in done.err
    done = cli("train", "--out", tmp_path / "next", *flags, f"{OWN}:Conv")
    assert (done.code, "as a CUDA graph" in done.err, "itself" in done.err) == (0, True, False)


@needs_cuda
def test_a_users_model_is_measured_where_it_is_told(cli, tmp_path, monkeypatch):
    def forward(net, observations, real=own_nets.Conv.forward):
        if len(observations) != 3:  # a new module's first answer is given on the CPU
            seen.add(observations.device.type)
        return real(net, observations)

    seen, model = set(), ("--model", "py:own_nets:Conv")
    monkeypatch.setattr(own_nets.Conv, "forward", forward)
    assert cli("train", "--out", tmp_path / "run", "--preset", "smoke", *model).code == 0
    assert seen == {"cuda"}
    assert len(read_curves(tmp_path / "run")["score/tier:6"][0]) == 9
    command = ("evaluate", tmp_path / "run", "--only", "arena", "--games", 8, "--simulations", 4)
    for flags, wanted in [((), "cuda"), (("--device", "cpu"), "cpu")]:
        seen.clear()
        assert (cli(*command, *model, *flags).code, seen) == (0, {wanted})


@needs_cuda
def test_a_signal_stops_the_largest_budget_within_seconds(tmp_path):
    command = [*GOBBLERS, "train", "--out", tmp_path, "--selfplay.simulations", "100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            assert "CUDA graph" in next(line for line in trainer.stderr if "Learning on" in line)
            time.sleep(1)
            trainer.terminate()
            assert trainer.wait(20) == 143
            assert "Stopped" in trainer.stderr.read()
        finally:
            trainer.kill()


@needs_cuda
def test_plain_train_takes_the_gpu_preset_and_fits_a_card_of_4_gb(tmp_path):
    program = f"""
import torch
from gobblers.cli import main
allowed = 4e9 - 600e6  # the rest is for CUDA's context and the display
total = torch.cuda.mem_get_info()[1]
torch.cuda.set_per_process_memory_fraction(min(allowed / total, 1.0))
torch.cuda.mem_get_info = lambda _: (int(allowed) - torch.cuda.memory_reserved(), total)
raise SystemExit(main(["train", "--out", {str(tmp_path)!r}, "--iterations", "4"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"takes the gpu preset.*(16,384|32,768) games at a time", done.stderr, re.DOTALL
    )
    assert "WARNING" not in done.stderr


@needs_cuda
def test_doctor_finds_the_device_engine_working(cli):
    last = json.loads(cli("doctor", "--json").out)["engines"][-1]
    assert (last["device"], last["works"]) == ("cuda:0", True), last


@needs_cuda
@pytest.mark.parametrize("graph", [False, True])
def test_a_loss_anneals_in_python_unless_a_graph_is_asked_for(graph, tmp_path, capsys):
    def loss(outputs, batch):
        calls.append(None)
        counted = torch.full((), float(len(calls)), device=CUDA)
        return default_loss(outputs, batch) | {"calls": counted, "progress": 1 * batch.progress}

    calls = []
    train(tmp_path, {"preset": "smoke", "learner.graph_own_code": graph}, loss=loss)
    curves = read_curves(tmp_path)
    assert curves["loss/calls"][1][-1] == (4 if graph else 42.5)
    assert curves["loss/progress"][1][-1] == pytest.approx(11 / 12)
    assert capsys.readouterr().err.count("--learner.graph-own-code") == (not graph)


@needs_cuda
def test_the_examiner_does_not_spoil_a_capture_under_cudnn_benchmark(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    train(tmp_path, {"preset": "smoke", "learner.graph_own_code": True}, model=own_nets.Conv)
    assert "itself" not in capsys.readouterr().err


@needs_cuda
def test_a_second_run_on_the_card_is_refused(tmp_path):
    with pytest.raises(GobblersError, match="a run is using cuda:0"):
        train(tmp_path / "a", PRESETS["smoke"], on_iteration=lambda _: train(tmp_path / "b"))


@needs_cuda
def test_attention_trains_with_the_gpu_presets_games(tmp_path):
    class Attending(torch.nn.Linear):
        def forward(self, observations):
            cells = torch.nn.functional.pad(observations[:, :54].reshape(-1, 1, 9, 6), (0, 2))
            cells = cells.to(torch.float16 if cells.is_cuda else torch.float32)
            mixed = torch.nn.functional.scaled_dot_product_attention(cells, cells, cells)
            outputs = super().forward(mixed.flatten(1).float())
            return outputs[:, :108], outputs[:, 108].tanh()

    latest = train(tmp_path, {"preset": "gpu", "iterations": 2}, model=lambda: Attending(72, 109))
    assert Checkpoint.load(latest).training["steps"] > 0
