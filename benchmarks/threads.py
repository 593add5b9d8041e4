"""Two self-play threads beside two processes, which share no GIL, in interleaved runs."""

import itertools
import multiprocessing
import operator
import statistics
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

from benchmarks.machine import print_results, run_with_flags
from benchmarks.search import DEFAULT_NET
from gobblers.agents import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.training import SelfPlaySettings
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.threads import play

GOAL = 0.9


def _simulations(seconds: float) -> float:
    """One worker's simulations a second, as the default preset plays."""
    net, settings = Checkpoint.load(DEFAULT_NET), SelfPlaySettings()
    evaluator, games = Int8Evaluator(net), new_games(settings.games // 2)
    done, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        played = play(Request(games, settings, net.search, seed=done), evaluator)
        games, done = played.games, done + played.totals.simulations
    return done / (time.perf_counter() - started)


def main(rounds: int = 5, seconds: float = 3) -> None:
    """The median, over the rounds, of the threads' rate over the processes'."""
    with (
        ThreadPoolExecutor(2) as threads,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
    ):
        pools: dict[str, Executor] = {"threads": threads, "processes": processes}
        rates: dict[str, list[float]] = {name: [] for name in pools}
        for _, (name, pool) in itertools.product(range(1 + rounds), pools.items()):
            rates[name].append(sum(pool.map(_simulations, [seconds] * 2)))
    rates = {name: measured[1:] for name, measured in rates.items()}  # the first round compiles
    ratio = statistics.median(map(operator.truediv, rates["threads"], rates["processes"]))
    print_results({"ratio": ratio, "over_goal": ratio / GOAL, "simulations_per_second": rates})


if __name__ == "__main__":
    run_with_flags(main)
