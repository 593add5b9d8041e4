import dataclasses

import numpy as np
import pytest
import torch
from helpers import random_states

from gobblers.agents import Checkpoint, load_player, search
from gobblers.agents._nets.int8 import Int8Evaluator
from gobblers.env import legal_masks
from gobblers.training import PRESETS, LearnerSettings, read_curves, train
from gobblers.training._learning.device import pick_device
from gobblers.training._learning.learner import Learner
from gobblers.training._learning.replay import Replay
from gobblers.training._learning.torch_evaluator import TorchEvaluator
from gobblers.training._selfplay.games import Samples

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU")


def learn_on(device, checkpoint, optimiser="muon"):
    """A learner and a function that adds samples and takes three steps."""
    settings, batch = LearnerSettings(batch=16, replay=100, optimiser=optimiser), random_states(40)
    learner, replay = Learner(checkpoint, settings, device), Replay(100, device)
    policies = np.where(legal_masks(batch), 0.1, -1).astype(np.float16)

    def learn():
        replay.add(Samples(batch, policies, np.zeros(40, np.float32)))
        return learner.learn(replay, np.random.default_rng(0), 0, lambda taken: taken < 3)

    return learn


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
def test_learning_stays_on_the_device(untrained, optimiser):
    """A meta tensor has no data, so any read on the host, such as `.item()`, raises."""
    losses = learn_on(torch.device("meta"), untrained, optimiser)()
    assert (losses.device.type, losses.shape) == ("meta", (3, 3))


def test_inference_stays_on_the_device(untrained):
    outputs = TorchEvaluator(untrained, torch.device("meta")).infer(random_states(5))
    assert [(out.device.type, out.shape) for out in outputs] == [("meta", (5, 108)), ("meta", (5,))]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_overlapped_torch_evaluator_plays_like_the_int8_one(device):
    checkpoint, batch = load_player("tier:6").checkpoint, random_states(400)
    found = search(TorchEvaluator(checkpoint, torch.device(device)), batch, 16, batch=64)
    assert (found.actions == search(Int8Evaluator(checkpoint), batch, 16).actions).mean() > 0.85


@pytest.mark.parametrize(
    ("cuda", "mps", "best"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_auto_picks_the_best_device(cuda, mps, best, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device(" Auto").type == best


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda:99", "not available"), ("tpu", "unknown device")]
)
def test_a_missing_device_is_refused_before_a_folder_is_made(device, cause, refused, tmp_path):
    assert cause in refused("train", "--out", tmp_path / "run", "--device", device)
    assert not (tmp_path / "run").exists()


@needs_cuda
def test_learning_on_cuda_never_waits_for_the_device(untrained):
    learn = learn_on(torch.device("cuda"), untrained)
    learn()
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = learn()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
)
def test_a_run_on_a_gpu_learns_and_resumes_on_the_cpu(device, tmp_path):
    settings = dataclasses.replace(PRESETS["smoke"], device=device, iterations=30)
    train(tmp_path / "run", settings)
    losses = read_curves(tmp_path / "run")["loss/policy"][1]
    assert losses[-1] < losses[0]
    latest = train(
        tmp_path / "run", dataclasses.replace(settings, device="cpu", iterations=31), resume=True
    )
    assert Checkpoint.load(latest).training["iteration"] == 31
