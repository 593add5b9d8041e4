"""The default run: how soon it is strong, where its time goes, and how its cost scales."""

import tempfile
from pathlib import Path
from typing import Any

import tyro

from benchmarks.machine import print_results, run_gobblers
from gobblers._cli import print_table
from gobblers.agents import Checkpoint, NetPlayer
from gobblers.training import read_curves, snapshots
from gobblers.training.evaluation import certificate, exam, habits, match

GOAL_SECONDS = 120
_SCALING_BASE = {"selfplay.games": 1024, "selfplay.simulations": 32, "learner.replay": 20_000}


def _mistakes(net: Checkpoint, simulations: int, seed: int) -> float:
    return exam(NetPlayer(net, simulations), seed=seed, baseline=False).mistakes.rate


def _first_reached(nets: list[Checkpoint], seed: int) -> dict[str, float | None]:
    """The training time of the first snapshot that passes each test."""
    accurate = (net for net in nets if _mistakes(net, 32, seed) <= 0.01)
    proven = (net for net in nets if certificate(NetPlayer(net, 256)).holds)
    return {
        name: next((net.training["seconds"] for net in passing), None)
        for name, passing in (
            ("seconds_to_1_percent", accurate),
            ("seconds_to_certificate", proven),
        )
    }


def _strength(net: Checkpoint, seed: int) -> dict[str, Any]:
    player = NetPlayer(net, 32)
    easy, tactical = (match(player, other, 400, seed) for other in ("random", "lookahead:2"))
    return {
        **{f"mistakes_at_{budget}": _mistakes(net, budget, seed) for budget in (0, 32, 256)},
        "untrained_mistakes_at_32": exam(
            player.untrained(), seed=seed, baseline=False
        ).mistakes.rate,
        "certificate_by_ply": certificate(NetPlayer(net, 256)).last_ply,
        "wins_against_random": easy.wins / 400,
        "score_against_lookahead_2": tactical.score,
        "distinct_games": min(easy.distinct_games, tactical.distinct_games),
        "bare_net_takes_wins": habits(NetPlayer(net, 0), seed=seed)["takes_wins"].rate,
    }


def measure_run(folder: Path, seed: int, minutes: float) -> dict[str, Any]:
    """Train, then examine the snapshots, so that the examiner takes none of the run's time."""
    cost = run_gobblers("train", "--out", folder, "--seed", seed, "--minutes", minutes)
    nets, curves = [Checkpoint.load(path) for path in snapshots(folder)], read_curves(folder)
    tally, exam_seed = nets[-1].training, 1000 + seed
    spent = {part: curves[f"seconds/{part}"][1].sum() for part in ("tree", "net", "learner")}
    return {
        **_first_reached(nets, exam_seed),
        **_strength(nets[-1], exam_seed),
        "positions_per_second": tally["positions"] / tally["seconds"],
        "simulations_per_second": tally["simulations"] / tally["seconds"],
        **{f"share_{part}": seconds / sum(spent.values()) for part, seconds in spent.items()},
        "busy_cores": cost.cpu_seconds / cost.seconds,
        "seconds_besides_training": cost.seconds - tally["seconds"],
        "peak_mib": cost.peak_mib,
    }


def measure_scaling(folder: Path) -> dict[str, dict[str, float]]:
    """The training time and peak memory with ten times of one setting, over those without.

    The learner takes one step an iteration, so that it does not hide the cost of self-play. The
    runs that vary the replay are long enough to fill the larger one.
    """

    def cost(name: str, flags: dict[str, int], iterations: int) -> tuple[float, float]:
        words = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
        words += ["--iterations", iterations, "--learner.steps", 1, "--selfplay.keep", 1]
        peak = run_gobblers("train", "--out", folder / name, *words).peak_mib
        return Checkpoint.load(folder / name / "latest.safetensors").training["seconds"], peak

    ratios = {}
    for flag, value in _SCALING_BASE.items():
        iterations = 34 if flag == "learner.replay" else 6
        base = cost(f"{flag}-1", _SCALING_BASE, iterations)
        tenfold = cost(f"{flag}-10", _SCALING_BASE | {flag: 10 * value}, iterations)
        ratios[flag] = {"time": tenfold[0] / base[0], "memory": tenfold[1] / base[1]}
    return ratios


def _shown(value: float | None) -> str:
    return "never" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.4g}"


def main(
    seeds: tuple[int, ...] = (0,),
    minutes: float = 5,
    scaling: bool = True,
    keep: Path | None = None,
) -> None:
    """Run the default preset once for each seed. `keep` is a folder to leave the runs in."""
    with tempfile.TemporaryDirectory() as scratch:
        runs = {s: measure_run((keep or Path(scratch)) / f"seed{s}", s, minutes) for s in seeds}
        tenfold = measure_scaling(Path(scratch)) if scaling else {}
    if runs:
        rows = [(key, *(_shown(run[key]) for run in runs.values())) for key in runs[seeds[0]]]
        print_table("The default run", ("", *(f"seed {seed}" for seed in seeds)), rows)
    if tenfold:
        rows = [(flag, *map(_shown, ratios.values())) for flag, ratios in tenfold.items()]
        print_table("Cost of ten times as many", ("", "Time", "Memory"), rows)
    slowest = max((run["seconds_to_1_percent"] or float("inf") for run in runs.values()), default=0)
    ratio = GOAL_SECONDS / slowest if slowest else None
    print_results({"ratio": ratio, "runs": runs, "tenfold": tenfold})


if __name__ == "__main__":
    tyro.cli(main)
