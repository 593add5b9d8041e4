"""What a user waits for, each as a share of its limit: the solver, the champion, the game."""

import os
import subprocess
import tempfile
import time

import numpy as np

from benchmarks.machine import GOBBLERS, keep_to_one_core, print_results, run_gobblers
from gobblers._cli import print_table
from gobblers.agents import Ladder, Player, Solver, load_player
from gobblers.env._game import States
from gobblers.training.evaluation import exam_positions
from gobblers.training.evaluation._measures import START


def slowest_reply(player: Player, states: States) -> float:
    """Seconds for the slowest of these positions, asked one at a time."""
    rng, slowest = np.random.default_rng(0), 0.0
    player.choose(states[:1], rng)
    for state in states[:, None]:
        started = time.perf_counter()
        player.choose(state, rng)
        slowest = max(slowest, time.perf_counter() - started)
    return slowest


def seconds_to_board() -> float:
    """From launching `gobblers play` to its first prompt."""
    command, started = [*GOBBLERS, "play"], time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as game:
        assert game.stdout
        while game.stdout.read(1) not in {b">", b""}:
            pass
        seconds = time.perf_counter() - started
        game.communicate(b"quit\n")
    return seconds


def main() -> None:
    """Measure in an empty `GOBBLERS_HOME`. The solver is built with nothing compiled yet."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["GOBBLERS_HOME"] = home
        build = run_gobblers("analyse", START, NUMBA_CACHE_DIR=home)
        started = time.perf_counter()
        Solver()
        opening = time.perf_counter() - started
        states = exam_positions(200)
        seconds_to_board()  # the first launch compiles
        keep_to_one_core()
        waits = {
            "solver: seconds to build": (build.seconds, 60),
            "solver: peak MiB": (build.peak_mib, 1024),
            "solver: seconds to open": (opening, 1),
            "champion: slowest reply": (slowest_reply(load_player("champion"), states), 0.2),
            "top tier: slowest reply": (slowest_reply(Ladder.load().tiers[-1].player, states), 0.5),
            "play: seconds to the board": (seconds_to_board(), 2),
        }
    rows = [(name, f"{value:.3g}", limit) for name, (value, limit) in waits.items()]
    print_table("Waits", ("", "Measured", "Limit"), rows)
    print_results({"share_of_limit": {n: value / limit for n, (value, limit) in waits.items()}})


if __name__ == "__main__":
    main()
