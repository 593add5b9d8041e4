"""The exam: how often a player throws a won position away. The census is graded here too."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.display import Table, Tabular
from gobblers.env.batch import plies_played
from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_position, format_value
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import ILLEGAL, PREFERENCE
from gobblers.env.symmetry import symmetry_classes
from gobblers.training.evaluation.positions import Positions, Split, check_count, draw, on_side
from gobblers.training.evaluation.statistics import Rate, rate_of

EXAM_SIZE = 20_000
_WORST_LISTED = 5


class Mistake(Tabular):
    """A move worth `move_value`, played in a position worth `value`."""

    position: str
    move: str
    value: int
    move_value: int


class Answers(NamedTuple):
    """Positions, the moves played in them, and what both are worth."""

    states: States
    actions: np.ndarray
    values: np.ndarray
    move_values: np.ndarray

    def wrong(self) -> np.ndarray:
        """Which moves throw a win or a draw away."""
        return np.asarray(np.sign(self.move_values) < np.sign(self.values))


def _listed(wrong: Answers) -> Iterator[Mistake]:
    for state, action, value, move_value in zip(*wrong, strict=True):
        yield Mistake(format_position(state), format_move(action), int(value), int(move_value))


class ExamResult(Tabular):
    """A player's results on the exam or on a census."""

    mistakes: Rate
    by_distance: dict[int, Rate]
    """The mistakes by the plies that the win takes; 0 is a draw."""
    worst: list[Mistake]
    """The nearest wins that were thrown away, for the fastest losses."""
    untrained: Rate | None
    """For a net, the mistakes of the same search with random weights."""
    distinct: int | None = None
    """The positions up to symmetry, which is all that the intervals count."""
    wrong: dataclasses.InitVar[Answers | None] = None
    fastest: Rate | None = None
    """How often the move is a fastest win; None on drawn boards."""

    def __post_init__(self, wrong: Answers | None) -> None:
        vars(self)["wrong"] = wrong  # no field, since there may be millions

    def all_mistakes(self) -> Iterator[Mistake]:
        """Every mistake, the worst first."""
        wrong = vars(self)["wrong"]
        return iter(self.worst) if wrong is None else _listed(wrong)

    def _tables(self, title: str = "Mistakes") -> list[Table]:
        """The mistakes by distance, and the worst of them."""
        rates = {"all": self.mistakes}
        rates |= {f"win in {plies}": rate for plies, rate in self.by_distance.items() if plies}
        rates |= {"all, with random weights": self.untrained} if self.untrained else {}
        rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
        worst = [
            (m.position, format_value(m.value), m.move, format_value(m.move_value))
            for m in self.worst
        ]
        fastest = [[self.fastest]] if self.fastest else []
        return [
            Table(title, ("Positions", "Asked", "Mistakes", "Rate (95% interval)"), rows),
            Table("Fastest wins", ("Share of its moves",), fastest),
            Table("Worst mistakes", ("Position", "Worth", "Played", "Worth"), worst),
        ]


def grade(answers: Answers, untrained: Rate | None, *, has_images: bool) -> ExamResult:
    """Count the mistakes. With `has_images`, symmetric positions count once in the intervals."""
    wrong = answers.wrong()
    classes = symmetry_classes(answers.states) if has_images else None

    def distinct(rows: np.ndarray) -> int:
        return int(rows.sum()) if classes is None else len(np.unique(classes[rows]))

    groups = ((int(n), answers.values == n) for n in np.unique(answers.values))
    by_distance = {n: rate_of(wrong[rows], distinct(rows)) for n, rows in groups}
    count, rows = distinct(np.ones_like(wrong)), np.flatnonzero(wrong)
    rows = rows[np.lexsort((PREFERENCE[answers.move_values[rows]], answers.values[rows]))]
    ranked = Answers(*(column[rows] for column in answers))
    worst = list(itertools.islice(_listed(ranked), _WORST_LISTED))
    fastest = None if 0 in by_distance else rate_of(answers.move_values == answers.values, count)
    return ExamResult(rate_of(wrong, count), by_distance, worst, untrained, count, ranked, fastest)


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
