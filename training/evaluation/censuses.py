"""The census: how often a player throws a win away, over all the boards on which it could.

It has every such board once up to symmetry, so unlike the exam it does not favour the positions
that games reach. The *deep* census keeps to the wins that are far off, and the *drawn* census has
the drawn boards instead. `mistakes.py` grades the moves, and `census_progress.py` lets a long
census go on after a stop.
"""

import functools

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver, boards_worth
from gobblers.agents.specs import load_player
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import PLY_LIMIT
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError
from gobblers.training.evaluation.census_progress import CensusProgress
from gobblers.training.evaluation.mistakes import Answers, ExamResult, grade
from gobblers.training.evaluation.positions import BEYOND_THE_RULES, Split, check_count, on_side

CENSUS_SIZE = 20_000  # of the usual sample; a census of more counts as long
DEEP = 9  # the plies to the win, at least, on a board of the deep census
_LARGEST_SIZE = 10**9  # more than there are boards, so any size that makes sense is allowed
_BATCH = 8192  # the positions that a player is asked at a time
_RANDOM_STREAM = 3  # keeps the player's draws apart from those that picked the sample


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
    player = load_player(player)
    states = census_positions(size, seed, deep=deep, split=split, drawn=drawn)
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        untrained = census(
            player.untrained(seed),
            size=min(len(states), CENSUS_SIZE),
            seed=seed,
            deep=deep,
            split=split,
            baseline=False,
            drawn=drawn,
        ).mistakes
    return grade(_ask(player, states, seed), untrained, has_images=False)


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
    if size is not None:
        size = check_count(size, most=_LARGEST_SIZE)
    if deep and drawn:
        raise GobblersError("a census is deep or drawn, not both")
    if drawn:
        boards = all_boards(0, 0)
    elif deep:
        boards = all_boards(DEEP, PLY_LIMIT)
    else:
        boards = all_boards(BEYOND_THE_RULES, PLY_LIMIT)
    return sample_of(boards, size=size, seed=seed, split=split)


@functools.lru_cache(maxsize=4)
def all_boards(lowest: int, highest: int) -> States:
    """The boards with a value in that range, as `boards_worth` lists them, kept in memory."""
    return boards_worth(lowest, highest)


def sample_of(boards: States, size: int | None, seed: int, split: Split | None) -> States:
    """Draw `size` of the boards on one side of the split, evenly and each at most once.

    It gives all of them if there are no more, or if `size` is None.
    """
    boards = np.asarray(boards[on_side(boards, split)])
    if size is None or size >= len(boards):
        return boards
    return np.asarray(np.random.default_rng(seed).choice(boards, size, replace=False))


def _ask(player: Player, states: States, seed: int) -> Answers:
    """Ask a player for its move in every position, a batch at a time.

    A long census shows its progress, and keeps its answers in a file until it is complete.
    """
    solver = Solver()
    total = len(states)
    answers = Answers(
        states=states,
        actions=np.empty(total, np.int8),
        values=np.empty(total, np.int8),
        move_values=np.empty(total, np.int8),
    )
    progress = CensusProgress(player, states, seed) if total > CENSUS_SIZE else None
    resumed = progress.restore(answers) if progress else 0
    mistakes = answers.where(slice(resumed)).wrong().sum()

    with progress_bar("Census", resumed / total, quiet=progress is None) as show_progress:
        for first in range(resumed, total, _BATCH):
            done = min(first + _BATCH, total)
            batch = answers.where(slice(first, done))  # a view, so filling it fills `answers`
            # Each batch has draws of its own, so a stop between two changes nothing.
            rng = np.random.default_rng([seed, _RANDOM_STREAM, first])
            _fill_in(batch, player, solver, rng)
            mistakes += batch.wrong().sum()
            show_progress(done / total, f"mistakes: {mistakes:,}")
            if progress:
                progress.save_if_due(answers.where(slice(done)))
    if progress:
        progress.delete()
    return answers


def _fill_in(batch: Answers, player: Player, solver: Solver, rng: np.random.Generator) -> None:
    """Write the player's moves in a batch's states into that batch, with the exact values."""
    actions = moves_of(player, batch.states, rng)
    values, move_values = solver.look_up(batch.states)
    batch.actions[:] = actions
    batch.values[:] = values
    batch.move_values[:] = move_values[np.arange(len(actions)), actions]
