"""The exam: won positions from games."""

import functools

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.env.batch import plies_played
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import ILLEGAL
from gobblers.training.evaluation.mistakes import Answers, ExamResult, grade
from gobblers.training.evaluation.positions import Positions, Split, check_count, draw, on_side

EXAM_SIZE = 20_000


def _is_question(positions: Positions) -> np.ndarray:
    throws_away = (positions.move_values <= 0) & (positions.move_values != ILLEGAL)
    won_later = (plies_played(positions.states) >= 2) & (positions.values >= 3)
    return np.asarray(won_later & throws_away.any(axis=1))


@functools.lru_cache(maxsize=2)
def questions(size: int, seed: int, split: Split | None = None) -> Positions:
    return draw(seed, size, lambda p: _is_question(p) & on_side(p.states, split), distinct=True)


def exam_positions(size: int = EXAM_SIZE, seed: int = 0, *, split: Split | None = None) -> States:
    """The states of an exam: won in 3 plies or more, with some move that throws the win away."""
    return questions(check_count(size), seed, split).states.copy()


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
    asked = questions(check_count(size), seed, split)
    actions = moves_of(player, asked.states, np.random.default_rng([seed, 1]))
    untrained = None
    if baseline and isinstance(player, SearchPlayer):
        untrained = exam(player.untrained(seed), size, seed, baseline=False, split=split).mistakes
    played = asked.move_values[np.arange(len(actions)), actions]
    return grade(Answers(asked.states, actions, asked.values, played), untrained, has_images=True)
