"""The census: every board of a kind, once up to symmetry."""

import contextlib
import functools
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver, boards_worth, table_path
from gobblers.agents.specs import load_player
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import PLY_LIMIT
from gobblers.support.digest import digest_of
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log
from gobblers.support.tensor_files import read_tensors, write_tensors
from gobblers.training.evaluation.mistakes import Answers, ExamResult, grade
from gobblers.training.evaluation.positions import Split, check_count, on_side

CENSUS_SIZE = 20_000
DEEP = 9  # plies to the win, at least
VERSION = 1  # of the file that holds an unfinished census
_AT_ONCE = 8192
_SECONDS_BETWEEN_SAVES = 10


@functools.lru_cache(maxsize=4)
def all_boards(lowest: int, highest: int = PLY_LIMIT) -> States:
    """The boards with a value in that range, as `boards_worth` lists them, kept in memory."""
    return boards_worth(lowest, highest)


def sample_of(boards: States, size: int | None, seed: int, split: Split | None) -> States:
    """So many of the boards on one side, drawn evenly; all of them if there are no more."""
    boards = np.asarray(boards[on_side(boards, split)])
    if size is None or size >= len(boards):
        return boards
    return np.asarray(np.random.default_rng(seed).choice(boards, size, replace=False))


def census_positions(
    size: int | None = CENSUS_SIZE,
    seed: int = 0,
    *,
    deep: bool = False,
    split: Split | None = None,
    drawn: bool = False,
) -> States:
    """An even sample of the census, or all of it if `size` is None.

    `deep` keeps to the boards worth +9 or more, and `split` to one side of `dataset`'s split.
    `drawn` takes the drawn census instead: every undecided board worth 0.
    """
    size = None if size is None else check_count(size, 10**9)
    if deep and drawn:
        raise GobblersError("a census is deep or drawn, not both")
    boards = all_boards(0, 0) if drawn else all_boards(DEEP if deep else 3)
    return sample_of(boards, size, seed, split)


def _progress_file(player: Player, states: States, seed: int) -> Path:
    """It is named after the player's code and net, and how it answers a spread of the positions."""
    some = states[:: len(states) // 1024]
    shown = moves_of(player, some, np.random.default_rng(seed))
    key = digest_of(player, seed, len(states), some.tobytes(), shown.tobytes())
    return table_path().with_name(f"census-{key}.safetensors")


def _answer(player: Player, states: States, seed: int) -> Answers:
    """The player's moves. A long census keeps them in a file until it is complete."""
    solver, columns, done = Solver(), np.empty((3, len(states)), np.int8), 0
    file = _progress_file(player, states, seed) if len(states) > CENSUS_SIZE else None
    if file:
        with contextlib.suppress(GobblersError):
            stored = read_tensors(file, "census", VERSION)[1]["answers"]
            columns[:, : (done := stored.shape[1])] = stored
            log.info(f"Resuming after {done:,} positions; to start afresh, delete {file}")
    last_save = time.monotonic()
    with progress_bar("Census", done / len(states), quiet=not file) as update:
        while done < len(states):
            part = states[done : done + _AT_ONCE]
            actions = moves_of(player, part, np.random.default_rng([seed, 3, done]))
            values, move_values = solver.look_up(part)
            played = move_values[np.arange(len(part)), actions]
            columns[:, done : done + len(part)] = actions, values, played
            done += len(part)
            mistakes = Answers(states[:done], *columns[:, :done]).wrong().sum()
            update(done / len(states), f"mistakes: {mistakes:,}")
            if file and time.monotonic() - last_save >= _SECONDS_BETWEEN_SAVES:
                try:
                    write_tensors(file, "census", VERSION, {}, {"answers": columns[:, :done]})
                    last_save = time.monotonic()
                except GobblersError as error:
                    log.info(f"The census goes on, but could not be resumed from here: {error}")
                    last_save = math.inf
    if file:
        with contextlib.suppress(OSError):
            file.unlink()
    return Answers(states, *columns)


def census(
    player: Player | str,
    size: int | None = CENSUS_SIZE,
    seed: int = 0,
    *,
    deep: bool = False,
    split: Split | None = None,
    baseline: bool = True,
    drawn: bool = False,
) -> ExamResult:
    """A player's mistakes on `census_positions`.

    One of more than 20,000 shows its progress, and goes on where it was if it is stopped and
    started again. Its baseline with random weights is taken on a sample of 20,000.
    """
    which: dict[str, Any] = {"deep": deep, "drawn": drawn, "split": split}
    player, states = load_player(player), census_positions(size, seed, **which)
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        few, novice = min(len(states), CENSUS_SIZE), player.untrained(seed)
        untrained = census(novice, few, seed, baseline=False, **which).mistakes
    return grade(_answer(player, states, seed), untrained, has_images=False)
