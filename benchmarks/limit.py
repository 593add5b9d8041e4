"""The champion on the deep census with just enough plies left, and its longer search there."""

import dataclasses
from typing import Any

import numpy as np

from benchmarks.machine import keep_to_one_core, print_results, run_with_flags
from benchmarks.waits import reply_seconds
from gobblers.agents import Checkpoint, NetPlayer, Solver
from gobblers.agents.ladder import SHIPPED
from gobblers.agents.mcts.search import LONGEST_WIN
from gobblers.env.rules import BOARD_BITS, PLY_LIMIT
from gobblers.support.display import print_table
from gobblers.training.evaluation import census_positions

_BATCH = 20_000  # boards, whose searches' details take some memory


def _mistakes(player: NetPlayer, states: np.ndarray) -> int:
    actions = player.choose(states, np.random.default_rng(0))
    return int((Solver().move_values(states)[np.arange(len(states)), actions] <= 0).sum())


def _with_search(net: Checkpoint, **changes: Any) -> NetPlayer:
    return NetPlayer(dataclasses.replace(net, search=dataclasses.replace(net.search, **changes)))


def main(positions: int | None = None, timed: int = 100) -> None:
    """Count the wins that it throws away, and time its longest searches on one core.

    Args:
        positions: The size of a sample. By default it takes all 347,639 boards of the deep census.
        timed: How many drawn boards are timed, with so many plies left that no proof comes.
    """
    boards = census_positions(positions, deep=True)
    states = boards | (PLY_LIMIT - Solver().values(boards).astype(np.int64)) << BOARD_BITS
    net = Checkpoint.load(SHIPPED / "champion.safetensors")

    # Once the champion has proven a win, it spends the rest of its budget on a faster one, and
    # changes its move only for another proof. So it is asked in full only where it has none.
    until_a_proof = _with_search(net, limit_factor=1, shorten=False)
    mistakes = 0
    unproven = []
    for batch in np.array_split(states, 1 + len(states) // _BATCH):
        first = until_a_proof.think(batch, np.random.default_rng(0))
        values = Solver().move_values(batch)[np.arange(len(batch)), first.actions]
        mistakes += int((first.proven & (values <= 0)).sum())
        unproven.append(batch[~first.proven])
    hard = np.concatenate(unproven)
    found: dict[str, float] = {
        "searched_again": len(hard),
        "mistakes": mistakes + _mistakes(NetPlayer(net), hard),
        "mistakes_without": mistakes + _mistakes(until_a_proof, hard),
    }

    late = census_positions(timed, drawn=True) | (PLY_LIMIT - LONGEST_WIN + 1) << BOARD_BITS
    keep_to_one_core()
    found["slowest_seconds"] = round(max(reply_seconds(NetPlayer(net), late)), 2)
    print_table(f"On {len(states):,} boards", ("", ""), found.items())
    print_results({"positions": len(states), **found})


if __name__ == "__main__":
    run_with_flags(main)
