"""Training on the device engine beside the thread engine, and self-play beside mctx on one card.

Without a GPU the same code runs small, on CPU tensors.
"""

import contextlib
import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from loky import cpu_count

from benchmarks.machine import GOBBLERS, print_results, run_with_flags
from gobblers.agents import Checkpoint, NetPlayer, Solver
from gobblers.support.devices import compiler_trouble, cuda_trouble
from gobblers.support.display import print_table
from gobblers.support.errors import log
from gobblers.support.torch_state import using_torch
from gobblers.training import read_curves, snapshots
from gobblers.training.doctor import self_play_speed
from gobblers.training.evaluation import census, census_positions, exam
from gobblers.training.runs.folder import RunFolder

SMALL = {  # the gpu preset at a size for two cores
    "net.width": 128,
    "net.blocks": 2,
    "selfplay.games": 2048,
    "learner.steps": 4,
    "learner.batch": 2048,
    "learner.replay": 100_000,
}
GOALS = (0.01, 0.001)
_SIMULATIONS = 32
_MCTX_SECONDS = 2


@contextlib.contextmanager
def _watching(device: torch.device) -> Iterator[list[tuple[float, int]]]:
    """The share of time in which the card runs a kernel, in percent, five times a second."""
    samples: list[tuple[float, int]] = []
    if device.type != "cuda":
        yield samples
        return
    card = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE, text=True) as smi:
        lines = (line for line in smi.stdout or () if line.strip().isdigit())
        timed = ((time.monotonic(), int(line)) for line in lines)
        reader = threading.Thread(target=samples.extend, args=(timed,))
        reader.start()
        try:
            yield samples
        finally:
            smi.terminate()
            reader.join()


def train(run: Path, flags: dict[str, object], device: torch.device) -> dict[str, Any]:
    """Run `gobblers train`. Its speed and the card's load are over the later half of the run."""
    words = [f"--{flag}={value}" for flag, value in ({"out": run} | flags).items()]
    started = learning = time.monotonic()
    with (
        _watching(device) as loads,
        subprocess.Popen([*GOBBLERS, "train", *words], stderr=subprocess.PIPE, text=True) as child,
    ):
        for line in child.stderr or ():
            learning = time.monotonic() if line.startswith("Learning on") else learning
            log.info(line.rstrip())
    if child.returncode:
        sys.exit(child.returncode)
    in_all, curves = time.monotonic() - started, read_curves(run)
    history = [Checkpoint.load(path).training for path in snapshots(run)]
    last = history[-1]
    half = min(history[:-1], key=lambda each: abs(each["seconds"] - last["seconds"] / 2))
    busy = [load for at, load in loads if half["seconds"] <= at - learning <= last["seconds"]]
    return {
        "simulations_per_second": (last["simulations"] - half["simulations"])
        / (last["seconds"] - half["seconds"]),
        "load": statistics.mean(busy) / 100 if busy else None,
        "seconds": last["seconds"],
        "seconds_to_start": learning - started,
        "seconds_in_all": in_all,
        "samples_dropped": int(curves["samples/dropped"][1].sum()),
    }


def examine(run: Path, positions: int, seed: int) -> dict[str, Any]:
    """The training time of the first snapshot that meets each goal, and the last net's mistakes."""
    reached: dict[float, float] = {}
    for net in map(Checkpoint.load, snapshots(run)):
        rate = exam(NetPlayer(net, _SIMULATIONS), positions, seed, baseline=False).mistakes.rate
        reached = {goal: net.training["seconds"] for goal in GOALS if rate <= goal} | reached
        if len(reached) == len(GOALS):
            break
    found: dict[str, Any] = {f"seconds_to_{goal:.1%}": reached.get(goal) for goal in GOALS}
    for budget in (0, _SIMULATIONS):
        player = NetPlayer(Checkpoint.load(RunFolder(run).latest), budget)
        found[f"exam_at_{budget}"] = exam(player, positions, seed, baseline=False).mistakes.rate
        deep = census(player, positions, seed, deep=True, baseline=False)
        found[f"deep_census_at_{budget}"] = deep.mistakes.rate
    return found


def mctx_speed(net: Checkpoint, simulations: int, batch: int, device: torch.device) -> float | None:
    """mctx's simulations a second, or None if JAX cannot use the card. Compiling is not timed."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax  # noqa: PLC0415 - which reads that variable

    from benchmarks.jax_rules import from_states  # noqa: PLC0415
    from benchmarks.mctx_search import Tuning, make_search  # noqa: PLC0415

    try:
        place = jax.devices(device.type)[0]
    except RuntimeError as error:
        log.info(f"mctx is left out, as JAX cannot use the card: {error}")
        return None
    halves = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    with jax.default_device(place):
        search = make_search(net, simulations, Tuning(batch, "bfloat16" if halves else "float32"))
        games = from_states(np.resize(census_positions(batch, deep=True), batch))
        search(games).block_until_ready()
        started, calls = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < _MCTX_SECONDS:
            search(games).block_until_ready()
            calls += 1
    return calls * batch * simulations / seconds


def _shown(name: str, value: float | None) -> str:
    if value is None:
        return "not reached" if name.startswith("seconds_to") else "-"
    is_share = name.startswith(("exam", "deep", "load"))
    return f"{value:.3%}" if is_share else f"{value:,.{1 if name.startswith('seconds') else 0}f}"


def main(
    seconds: float | None = None,
    thread_seconds: float = 120,
    positions: int = 20_000,
    seed: int = 0,
    out: Path | None = None,
) -> None:
    """Train on each engine, examine the snapshots, and time self-play alone beside mctx.

    Args:
        seconds: Of training on the device engine: by default 20 on a GPU, and else 120.
        thread_seconds: Of training on the thread engine, with the default preset and no GPU.
        positions: The size of the exam and of the sample of the deep census.
        seed: Of the runs and of the positions.
        out: A new folder to keep the runs in.
    """
    device, cpu = torch.device("cuda:0"), torch.device("cpu")
    if trouble := cuda_trouble() or compiler_trouble(device):
        log.info(f"No GPU is usable ({trouble}): the device engine runs small, on CPU tensors.")
        device = cpu
    card = torch.cuda.get_device_name(device) if device != cpu else None
    on_device = {"preset": "gpu", "engine": "device", "device": device} | ({} if card else SMALL)
    on_threads = {"preset": "default", "engine": "threads", "device": cpu}
    Solver()
    with tempfile.TemporaryDirectory() as temporary:
        folder, results = out or Path(temporary), {}
        for name, flags, place, budget in (
            ("device", on_device, device, seconds or (20 if card else 120)),
            ("threads", on_threads, cpu, thread_seconds),
        ):
            trained = train(folder / name, flags | {"minutes": budget / 60, "seed": seed}, place)
            results[name] = trained | examine(folder / name, positions, seed)
        run = RunFolder(folder / "device")
        settings, net = run.read_record().settings, Checkpoint.load(run.latest)
        games = (run.read_state() or sys.exit("The run left no state.")).games
    with using_torch(device, cpu_count()):
        ours = self_play_speed(dataclasses.replace(settings, engine="device"), net, games, device)
    torch.cuda.empty_cache()
    batches, budget = (4096, 32_768) if card else (128,), settings.selfplay.simulations
    speeds = {batch: mctx_speed(net, budget, batch, device) for batch in batches}
    theirs = max(filter(None, speeds.values()), default=None)

    where = card or "CPU tensors, small, as no GPU is usable"
    print_table(
        f"Training: the device engine on {where}; threads on {cpu_count()} cores",
        ("", "Device engine", "Thread engine"),
        [
            (key.replace("_", " "), *(_shown(key, each[key]) for each in results.values()))
            for key in results["device"]
        ],
    )
    print_table(
        f"Simulations a second without a learner, with the same net on {where}",
        ("Device engine", "mctx", "Ratio"),
        [(_shown("", ours), _shown("", theirs), f"{ours / theirs:.1f}" if theirs else "-")],
    )
    rates = [each["simulations_per_second"] for each in results.values()]
    ratios = {"to_threads": rates[0] / rates[1], "to_mctx": theirs and ours / theirs}
    print_results(
        {"gpu": card, **results, "alone": ours, "mctx_by_batch": speeds, "ratios": ratios}
    )


if __name__ == "__main__":
    run_with_flags(main)
