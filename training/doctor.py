"""What this machine has, and whether each self-play engine works on it and how fast."""

import contextlib
import dataclasses
import itertools
import platform
import time
import traceback
from importlib import metadata
from typing import Any

import numpy as np
import torch
from llvmlite import binding
from loky import cpu_count

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.int8.tile import INSTRUCTIONS
from gobblers.agents.ladder import Ladder
from gobblers.agents.network import Net
from gobblers.env.batch import observe
from gobblers.support import devices
from gobblers.support.errors import GobblersError, one_line
from gobblers.support.settings import updated
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import using_torch
from gobblers.training.config import PRESETS, Settings
from gobblers.training.learner import Learner, as_numbers
from gobblers.training.replay import Replay
from gobblers.training.selfplay.arrays import Request, new_games
from gobblers.training.selfplay.startup import check_device, open_engine, trial_positions

_SECONDS = 2.0
_PACKAGES = ("gobblers", "numpy", "numba", "torch", "numba-cuda-mlir", "ray")


def self_play_speed(
    settings: Settings, net: Checkpoint, games: Tensors, device: torch.device
) -> float:
    """The simulations a second of self-play without a learner.

    Two untimed iterations come first, with gradient steps at a rate of 0 beside them, so that the
    learner is checked too.
    """
    request = Request(games, settings.selfplay, net.search, capacity=settings.learner.replay)
    learner = Learner(net, updated(settings.learner, {"learning_rate": 0}), device)
    replay = Replay(settings.learner.replay, device)
    with contextlib.closing(open_engine(request, net, device, settings, cpu_count())) as engine:
        for iteration in range(2):
            engine.start(learner, iteration)
            as_numbers(learner.learn(replay, (0,), 0, lambda taken: taken < 5))
            replay.add(engine.collect().samples)
        iterations, simulations, started = itertools.count(2), 0, time.perf_counter()
        while (seconds := time.perf_counter() - started) < _SECONDS:
            engine.start(learner, next(iterations))
            simulations += engine.collect().totals.simulations
    return simulations / seconds


@dataclasses.dataclass
class EngineCheck:
    engine: str
    device: str
    works: bool
    check: str
    """What was checked, or what failed."""
    preset: str | None = None
    simulations_per_second: float | None = None
    """The speed of self-play alone, with that preset's settings and random weights."""
    remedy: str | None = None
    log: str | None = None
    """The whole error, for a report."""


def _versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        found[package] = next((d.version for d in metadata.distributions(name=package)), None)
    return found | {"cuda in torch": torch.version.cuda, "cuda in driver": devices.driver_version()}


def _devices() -> dict[str, str]:
    found = {"cpu": f"{binding.get_host_cpu_name()}, {cpu_count()} cores, int8 by {INSTRUCTIONS}"}
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        card = torch.cuda.get_device_properties(index)
        generation, size = f"sm_{card.major}{card.minor}", f"{card.total_memory / 2**30:.0f} GiB"
        found[f"cuda:{index}"] = f"{card.name}, {generation}, {size}"
    if torch.backends.mps.is_available():
        found["mps"] = "Apple GPU, for the learner"
    return found


def _check_int8() -> str:
    net, states = Ladder.load().tiers[-1].player.checkpoint, trial_positions()
    with torch.no_grad():
        wanted = Net(net)(torch.from_numpy(observe(states)))[1].numpy()
    if not (gap := float(np.abs(Int8Evaluator(net)(states)[1] - wanted).mean())) < 0.02:
        raise GobblersError(f"the int8 net's values are {gap:.3f} from torch's")
    return f"the int8 net's values are within {gap:.3f} of torch's"


def _try(engine: str, device: torch.device) -> EngineCheck:
    preset = "gpu" if device.type == "cuda" else "default"
    settings = updated(PRESETS[preset], {"engine": engine})
    games, net = new_games(settings.selfplay.games), Checkpoint.untrained(settings.net)
    try:
        with using_torch(device, cpu_count()):
            if engine == "threads":
                check = _check_int8()
            else:
                share = check_device(device, settings.selfplay, net.search, graph=preset == "gpu")
                check = f"{share:.1%} of searches agree with the thread engine's"
            speed = self_play_speed(settings, net, games, device)
    except Exception as error:
        remedy = devices.GPU_ADVICE if device.type == "cuda" else None
        cause, trace = one_line(error.__cause__ or error), traceback.format_exc()
        return EngineCheck(engine, str(device), False, cause, remedy=remedy, log=trace)
    return EngineCheck(engine, str(device), True, check, preset, speed)


def _on_cuda(index: int) -> EngineCheck:
    device = torch.device("cuda", index)
    if trouble := devices.cuda_trouble(index) or devices.compiler_trouble(device):
        return EngineCheck("device", str(device), False, trouble, remedy=devices.GPU_ADVICE)
    return _try("device", device)


def examine_machine(device: str) -> dict[str, Any]:
    index = 0 if device.strip().lower() == "auto" else devices.pick_device(device).index or 0
    cpu, on_cuda = torch.device("cpu"), _on_cuda(index)
    findings = [_try("threads", cpu), *([] if on_cuda.works else [_try("device", cpu)]), on_cuda]
    return {"versions": _versions(), "devices": _devices(), "engines": findings}
