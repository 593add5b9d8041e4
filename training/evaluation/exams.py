"""The exam: how often a player throws a win away, in positions that arise in games.

Its positions come from the games of `positions.py`, and `mistakes.py` grades the moves. Those games
are short, so the exam flatters a player; `censuses.py` has the harder measure.
"""

import functools
from typing import Annotated

import numpy as np
from pydantic import Field

from gobblers.agents.players import SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.env.batch import plies_played
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import ILLEGAL
from gobblers.training.evaluation.mistakes import Answers, ExamResult, grade
from gobblers.training.evaluation.positions import (
    BEYOND_THE_RULES,
    MAX_POSITIONS,
    Positions,
    Split,
    check_count,
    draw,
    on_side,
)

ExamSize = Annotated[int, Field(ge=1, le=MAX_POSITIONS)]

EXAM_SIZE = 20_000
_FIRST_PLY = 2  # both sides have moved
_RANDOM_STREAM = 1  # keeps the player's draws apart from those that made the positions


def exam(
    player: Player | str,
    size: int = EXAM_SIZE,
    seed: int = 0,
    *,
    baseline: bool = True,
    split: Split | None = None,
) -> ExamResult:
    """Examine a player. A smaller exam is harder, so compare equal sizes only.

    `baseline=False` leaves out the run with random weights. `split="test"` holds the exam to the
    boards that no training set from `dataset` contains.
    """
    player = load_player(player)
    asked = _questions(check_count(size), seed, split)
    actions = moves_of(player, asked.states, np.random.default_rng([seed, _RANDOM_STREAM]))
    answers = Answers(
        states=asked.states,
        actions=actions,
        values=asked.values,
        move_values=asked.move_values[np.arange(len(actions)), actions],
    )
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        untrained = exam(player.untrained(seed), size, seed, baseline=False, split=split).mistakes
    return grade(answers, untrained, has_images=True)


def exam_positions(size: int = EXAM_SIZE, seed: int = 0, *, split: Split | None = None) -> States:
    """The states of an exam: won in 3 plies or more, with some move that throws the win away."""
    return _questions(check_count(size), seed, split).states.copy()


@functools.lru_cache(maxsize=2)
def _questions(size: int, seed: int, split: Split | None) -> Positions:
    """An exam's positions with their exact values. They are kept, as many players take one exam."""

    def is_wanted(positions: Positions) -> np.ndarray:
        return np.asarray(_is_question(positions) & on_side(positions.states, split))

    return draw(seed, size, is_wanted, distinct=True)


def _is_question(positions: Positions) -> np.ndarray:
    """Which positions are won, though not at once, and have a move that throws the win away."""
    is_under_way = plies_played(positions.states) >= _FIRST_PLY
    is_won_later = positions.values >= BEYOND_THE_RULES
    throws_away = (positions.move_values <= 0) & (positions.move_values != ILLEGAL)
    return np.asarray(is_under_way & is_won_later & throws_away.any(axis=1))
