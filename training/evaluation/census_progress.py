"""The file in which a long census keeps its answers, so that it can go on after a stop."""

import contextlib
import time

import numpy as np

from gobblers.agents.solver import table_path
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, log
from gobblers.support.tensor_files import read_tensors, write_tensors
from gobblers.training.evaluation.mistakes import Answers

VERSION = 1
SECONDS_BETWEEN_SAVES = 10
_PROBES = 1024  # about how many of a player's moves go into the file's name


class CensusProgress:
    """The saved answers of one player to one census, in a file beside the solver's table.

    The file is named after the player's code and net, and after its moves in a spread of the
    positions. So a player that has changed never finds the answers of its former self.
    """

    def __init__(self, player: Player, states: States, seed: int) -> None:
        probes = states[:: len(states) // _PROBES]
        moves = moves_of(player, probes, np.random.default_rng(seed))
        key = digest_of(player, seed, len(states), probes.tobytes(), moves.tobytes())
        self._file = table_path().with_name(f"census-{key}.safetensors")
        self._last_save = time.monotonic()
        self._can_save = True

    def restore(self, answers: Answers) -> int:
        """Copy what an earlier attempt saved into the first rows of `answers`, and say how many.

        That is 0 if there is no file, or if it cannot be read.
        """
        try:
            _, tensors = read_tensors(self._file, "census", VERSION)
        except GobblersError:
            return 0
        actions, values, move_values = tensors["answers"]
        done = len(actions)
        answers.actions[:done] = actions
        answers.values[:done] = values
        answers.move_values[:done] = move_values
        log.info(f"Resuming after {done:,} positions; to start afresh, delete {self._file}")
        return done

    def save_if_due(self, answers: Answers) -> None:
        """Save the answers so far, unless that was done a moment ago.

        If a save fails, it says so once and gives up saving, since the census can do without.
        """
        if not self._can_save or time.monotonic() - self._last_save < SECONDS_BETWEEN_SAVES:
            return
        stacked = np.stack([answers.actions, answers.values, answers.move_values])
        try:
            write_tensors(self._file, "census", VERSION, {}, {"answers": stacked})
        except GobblersError as error:
            log.info(f"The census goes on, but could not be resumed from here: {error}")
            self._can_save = False
        self._last_save = time.monotonic()

    def delete(self) -> None:
        """Remove the file, if there is one, once the census is complete."""
        with contextlib.suppress(OSError):
            self._file.unlink()
