"""The exam: how often a player throws a won position away."""

import dataclasses
import functools

import numpy as np

from gobblers.agents._players import NetPlayer, as_player
from gobblers.env._game import (
    ILLEGAL,
    PREFERENCE,
    Player,
    States,
    format_move,
    format_position,
    plies_played,
)
from gobblers.training.evaluation._measures.positions import Positions, draw
from gobblers.training.evaluation._measures.statistics import Rate, rate_of

EXAM_SIZE = 20_000
_WORST_LISTED = 5


@dataclasses.dataclass(frozen=True)
class Mistake:
    """A move worth `move_value`, played in a position worth `value`."""

    position: str
    move: str
    value: int
    move_value: int


@dataclasses.dataclass(frozen=True)
class ExamResult:
    """A player's exam."""

    mistakes: Rate
    by_distance: dict[int, Rate]
    """The mistakes by the plies that the win takes."""
    worst: list[Mistake]
    """The nearest wins that were thrown away, for the fastest losses."""
    untrained: Rate | None
    """For a net, the mistakes of the same search with random weights."""


def _is_question(positions: Positions) -> np.ndarray:
    throws_away = (positions.move_values <= 0) & (positions.move_values != ILLEGAL)
    won_later = (plies_played(positions.states) >= 2) & (positions.values >= 3)
    return np.asarray(won_later & throws_away.any(axis=1))


@functools.lru_cache(maxsize=2)
def questions(size: int, seed: int) -> Positions:
    """An exam's positions with their exact values."""
    return draw(seed, size, _is_question, distinct=True)


def exam_positions(size: int = EXAM_SIZE, seed: int = 0) -> States:
    """The states of an exam: won in 3 plies or more, with some move that throws the win away."""
    return questions(size, seed).states.copy()


def exam(
    player: Player | str, size: int = EXAM_SIZE, seed: int = 0, *, baseline: bool = True
) -> ExamResult:
    """Examine a player. A smaller exam is harder, so compare equal sizes only.

    `baseline=False` leaves out the run with random weights.
    """
    player, asked = as_player(player), questions(size, seed)
    actions = player.choose(asked.states.copy(), np.random.default_rng([seed, 1]))
    played = asked.value_of(actions)
    wrong = played <= 0
    ranked = np.lexsort((PREFERENCE[played], asked.values))
    worst = [
        Mistake(
            format_position(asked.states[row]),
            format_move(actions[row]),
            int(asked.values[row]),
            int(played[row]),
        )
        for row in ranked[wrong[ranked]][:_WORST_LISTED]
    ]
    by_distance = {int(n): rate_of(wrong[asked.values == n]) for n in np.unique(asked.values)}
    untrained = None
    if baseline and isinstance(player, NetPlayer):
        untrained = exam(player.untrained(seed), size, seed, baseline=False).mistakes
    return ExamResult(rate_of(wrong), by_distance, worst, untrained)
