"""Keeps a benchmark's results in `benchmarks/results/`, from which `make docs` draws the pictures.

python -m tools.results train DIR       after make bench-train ARGS="--keep DIR"
python -m tools.results ablations DIR   after make ablations, whose DIR is runs/ablations
python -m tools.results ladder          measures the default ladder
"""

import csv
import dataclasses
import json
from pathlib import Path

import cyclopts

from gobblers.agents import Checkpoint, NetPlayer, NetShape
from gobblers.training import PRESETS, report
from gobblers.training.evaluation import census, exam, ladder_report
from gobblers.training.evaluation.statistics import half_width_of

RESULTS = Path(__file__).resolve().parent.parent / "benchmarks/results"
_CURVE_ARMS = ("ours-1", "mctx-5")
_SIMULATIONS = 32
# The size of the exam beside which each stands: that of the curves, and that of the ablations.
_BASELINE_SIZES = {"default": 4000, "alphazero": 50_000}

app = cyclopts.App()


def _keep(name: str, results: object) -> None:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 5))
    (RESULTS / name).write_text(json.dumps(rounded) + "\n")


@app.command
def train(folder: Path) -> None:
    """Keep the curves of our trainer and of the peer, for each seed."""
    curves = {
        arm: [
            json.loads(file.read_text())["curve"] for file in sorted(folder.glob(f"{arm}/*.json"))
        ]
        for arm in _CURVE_ARMS
    }
    _keep("curves.json", curves)


@app.command
def ablations(folder: Path) -> None:
    """Keep each arm's mean rates in percent, with half the width of their 95% intervals."""
    with (RESULTS / "ablations.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(
            ["arm", "exam", "exam_error", "deep", "deep_error", "bare_exam", "bare_takes_wins"]
        )
        for name, arm in report(folder).arms.items():
            rates = []
            for measure in (arm.final["mistakes"], arm.final["deep_mistakes"]):
                rates += [measure.mean, half_width_of(measure.values)]
            rates += [arm.final["bare_mistakes"].mean, arm.final["bare_takes_wins"].mean]
            table.writerow([name, *(f"{100 * rate:.2f}" for rate in rates)])
    untrained()


@app.command
def untrained() -> None:
    """Keep the mistakes of the two presets' searches with random weights, over three seeds."""
    found = {}
    for preset, positions in _BASELINE_SIZES.items():
        nets = [Checkpoint.untrained(NetShape(), seed) for seed in range(3)]
        players = [
            NetPlayer(dataclasses.replace(net, search=PRESETS[preset].search), _SIMULATIONS)
            for net in nets
        ]
        exams = [exam(each, positions, baseline=False) for each in players]
        deeps = [census(each, positions, deep=True, baseline=False) for each in players]
        found[preset] = {
            "exam": sum(each.mistakes.rate for each in exams) / len(exams),
            "deep": sum(each.mistakes.rate for each in deeps) / len(deeps),
        }
    _keep("untrained.json", found)


@app.command
def ladder() -> None:
    """Keep the simulated players' chances against the default ladder, and its tiers' habits."""
    measured = ladder_report()
    chances = {name: streaks.chances for name, streaks in measured.streaks.items()}
    habits = {
        name: [tier.habits[name].rate for tier in measured.tiers]
        for name in measured.tiers[0].habits
    }
    _keep("ladder.json", {"chances": chances, "habits": habits})


if __name__ == "__main__":
    app()
