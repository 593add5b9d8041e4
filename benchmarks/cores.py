"""What stays serial in a default iteration, and the rates that this suggests for more cores.

It runs the sizes and the threads that a machine with so many cores would get, on this one.
"""

import contextlib
import functools
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch

from benchmarks.machine import print_results, run_with_flags
from gobblers.agents import Checkpoint
from gobblers.support.devices import share_cores
from gobblers.support.display import print_table
from gobblers.training import SelfPlay, train
from gobblers.training.replay import Replay
from gobblers.training.runs.run import SECONDS_BETWEEN_SAVES, Run

# What the loop does between two iterations, while self-play and the learner both wait.
_SERIAL = (SelfPlay, "start"), (SelfPlay, "collect"), (Replay, "add"), (Run, "end_iteration")


def measure(cores: int, iterations: int) -> dict[str, float]:
    """An iteration's seconds, simulations, and the main thread's CPU seconds in its serial part.

    Saves come by the clock, so the last one is timed apart. What counts of it is the copy, since
    the writing is in the background and releases the GIL.
    """
    spent = {"serial": 0.0, "save": 0.0}

    def timed(method: Callable[..., Any], key: str, clock: Callable[[], float]) -> Any:
        @functools.wraps(method)
        def call(*arguments: Any) -> Any:
            started = clock()
            result = method(*arguments)
            spent[key] += clock() - started
            return result

        return call

    patches: list[Any] = [
        mock.patch("gobblers.support.devices.cpu_count", lambda: cores),
        mock.patch("gobblers.training.runs.run.SECONDS_BETWEEN_SAVES", 10**9),
        mock.patch.object(torch, "set_num_threads"),  # more than the cores would only spin
        mock.patch.object(Run, "save", timed(Run.save, "save", time.perf_counter)),
    ]
    for owner, name in _SERIAL:
        serial = timed(getattr(owner, name), "serial", time.thread_time)
        patches.append(mock.patch.object(owner, name, serial))
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        changes = {"preset": "default", "device": "cpu", "iterations": iterations}
        tally = Checkpoint.load(train(folder, changes)).training
        threads = share_cores(torch.device("cpu"))[1]
    each = {name: tally[name] / iterations for name in ("seconds", "simulations")}
    return each | spent | {"threads": threads, "serial": spent["serial"] / iterations}


def main(cores: tuple[int, ...] = (2, 8, 16), iterations: int = 40) -> None:
    """Estimate each rate, taking every thread to be as fast as the one on two cores.

    Args:
        cores: The machines to estimate for. The first must be 2.
        iterations: Of each run.
    """
    torch.set_num_threads(1)
    runs = {count: measure(count, iterations) for count in cores}
    rows = []
    rates = {}
    parallel = runs[2]["seconds"] - runs[2]["serial"]
    for count, run in runs.items():
        seconds = (parallel + run["serial"]) * (1 + run["save"] / SECONDS_BETWEEN_SAVES)
        rates[count] = run["threads"] * runs[2]["simulations"] / seconds
        serial = f"{1000 * run['serial']:.1f}", f"{run['save']:.2f}"
        rows.append((count, *serial, f"{1 - parallel / seconds:.0%}", f"{rates[count]:,.0f}"))
    headings = "Cores", "Serial ms", "Serial seconds in a save", "Serial share", "Simulations/s"
    print_table("Estimates", headings, rows)
    print_results({"estimated_speed_up": {n: rate / rates[2] for n, rate in rates.items()}})


if __name__ == "__main__":
    run_with_flags(main)
