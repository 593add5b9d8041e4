"""The default gradient step on one core: its time, its operations, and the products' share."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.machine import print_results, run_with_flags
from benchmarks.search import DEFAULT_NET
from gobblers.agents import Checkpoint
from gobblers.agents.features import FEATURES
from gobblers.agents.network import NetOnFeatures
from gobblers.support.devices import precision
from gobblers.support.display import print_table
from gobblers.training import SelfPlay, Settings
from gobblers.training.learner import Learner
from gobblers.training.replay import Replay

_CPU = torch.device("cpu")


class _Counter(TorchDispatchMode):  # type: ignore[no-untyped-call]
    count = 0

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.count += 1
        return operator(*args, **kwargs or {})


def operations(work: Callable[[], object]) -> int:
    """How many operations torch dispatches for some work, views included."""
    with (counter := _Counter()):  # type: ignore[no-untyped-call]
        work()
    return counter.count


def shares(work: Callable[[], object], width: int) -> tuple[float, float]:
    """The shares of the net's products and of Muon's, in the time that torch's profiler sees.

    It takes one step at a time. A longer profile's records break the heap up, so that every large
    tensor lands on fresh pages, which can take longer than the step.
    """
    with torch.profiler.profile(record_shapes=True) as profile:
        work()
    events = profile.key_averages(group_by_input_shape=True)
    total = sum(event.self_cpu_time_total for event in events)

    def share(*names: str) -> float:
        chosen = (e for e in events if e.key in names and any(width in s for s in e.input_shapes))
        return float(sum(event.self_cpu_time_total for event in chosen) / total)

    return share("aten::mm", "aten::addmm"), share("aten::bmm", "aten::baddbmm")


def measure(steps: int) -> dict[str, float]:
    """Medians over so many steps."""
    net = Checkpoint.load(DEFAULT_NET)
    settings = Settings(device="cpu")
    width = net.weights["head.weight"].shape[1]
    with SelfPlay(settings) as selfplay:
        samples = selfplay.play(net)
    learner = Learner(net, settings)
    replay = Replay(settings.learner.replay)
    while len(replay) < replay.capacity:
        replay.add(samples)
    seconds = []
    torch.empty(31 << 20, dtype=torch.uint8)  # as in a run, glibc then keeps large blocks
    learner.learn(replay, steps=5)
    for _ in range(steps):
        started = time.perf_counter()
        learner._gradient_step(replay)
        seconds.append(time.perf_counter() - started)
    profiles = (shares(lambda: learner._gradient_step(replay), width) for _ in range(steps))
    of_net, of_muon = map(statistics.median, zip(*profiles, strict=True))
    forward = NetOnFeatures(net).to(precision(_CPU)).requires_grad_(False)
    features = torch.zeros(8, FEATURES, dtype=torch.uint8)
    return {
        "milliseconds": 1000 * statistics.median(seconds),
        "share_of_net_products": of_net,
        "share_of_muon_products": of_muon,
        "operations_in_a_step": operations(lambda: learner._gradient_step(replay)),
        "operations_in_a_forward_pass": operations(lambda: forward(features)),
    }


def main(steps: int = 100, float32: bool = False) -> None:
    """Measure the step.

    Args:
        steps: How many are timed.
        float32: Do without bfloat16, as a CPU with AVX2 must.
    """
    os.environ["KINETO_LOG_LEVEL"] = "6"  # or the profiler logs each of its starts and stops
    torch.set_num_threads(1)
    has = {} if float32 else torch.cpu.get_capabilities()
    with mock.patch.object(torch.cpu, "get_capabilities", lambda: has):
        found, kind = measure(steps), str(precision(_CPU))
    print_table(f"A gradient step in {kind}", ("", ""), [(k, f"{v:.3g}") for k, v in found.items()])
    print_results({**found, "precision": kind})


if __name__ == "__main__":
    run_with_flags(main)
