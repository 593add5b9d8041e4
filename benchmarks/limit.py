"""The champion on the deep census with just enough plies left, and its longer search there."""

import dataclasses

import numpy as np

from benchmarks.machine import keep_to_one_core, print_results, run_with_flags
from benchmarks.waits import reply_seconds
from gobblers.agents import Checkpoint, NetPlayer, Solver
from gobblers.agents.ladder import SHIPPED
from gobblers.agents.mcts.search import LONGEST_WIN
from gobblers.env.rules import BOARD_BITS, PLY_LIMIT
from gobblers.support.display import print_table
from gobblers.training.evaluation import census_positions


def main(positions: int = 50_000, timed: int = 300) -> None:
    """Count the wins that it throws away, and time its longest searches on one core.

    Args:
        positions: The size of the sample. The whole deep census has 347,639 boards.
        timed: How many drawn boards are timed, with so many plies left that no proof comes.
    """
    boards, solver = census_positions(positions, deep=True), Solver()
    states = boards | (PLY_LIMIT - solver.values(boards).astype(np.int64)) << BOARD_BITS
    net, found = Checkpoint.load(SHIPPED / "champion.safetensors"), dict[str, float]()
    once = dataclasses.replace(net, search=dataclasses.replace(net.search, limit_factor=1))
    for name, player in (("mistakes", NetPlayer(net)), ("mistakes_without", NetPlayer(once))):
        actions = player.choose(states, np.random.default_rng(0))
        found[name] = int((solver.move_values(states)[np.arange(len(states)), actions] <= 0).sum())
    late = census_positions(timed, drawn=True) | (PLY_LIMIT - LONGEST_WIN + 1) << BOARD_BITS
    keep_to_one_core()
    found["slowest_seconds"] = round(max(reply_seconds(NetPlayer(net), late)), 2)
    print_table(f"On {len(states):,} boards", ("", ""), found.items())
    print_results({"positions": len(states), **found})


if __name__ == "__main__":
    run_with_flags(main)
