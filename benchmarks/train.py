"""The default run beside an earlier release's: how soon it is strong."""

import itertools
import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.machine import GOBBLERS, print_results, run_gobblers, run_with_flags
from gobblers.agents import Checkpoint, NetPlayer
from gobblers.support.display import print_table
from gobblers.support.files import write_atomically
from gobblers.training import snapshots
from gobblers.training.evaluation import census, certificate, exam, habits

Figures = dict[str, float]
RELEASED_MINUTES = 1.5  # what the short run is to equal
_EXAMS, _DEEP_BOARDS = 5, 100_000
_MEASURES = ("exam", "deep", "bare_exam", "bare_deep")


def _mistakes(player: NetPlayer, seed: int) -> Figures:
    """On several exams, since one has only some twenty mistakes to count."""
    exams = (exam(player, seed=seed + 100 * each, baseline=False) for each in range(_EXAMS))
    return {
        "exam": statistics.mean(found.mistakes.rate for found in exams),
        "deep": census(player, _DEEP_BOARDS, seed=seed, deep=True, baseline=False).mistakes.rate,
    }


def _strength(nets: list[Checkpoint], seed: int) -> Figures:
    player = NetPlayer(nets[-1], 32)
    bare = player.with_simulations(0)
    figures = _mistakes(player, seed)
    for name, other in (("bare", bare), ("untrained", player.untrained())):
        figures |= {f"{name}_{key}": rate for key, rate in _mistakes(other, seed).items()}
    figures["bare_takes_wins"] = habits(bare, seed=seed)["takes_wins"].rate
    figures["holds_certificate"] = certificate(player.with_simulations(256)).holds
    for net in nets:
        if exam(NetPlayer(net, 32), seed=seed, baseline=False).mistakes.rate <= 0.01:
            return figures | {"seconds_to_1_percent": net.training["seconds"]}
    return figures


def measure_run(program: Sequence[str], folder: Path, seed: int, minutes: float) -> Figures:
    """Train, then examine the snapshots, so that the examiner takes none of the run's time."""
    flags = ("--out", folder, "--seed", seed, "--minutes", minutes)
    cost = run_gobblers("train", *flags, program=program)
    nets = [Checkpoint.load(path) for path in snapshots(folder)]
    tally = nets[-1].training
    return {
        **_strength(nets, 1000 + seed),
        "seconds": tally["seconds"],
        "seconds_besides_training": cost.seconds - tally["seconds"],
        "simulations_per_second": tally["simulations"] / tally["seconds"],
        "steps_per_second": tally["steps"] / tally["seconds"],
        "busy_cores": cost.cpu_seconds / cost.seconds,
        "peak_mib": cost.peak_mib,
    }


def _shown(runs: list[Figures], key: str) -> str:
    values = [run[key] for run in runs if key in run]
    if len(values) < len(runs):
        return "never"
    digits = ",.0f" if max(values) >= 100 else ".3g"
    spread = f" ({min(values):{digits}} to {max(values):{digits}})" if len(values) > 1 else ""
    return f"{statistics.mean(values):{digits}}{spread}"


def _share(ours: list[Figures], theirs: list[Figures]) -> Figures:
    """Our mistakes over theirs, on all the seeds together."""
    return {key: sum(r[key] for r in ours) / sum(r[key] for r in theirs) for key in _MEASURES}


def main(
    released: Path,
    seeds: tuple[int, ...] = (0, 1, 2),
    short: float = 1,
    minutes: float = 5,
    keep: Path | None = None,
) -> None:
    """Run in turn ours for `short` minutes, theirs for 1.5, and ours for `minutes`.

    Args:
        released: The earlier release's `gobblers` program.
        seeds: Each run is made with each of these.
        short: The minutes of our short run.
        minutes: The minutes of our long run.
        keep: A folder to leave the runs in. Those that it holds already are not made again.
    """
    programs = {"ours": GOBBLERS, "released": (str(released),)}
    arms = [("ours", short), ("released", RELEASED_MINUTES), ("ours", minutes)]
    runs: dict[str, list[Figures]] = {f"{name}-{length:g}": [] for name, length in arms}
    with tempfile.TemporaryDirectory() as scratch:
        for name, program in programs.items():  # compiles the kernels
            run_gobblers(
                "train", "--out", Path(scratch, name), "--preset", "smoke", program=program
            )
        for seed, (name, length) in itertools.product(seeds, dict.fromkeys(arms)):
            folder = (keep or Path(scratch)) / f"{name}-{length:g}" / f"seed-{seed}"
            if not (file := folder.with_suffix(".json")).exists():
                figures = measure_run(programs[name], folder, seed, length)
                write_atomically(file, json.dumps(figures).encode())
            runs[folder.parent.name].append(json.loads(file.read_text()))
    keys = dict.fromkeys(key for arm in runs.values() for run in arm for key in run)
    rows = [(key, *(_shown(arm, key) for arm in runs.values())) for key in keys]
    print_table("By trainer and minutes: the mean over the seeds, and the range", ("", *runs), rows)
    quick, slow, _ = (runs[f"{name}-{length:g}"] for name, length in arms)
    print_results({"share_of_released_mistakes": _share(quick, slow), "runs": runs})


if __name__ == "__main__":
    run_with_flags(main)
