"""How soon a run is strong: ours beside Gumbel AlphaZero on mctx, and with three users' models."""

import itertools
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from benchmarks.machine import GOBBLERS, print_results, run_gobblers, run_with_flags
from gobblers.agents import Checkpoint, NetPlayer
from gobblers.agents.models import as_model
from gobblers.support.display import print_table
from gobblers.support.files import write_atomically
from gobblers.training import snapshots
from gobblers.training.evaluation import census, exam, habits

Figures = dict[str, Any]
_SIMULATIONS = 32
_EXAM_SIZE = 20_000
_CURVE_SIZE = 4000  # positions of each kind, for a snapshot on the way
_MEASURES = ("exam", "deep")
_TIMES = (2, 5, 10, 20, 30, 60, 120, 300)  # the seconds at which the curves are shown
_MODELS = Path(__file__).with_name("models.py")


class Arm(NamedTuple):
    """A trainer and its minutes."""

    minutes: float
    program: Sequence[str] = (*GOBBLERS, "train")
    model: str | None = None
    has_curve: bool = False


ARMS = {
    "ours-0.5": Arm(0.5),
    "ours-1": Arm(1, has_curve=True),
    "ours-5": Arm(5),
    "mctx-5": Arm(5, program=(sys.executable, "-m", "benchmarks.mctx_train"), has_curve=True),
    "mlp-1": Arm(1, model=f"py:{_MODELS}:Mlp"),
    "conv-1": Arm(1, model=f"py:{_MODELS}:Conv"),
    "transformer-1": Arm(1, model=f"py:{_MODELS}:Transformer"),
}


def _mistakes(player: NetPlayer, seed: int, positions: int) -> Figures:
    """Its rates on so many positions of each kind. A large exam is several of the usual size."""
    size = min(positions, _EXAM_SIZE)
    seeds = range(seed, seed + 100 * (positions // size), 100)
    exams = [exam(player, size, seed=each, baseline=False) for each in seeds]
    deep = census(player, positions, seed=seed, deep=True, baseline=False)
    return {
        "exam": statistics.mean(found.mistakes.rate for found in exams),
        "deep": deep.mistakes.rate,
    }


def strength(net: Checkpoint, seed: int, positions: int) -> Figures:
    """A net's mistakes with our search and without, and those of that search on random weights."""
    player = NetPlayer(net, _SIMULATIONS)
    bare = player.with_simulations(0)
    figures = _mistakes(player, seed, positions)
    for name, other in (("bare", bare), ("untrained", player.untrained())):
        rates = _mistakes(other, seed, min(positions, _EXAM_SIZE))
        figures |= {f"{name}_{measure}": rate for measure, rate in rates.items()}
    figures["bare_takes_wins"] = habits(bare, seed=seed)["takes_wins"].rate
    return figures


def _curve(nets: list[Checkpoint], seed: int) -> list[Figures]:
    """Each snapshot's seconds and mistakes."""
    return [
        {"seconds": net.training["seconds"]}
        | _mistakes(NetPlayer(net, _SIMULATIONS), seed, _CURVE_SIZE)
        for net in nets
    ]


def measure_run(arm: Arm, folder: Path, seed: int, positions: int) -> Figures:
    """Train, then examine the snapshots, so that the examiner takes none of the run's time."""
    flags = ["--out", folder, "--seed", seed, "--minutes", arm.minutes]
    if arm.model:
        flags += ["--model", arm.model]
    cost = run_gobblers(*flags, program=arm.program)
    nets = [Checkpoint.load(path, as_model(arm.model)) for path in snapshots(folder)]
    tally = nets[-1].training
    return {
        **strength(nets[-1], 1000 + seed, positions),
        "seconds_besides_training": cost.seconds - tally["seconds"],
        "simulations_per_second": tally["simulations"] / tally["seconds"],
        "busy_cores": cost.cpu_seconds / cost.seconds,
        "peak_mib": cost.peak_mib,
        "curve": _curve(nets, 1000 + seed) if arm.has_curve else [],
    }


def times_sooner(ours: list[Figures], theirs: list[Figures], measure: str) -> float | None:
    """How much sooner our curve first gets as low as the least of theirs. None if it never does."""
    best = min(theirs, key=lambda point: point[measure])
    for point in ours:
        if point[measure] <= best[measure]:
            return float(best["seconds"] / point["seconds"])
    return None


def _shown(values: list[float | None]) -> str:
    """The mean over the seeds, and the range."""
    known = [value for value in values if value is not None]
    if len(known) < len(values):
        return "never"
    digits = ",.0f" if max(known) >= 100 else ".3g"
    spread = f" ({min(known):{digits}} to {max(known):{digits}})" if len(known) > 1 else ""
    return f"{statistics.mean(known):{digits}}{spread}"


def _mean_at(runs: list[Figures], measure: str, seconds: float) -> str:
    """The mean mistakes of the runs' snapshots that are nearest to a time, if they got so far."""
    curves = [run["curve"] for run in runs]
    if any(curve[-1]["seconds"] < seconds for curve in curves):
        return ""
    nearest = [min(curve, key=lambda point: abs(point["seconds"] - seconds)) for curve in curves]
    return f"{statistics.mean(point[measure] for point in nearest):.2%}"


def _print_figures(runs: dict[str, list[Figures]]) -> None:
    keys = [key for key in next(iter(runs.values()))[0] if key != "curve"]
    rows = [(key, *(_shown([run[key] for run in arm]) for arm in runs.values())) for key in keys]
    print_table("By trainer and minutes: the mean over the seeds, and the range", ("", *runs), rows)

    with_curves = [name for name in runs if ARMS[name].has_curve]
    rows = [
        (f"{name}, {measure}", *(_mean_at(runs[name], measure, seconds) for seconds in _TIMES))
        for measure, name in itertools.product(_MEASURES, with_curves)
    ]
    print_table("Mistakes against seconds of training", ("", *map(str, _TIMES)), rows)


def _ratios(runs: dict[str, list[Figures]]) -> Figures:
    """Our lead over the peer for each seed, and the MLP's mistakes over ours in half its time."""
    ratios: Figures = {}
    for measure in _MEASURES:
        if {"ours-1", "mctx-5"} <= runs.keys():
            pairs = zip(runs["ours-1"], runs["mctx-5"], strict=True)
            leads = [times_sooner(ours["curve"], peer["curve"], measure) for ours, peer in pairs]
            ratios[f"times_sooner_than_mctx_{measure}"] = leads
        if {"ours-0.5", "mlp-1"} <= runs.keys():
            of_mlp = sum(run[measure] for run in runs["mlp-1"])
            of_ours = sum(run[measure] for run in runs["ours-0.5"])
            ratios[f"mlp_over_ours_in_half_the_time_{measure}"] = [of_mlp / of_ours]
    return ratios


def main(
    arms: tuple[Literal[tuple(ARMS)], ...] = tuple(ARMS),  # type: ignore[valid-type]
    seeds: tuple[int, ...] = (0, 1, 2),
    positions: int = 100_000,
    keep: Path | None = None,
) -> None:
    """Run the arms in turn on each seed. Their training alone takes 14.5 minutes a seed.

    Args:
        arms: The trainers, each with its minutes.
        seeds: Each run is made with each of these.
        positions: Of the exam and of the deep census, for a run's last net.
        keep: A folder to leave the runs in. Those that it holds already are not made again.
    """
    runs: dict[str, list[Figures]] = {name: [] for name in arms}
    with tempfile.TemporaryDirectory() as scratch:
        run_gobblers("train", "--out", Path(scratch, "warm-up"), "--preset", "smoke")  # compiles
        for seed, name in itertools.product(seeds, runs):
            folder = (keep or Path(scratch)) / name / f"seed-{seed}"
            file = folder.with_suffix(".json")
            if not file.exists():
                figures = measure_run(ARMS[name], folder, seed, positions)
                write_atomically(file, json.dumps(figures).encode())
            runs[name].append(json.loads(file.read_text()))
    _print_figures(runs)
    ratios = _ratios(runs)
    print_table("Ratios", ("", "Mean"), [(name, _shown(each)) for name, each in ratios.items()])
    print_results({"ratios": ratios, "runs": runs})


if __name__ == "__main__":
    run_with_flags(main)
