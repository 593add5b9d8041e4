"""How training's cost grows with the games, the simulations and the replay buffer."""

import tempfile
from pathlib import Path

from benchmarks.machine import print_results, run_gobblers
from gobblers.agents import Checkpoint
from gobblers.support.display import print_table

_SCALING_BASE = {"selfplay.games": 256, "selfplay.simulations": 32, "learner.replay": 20_000}


def measure_scaling(folder: Path) -> dict[str, dict[str, float]]:
    """The training time and peak memory with ten times of one setting, over those without.

    The learner takes one step an iteration, so that it does not hide the cost of self-play. The
    runs that vary the replay are long enough to fill the larger one.
    """

    def cost(name: str, flags: dict[str, int], iterations: int) -> tuple[float, float]:
        words = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
        words += ["--iterations", iterations, "--learner.steps", 1, "--selfplay.keep", 1]
        words += ["--selfplay.plies", 20]
        peak = run_gobblers("train", "--out", folder / name, *words).peak_mib
        return Checkpoint.load(folder / name / "latest.safetensors").training["seconds"], peak

    ratios = {}
    for flag, value in _SCALING_BASE.items():
        iterations = 40 if flag == "learner.replay" else 6
        base = cost(f"{flag}-1", _SCALING_BASE, iterations)
        tenfold = cost(f"{flag}-10", _SCALING_BASE | {flag: 10 * value}, iterations)
        ratios[flag] = {"time": tenfold[0] / base[0], "memory": tenfold[1] / base[1]}
    return ratios


def main() -> None:
    """Raise each setting tenfold."""
    with tempfile.TemporaryDirectory() as scratch:
        tenfold = measure_scaling(Path(scratch))
    rows = [(flag, *(f"{r:.1f}" for r in ratios.values())) for flag, ratios in tenfold.items()]
    print_table("Cost of ten times as many", ("", "Time", "Memory"), rows)
    print_results({"tenfold": tenfold})


if __name__ == "__main__":
    main()
