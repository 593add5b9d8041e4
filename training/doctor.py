"""What this machine has, and whether each self-play engine works on it and how fast."""

import contextlib
import dataclasses
import platform
import time
import traceback
from collections.abc import Callable
from importlib import metadata
from typing import Any

import numpy as np
import torch
from llvmlite import binding
from loky import cpu_count

from gobblers.agents.checkpoint import Checkpoint, with_symmetry
from gobblers.agents.int8.tile import INSTRUCTIONS
from gobblers.agents.modules import to_arrays, weights_of
from gobblers.agents.network_check import check_int8, trial_positions
from gobblers.env.batch import legal_masks
from gobblers.support import devices
from gobblers.support.errors import GobblersError, one_line
from gobblers.support.settings import updated
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import using_torch
from gobblers.training.config import PRESETS, Settings
from gobblers.training.learner import Learner, as_numbers
from gobblers.training.replay import Replay
from gobblers.training.samples import Samples
from gobblers.training.selfplay.device_check import check_device
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.self_play import SelfPlay

_SECONDS = 2.0  # for which an engine is timed
_TRIAL_STEPS = 8  # of the learner, of which it replays the later ones as a graph
_TRIAL_SAMPLES = 256
# The share of their movement by which weights may differ with a graph and without, since a card
# adds in no fixed order. A graph that updates nothing is off by more than a half.
_GRAPH_TOLERANCE = 0.1
_PACKAGES = ("gobblers", "numpy", "numba", "torch", "numba-cuda-mlir", "ray")


def self_play_speed(
    settings: Settings, net: Checkpoint, games: Tensors, device: torch.device
) -> float:
    """The simulations a second of self-play without a learner, going on from some games.

    Two untimed iterations come first, the second with gradient steps at a rate of 0 beside it, so
    that the two have run side by side.
    """
    settings = updated(settings, {"device": str(device), "learner.learning_rate": 0})
    symmetry: Any = "canonical" if settings.selfplay.canonical else "none"
    learner = Learner(with_symmetry(net, symmetry), settings)
    replay = Replay(settings.learner.replay, device)
    with contextlib.ExitStack() as stack:
        stack.callback(learner.drop_graph)
        selfplay = stack.enter_context(SelfPlay(settings))
        selfplay.restore(games, iteration=0)
        replay.add(selfplay.play(learner))
        selfplay.start(learner)
        as_numbers(learner.learn(replay, steps=_TRIAL_STEPS))
        replay.add(selfplay.collect())

        simulations = 0
        started = time.perf_counter()
        while (seconds := time.perf_counter() - started) < _SECONDS:
            selfplay.play(learner)
            simulations += selfplay.totals.simulations
    return simulations / seconds


@dataclasses.dataclass
class GraphCheck:
    """Whether a step gives the same as a CUDA graph as it does without."""

    step: str
    works: bool
    check: str
    """What was checked, or what failed."""


@dataclasses.dataclass
class EngineCheck:
    """Whether an engine works on a device."""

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
    graphs: list[GraphCheck] = dataclasses.field(default_factory=list)
    """On CUDA, the results for self-play's graph and the learner's."""


def _versions() -> dict[str, str | None]:
    found: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        found[package] = next((each.version for each in metadata.distributions(name=package)), None)
    found["cuda in torch"] = torch.version.cuda
    found["cuda in driver"] = devices.driver_version()
    return found


def _devices() -> dict[str, str]:
    found = {"cpu": f"{binding.get_host_cpu_name()}, {cpu_count()} cores, int8 by {INSTRUCTIONS}"}
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    for index in range(cards):
        card = torch.cuda.get_device_properties(index)
        gibibytes = card.total_memory / 2**30
        found[f"cuda:{index}"] = f"{card.name}, sm_{card.major}{card.minor}, {gibibytes:.0f} GiB"
    if torch.backends.mps.is_available():
        found["mps"] = "Apple GPU, for the learner"
    return found


def _check_answers(settings: Settings, device: torch.device, *, graph: bool = False) -> str:
    """Hold an engine to its reference, and say how near it came."""
    if settings.engine == "threads":
        return f"the int8 net's outputs are within {check_int8(settings.net):.1%} of torch's"
    share = check_device(device, settings.selfplay, settings.search, graph=graph)
    return f"{share:.1%} of searches agree with the thread engine's"


def _weights_after_trial(net: Checkpoint, settings: Settings, *, graph: bool) -> np.ndarray:
    """A net's weights in one vector, after some real gradient steps on made-up targets."""
    learner = Learner(net, settings)
    if not graph:
        learner.drop_graph()
    states = trial_positions()
    legal = legal_masks(states)
    values = np.linspace(-1, 1, len(states))
    replay = Replay(len(states), learner.device)
    policies = legal / legal.sum(1, keepdims=True)
    replay.add(Samples(torch.tensor(states), torch.tensor(policies), torch.tensor(values)))
    try:
        as_numbers(learner.learn(replay, steps=_TRIAL_STEPS))
        if graph and not learner.has_graph:
            raise GobblersError("the step could not be captured")
        return _flat(to_arrays(weights_of(learner.net)))
    finally:
        learner.drop_graph()


def _flat(weights: Tensors) -> np.ndarray:
    return np.concatenate([weights[name].ravel() for name in sorted(weights)])


def check_learners_graph(settings: Settings, device: torch.device) -> str:
    """Hold the weights after a few steps with the graph to those without, and say how near."""
    settings = updated(settings, {"device": str(device), "learner.batch": _TRIAL_SAMPLES})
    net = Checkpoint.untrained(settings.net)
    launched = _weights_after_trial(net, settings, graph=False)
    graphed = _weights_after_trial(net, settings, graph=True)
    gap = np.linalg.norm(graphed - launched) / np.linalg.norm(launched - _flat(net.weights))
    found = f"after {_TRIAL_STEPS} steps the weights differ by {gap:.1%} of their movement"
    if not gap <= _GRAPH_TOLERANCE:
        raise GobblersError(found)
    return found


def _try_graph(step: str, check: Callable[[], str]) -> GraphCheck:
    try:
        return GraphCheck(step, works=True, check=check())
    except Exception as error:
        return GraphCheck(step, works=False, check=one_line(error))


def _try_graphs(settings: Settings, device: torch.device) -> list[GraphCheck]:
    if device.type != "cuda":
        return []
    return [
        _try_graph("self-play", lambda: _check_answers(settings, device, graph=True)),
        _try_graph("learner", lambda: check_learners_graph(settings, device)),
    ]


def _try(engine: str, device: torch.device) -> EngineCheck:
    """Check and time an engine. Whatever goes wrong becomes the finding."""
    preset = "gpu" if device.type == "cuda" else "default"
    settings = updated(PRESETS[preset], {"engine": engine})
    net = Checkpoint.untrained(settings.net)
    try:
        with using_torch(device, cpu_count()):
            check = _check_answers(settings, device)
            graphs = _try_graphs(settings, device)
            speed = self_play_speed(settings, net, new_games(settings.selfplay.games), device)
    except Exception as error:
        return EngineCheck(
            engine,
            str(device),
            works=False,
            check=one_line(error.__cause__ or error),
            remedy=devices.GPU_ADVICE if device.type == "cuda" else None,
            log=traceback.format_exc(),
        )
    return EngineCheck(
        engine,
        str(device),
        works=True,
        check=check,
        preset=preset,
        simulations_per_second=speed,
        graphs=graphs,
    )


def _try_cuda(index: int) -> EngineCheck:
    device = torch.device("cuda", index)
    trouble = devices.cuda_trouble(index) or devices.compiler_trouble(device)
    if trouble:
        remedy = devices.GPU_ADVICE
        return EngineCheck("device", str(device), works=False, check=trouble, remedy=remedy)
    return _try("device", device)


def examine_machine(device: str) -> dict[str, Any]:
    """The `versions`, `devices` and `engines` that `gobblers doctor` shows, for a GPU by name."""
    is_auto = device.strip().lower() == "auto"
    on_cuda = _try_cuda(0 if is_auto else devices.pick_device(device).index or 0)
    cpu = torch.device("cpu")
    engines = [_try("threads", cpu)]
    if not on_cuda.works:  # the device engine's own code can still be checked
        engines.append(_try("device", cpu))
    engines.append(on_cuda)
    return {"versions": _versions(), "devices": _devices(), "engines": engines}
