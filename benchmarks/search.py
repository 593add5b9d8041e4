"""Our search beside mctx, at an equal mistake rate: one run, one core, the same net and rules."""

import dataclasses
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from benchmarks.machine import keep_to_one_core, print_results, run_with_flags
from gobblers.agents import Checkpoint, Solver, search
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.env.checks import Actions, States
from gobblers.support.display import print_table
from gobblers.support.errors import log
from gobblers.training.evaluation import census_positions

if TYPE_CHECKING:  # JAX is imported only once the core is pinned
    from benchmarks.mctx_search import Tuning

DEFAULT_NET = Path(__file__).with_name("default.safetensors")
SIMULATIONS = 32  # mctx's budget for the tuning and for `ratio`
THEIR_BUDGETS = (8, 16, 32, 64)
OUR_BUDGETS = (*range(2, 32, 2), *range(32, 129, 4))
_ROUNDS, _SECONDS = 5, 3
_TIMED = 2048  # positions at a time


class Work(NamedTuple):
    """What searching some positions took."""

    actions: Actions
    seconds: float
    evaluations: int


Side = Callable[[States], Work]


def ours(checkpoint: Checkpoint, simulations: int) -> Side:
    """The search and the evaluator that players and `gobblers train` use. Each call has a new
    evaluator, so that it remembers no answer from an earlier one."""

    def run(states: States) -> Work:
        evaluator, started = Int8Evaluator(checkpoint), time.perf_counter()
        found = search(evaluator, states, simulations, batch=128, settings=checkpoint.search)
        return Work(found.actions, time.perf_counter() - started, int(found.evaluations.sum()))

    return run


@functools.cache
def theirs(checkpoint: Checkpoint, simulations: int, tuning: "Tuning") -> Side:
    """mctx. Its clock leaves out compiling, converting positions, and the last batch's padding."""
    from benchmarks.jax_rules import from_states  # noqa: PLC0415
    from benchmarks.mctx_search import make_search  # noqa: PLC0415

    policy = make_search(checkpoint, simulations, tuning)
    policy(from_states(np.zeros(tuning.batch, np.int64))).block_until_ready()

    def run(states: States) -> Work:
        count = len(states)
        padded = np.resize(states, (-(-count // tuning.batch), tuning.batch))
        batches = [from_states(batch) for batch in padded]
        started = time.perf_counter()
        actions = [np.asarray(policy(batch)) for batch in batches]
        seconds = (time.perf_counter() - started) * count / padded.size
        moves = np.concatenate(actions)[:count].astype(np.int64)
        return Work(moves, seconds, count * (simulations + 1))

    return run


def mistake_rate(side: Side, states: States) -> float:
    """The share of won positions that a side throws away."""
    return float(
        (Solver().move_values(states)[np.arange(len(states)), side(states).actions] <= 0).mean()
    )


def tune(checkpoint: Checkpoint, trial: States) -> "Tuning":
    """mctx's fastest batch size and precision; its best value transform and candidates; and
    the limit on its depth that gives the least product of mistakes and time."""
    from benchmarks.mctx_search import Tuning  # noqa: PLC0415

    def seconds(tuning: Tuning) -> float:
        return theirs(checkpoint, SIMULATIONS, tuning)(trial[:_TIMED]).seconds

    @functools.cache
    def mistakes(tuning: Tuning) -> float:
        rate = mistake_rate(theirs(checkpoint, SIMULATIONS, tuning), trial)
        log.info(f"mctx, {tuning}: {rate:.2%} mistakes")
        return rate

    grid = [Tuning(batch, kind) for batch in (8, 32, 128) for kind in ("float32", "bfloat16")]
    best = min(grid, key=seconds)
    grid = [
        dataclasses.replace(best, value_scale=scale, rescale_values=rescale)
        for scale in (0.03, 0.1, 0.3, 1)
        for rescale in (True, False)
    ]
    best = min(grid, key=mistakes)
    best = min((dataclasses.replace(best, candidates=n) for n in (4, 8, 16)), key=mistakes)
    grid = [dataclasses.replace(best, depth=depth) for depth in (2, 3, 4, 6, 8, SIMULATIONS)]
    sides = [theirs(checkpoint, SIMULATIONS, tuning) for tuning in grid]
    timed = dict(zip(grid, speeds(sides, trial), strict=True))  # one timing cannot tell them apart
    return min(grid, key=lambda tuning: mistakes(tuning) / timed[tuning][0])


def equal_budget(rates: dict[int, float], wanted: float) -> int | None:
    """The least budget from which on the mistake rate is never above `wanted`."""
    worse = max((budget for budget, rate in rates.items() if rate > wanted), default=-1)
    return min((budget for budget in rates if budget > worse), default=None)


def speeds(sides: list[Side], states: States) -> list[tuple[float, float]]:
    """Each side's moves and evaluations a second: the medians of runs that take turns."""
    runs: list[list[tuple[float, float]]] = [[] for _ in sides]
    parts = np.array_split(states, max(1, len(states) // _TIMED))
    for _ in range(_ROUNDS):
        for side, found in zip(sides, runs, strict=True):
            done: list[Work] = []
            while (seconds := sum(work.seconds for work in done)) < _SECONDS:
                done.append(side(parts[len(done) % len(parts)]))
            moves, evaluations = sum(len(w.actions) for w in done), sum(w.evaluations for w in done)
            found.append((moves / seconds, evaluations / seconds))
    return [(statistics.median(m for m, _ in r), statistics.median(e for _, e in r)) for r in runs]


def main(net: Path = DEFAULT_NET, seed: int = 0) -> None:
    """Compare the two searches on 20,000 boards of the deep census, after tuning on others."""
    checkpoint, boards = Checkpoint.load(net), census_positions(28_192, seed, deep=True)
    states, trial = boards[:20_000], boards[20_000:]
    keep_to_one_core()
    tuning, rows = tune(checkpoint, trial), {}
    rates = {budget: mistake_rate(ours(checkpoint, budget), states) for budget in OUR_BUDGETS}
    for budget in THEIR_BUDGETS:
        peer = theirs(checkpoint, budget, tuning)
        rate = mistake_rate(peer, states)
        if (equal := equal_budget(rates, rate)) is None:
            log.info(f"No budget of ours equals mctx's {rate:.2%} at {budget} simulations.")
            continue
        us, them = speeds([ours(checkpoint, equal), peer], states)
        rows[budget] = {
            "mctx_mistakes": rate,
            "mctx_moves_per_second": them[0],
            "simulations": equal,
            "mistakes": rates[equal],
            "moves_per_second": us[0],
            "ratio": us[0] / them[0],
            "ratio_per_evaluation": us[1] / them[1],
        }
    formats = ("{:.2%}", "{:,.0f}", "{}", "{:.2%}", "{:,.0f}", "{:.1f}", "{:.1f}")
    head = (
        "mctx's budget",
        "Mistakes",
        "Moves/s",
        "Ours",
        "Mistakes",
        "Moves/s",
        "Ratio",
        "Per evaluation",
    )
    table = [(str(n), *map(str.format, formats, row.values())) for n, row in rows.items()]
    print_table("At an equal mistake rate on the deep census", head, table)
    ratios = {
        key: rows.get(SIMULATIONS, {}).get(key, 0) for key in ("ratio", "ratio_per_evaluation")
    }
    print_results({**ratios, "by_mctx_budget": rows, "mctx_settings": dataclasses.asdict(tuning)})


if __name__ == "__main__":
    run_with_flags(main)
