"""What a user waits for, each as a share of its limit: the solver, the champion, the game."""

import os
import subprocess
import tempfile
import time

import numpy as np

from benchmarks.machine import GOBBLERS, keep_to_one_core, print_results, run_gobblers
from gobblers.agents import Ladder, Player, Solver, load_player
from gobblers.env.checks import States
from gobblers.support.display import print_table
from gobblers.training.evaluation import census_positions, exam_positions
from gobblers.training.evaluation.certificates import START


def reply_seconds(player: Player, states: States) -> list[float]:
    """For each of these positions, asked one at a time."""
    rng, seconds = np.random.default_rng(0), []
    player.choose(states[:1], rng)
    for state in states[:, None]:
        started = time.perf_counter()
        player.choose(state, rng)
        seconds.append(time.perf_counter() - started)
    return seconds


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
        # No proof ends the search of a drawn board, so those take the whole budget.
        states = np.concatenate([exam_positions(500), census_positions(500, drawn=True)])
        seconds_to_board()  # the first launch compiles
        keep_to_one_core()
        champion = reply_seconds(load_player("champion"), states)
        top_tier = reply_seconds(Ladder.load().tiers[-1].player, states)
        waits = {
            "solver: seconds to build": (build.seconds, 60),
            "solver: peak MiB": (build.peak_mib, 1024),
            "solver: seconds to open": (opening, 1),
            "champion: 99th percentile of replies": (float(np.quantile(champion, 0.99)), 0.2),
            "champion: slowest reply": (max(champion), 2),
            "top tier: slowest reply": (max(top_tier), 0.5),
            "play: seconds to the board": (seconds_to_board(), 2),
        }
    rows = [(name, f"{value:.3g}", limit) for name, (value, limit) in waits.items()]
    print_table("Waits", ("", "Measured", "Limit"), rows)
    print_results({"share_of_limit": {n: value / limit for n, (value, limit) in waits.items()}})


if __name__ == "__main__":
    main()
