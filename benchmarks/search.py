"""Our search beside mctx: one run, one core, the same game, net, positions and budget."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro

from benchmarks.machine import keep_to_one_core, print_results
from gobblers._base import notice
from gobblers._cli import print_table
from gobblers.agents import Checkpoint, search
from gobblers.agents._nets import Int8Evaluator
from gobblers.env._game import Actions, States
from gobblers.training import Settings
from gobblers.training.evaluation._measures import EXAM_SIZE, Positions, questions

SIMULATIONS = 32
HARD = 7
DEFAULT_NET = Path(__file__).with_name("default.safetensors")


class Work(NamedTuple):
    """What searching some positions took."""

    actions: Actions
    seconds: float
    simulations: int
    evaluations: int


Side = Callable[[States], Work]


def ours(checkpoint: Checkpoint) -> Side:
    """The search and the evaluator that `gobblers train` uses by default."""
    evaluator, batch = Int8Evaluator(checkpoint), Settings().selfplay.batch

    def run(states: States) -> Work:
        started = time.perf_counter()
        found = search(evaluator, states, SIMULATIONS, batch=batch)
        seconds = time.perf_counter() - started
        return Work(found.actions, seconds, found.simulations.sum(), found.evaluations.sum())

    return run


@dataclasses.dataclass(frozen=True)
class Tuning:
    """mctx's settings."""

    batch: int = 256
    precision: str = "float32"
    candidates: int = 16


def theirs(checkpoint: Checkpoint, tuning: Tuning) -> Side:
    """mctx. Its clock leaves out compiling, converting positions, and the last batch's padding."""
    from benchmarks.jax_rules import from_states  # noqa: PLC0415 - only once the core is pinned
    from benchmarks.mctx_search import make_search  # noqa: PLC0415

    policy = make_search(checkpoint, SIMULATIONS, tuning.precision, tuning.candidates)
    policy(from_states(np.zeros(tuning.batch, np.int64))).block_until_ready()

    def run(states: States) -> Work:
        count = len(states)
        padded = np.resize(states, (-(-count // tuning.batch), tuning.batch))
        batches = [from_states(batch) for batch in padded]
        started = time.perf_counter()
        actions = [np.asarray(policy(batch)) for batch in batches]
        seconds = (time.perf_counter() - started) * count / padded.size
        moves = np.concatenate(actions)[:count].astype(np.int64)
        return Work(moves, seconds, count * SIMULATIONS, count * (SIMULATIONS + 1))

    return run


def figures(parts: list[tuple[Positions, Work]]) -> dict[str, float]:
    """The rates over some searched positions."""
    moves, seconds = sum(len(w.actions) for _, w in parts), sum(w.seconds for _, w in parts)
    return {
        "moves_per_second": moves / seconds,
        "simulations_per_move": float(sum(w.simulations for _, w in parts) / moves),
        "evaluations_per_second": float(sum(w.evaluations for _, w in parts) / seconds),
        "mistake_rate": float(sum((p.value_of(w.actions) <= 0).sum() for p, w in parts) / moves),
    }


def tune(checkpoint: Checkpoint, trial: Positions) -> Tuning:
    """mctx's fastest batch size and precision, then its most accurate number of candidates."""
    tried: dict[Tuning, dict[str, float]] = {}

    def measure(tuning: Tuning) -> dict[str, float]:
        if tuning not in tried:
            tried[tuning] = figures([(trial, theirs(checkpoint, tuning)(trial.states))])
            notice(f"mctx, {tuning}: {tried[tuning]['moves_per_second']:,.0f} moves/s")
        return tried[tuning]

    batches, precisions = (16, 32, 64, 128, 256, 1024), ("float32", "bfloat16")
    grid = (Tuning(batch, precision) for batch in batches for precision in precisions)
    fastest = max(grid, key=lambda tuning: measure(tuning)["moves_per_second"])
    widths = (dataclasses.replace(fastest, candidates=count) for count in (4, 8, 16))
    return min(widths, key=lambda tuning: measure(tuning)["mistake_rate"])


def ratio(sides: dict[str, dict[str, float]]) -> float:
    """Ours over theirs in moves a second, or 0 if ours makes more mistakes."""
    us, them = sides["gobblers"], sides["mctx"]
    worse = us["mistake_rate"] > them["mistake_rate"]
    return 0.0 if worse else us["moves_per_second"] / them["moves_per_second"]


def main(net: Path = DEFAULT_NET, seed: int = 0) -> None:
    """Compare the two searches on an exam. `net` is by default from the default preset."""
    checkpoint, exam = Checkpoint.load(net), questions(EXAM_SIZE, seed)
    trial = questions(8192, seed + 1)
    trial = trial.where(~np.isin(trial.states, exam.states)).where(slice(4096))
    keep_to_one_core()
    tuning = tune(checkpoint, trial)
    sides = {"gobblers": ours(checkpoint), "mctx": theirs(checkpoint, tuning)}
    halves = exam.where(exam.values < HARD), exam.where(exam.values >= HARD)
    results: dict[str, dict[str, dict[str, float]]] = {"exam": {}, "hard": {}}
    for name, side in sides.items():
        side(trial.states)
        easy, hard = ((half, side(half.states)) for half in halves)
        results["exam"][name], results["hard"][name] = figures([easy, hard]), figures([hard])
    formats = ("{:,.0f}", "{:.1f}", "{:,.0f}", "{:.2%}")
    for key, title in (("exam", "The whole exam"), ("hard", f"Worth +{HARD} or more")):
        rows = [(n, *map(str.format, formats, side.values())) for n, side in results[key].items()]
        print_table(title, ("", "Moves/s", "Simulations/move", "Evaluations/s", "Mistakes"), rows)
    ratios = {"ratio": ratio(results["exam"]), "hard_ratio": ratio(results["hard"])}
    print_results({**ratios, **results, "mctx_settings": dataclasses.asdict(tuning)})


if __name__ == "__main__":
    tyro.cli(main)
