"""The evidence for the default settings: short runs that each change one of them.

Every run has the same number of iterations, so a busy machine does not change its result. The
cores' time that it took is shown beside it, relative to the default's.
"""

import tempfile
from pathlib import Path

import tyro

from benchmarks.machine import print_results, run_gobblers
from gobblers._cli import print_table
from gobblers.agents import load_player
from gobblers.training.evaluation import exam, habits

VARIANTS = (
    "",
    "--seed 1",
    "--seed 2",
    "--net.width 128 --net.blocks 1",
    "--net.width 256 --net.blocks 3",
    "--learner.optimiser adamw --learner.learning-rate 0.004",
    "--learner.no-augment",
    "--learner.averaging 0",
    "--learner.value-weight 6",
    "--learner.replay 10000",
    "--learner.steps 7",
    "--selfplay.later-values 1",
    "--selfplay.random-moves 0",
    "--selfplay.restarts 0",
    "--selfplay.keep 1",
    "--selfplay.simulations 8",
    "--selfplay.blunders 0 --selfplay.blunder-iterations 0",
)


def measure(flags: str, iterations: int) -> dict[str, float]:
    """One run's mistakes, bare and at 32 simulations."""
    with tempfile.TemporaryDirectory() as folder:
        cost = run_gobblers("train", "--out", folder, "--iterations", iterations, *flags.split())
        bare, searching = (load_player(Path(folder), budget) for budget in (0, 32))
    return {
        "bare": exam(bare, seed=1000, baseline=False).mistakes.rate,
        "at_32": exam(searching, seed=1000, baseline=False).mistakes.rate,
        "takes_wins": habits(bare, seed=1000)["takes_wins"].rate,
        "cpu_seconds": cost.cpu_seconds,
    }


def main(iterations: int = 60, variants: tuple[str, ...] = VARIANTS) -> None:
    """Train and examine each variant; the first is what costs are compared with."""
    results = {flags or "default": measure(flags, iterations) for flags in variants}
    usual = next(iter(results.values()))["cpu_seconds"]
    rows = [
        (
            *(name, f"{r['bare']:.1%}", f"{r['at_32']:.2%}"),
            *(f"{r['takes_wins']:.1%}", f"{r['cpu_seconds'] / usual:.1f}"),
        )
        for name, r in results.items()
    ]
    print_table("Variants", ("", "Bare mistakes", "At 32", "Bare takes wins", "Cost"), rows)
    print_results({"variants": results})


if __name__ == "__main__":
    tyro.cli(main)
