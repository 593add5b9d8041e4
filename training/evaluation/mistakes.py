"""How often a player throws a won position away, on the exam and on the census.

The exam has positions from games. The census has every won board on which the win can be thrown
away, once up to symmetry, so it does not favour the positions that self-play meets.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gobblers.env.checks import States
from gobblers.env.notation import format_move, format_position, format_value
from gobblers.env.rules import PREFERENCE
from gobblers.env.symmetry import symmetry_classes
from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.statistics import Rate, rate_of

_WORST_LISTED = 5


class Mistake(Tabular):
    """A move worth `move_value`, played in a position worth `value`."""

    position: str
    move: str
    value: int
    move_value: int


class Answers(NamedTuple):
    states: States
    actions: np.ndarray
    values: np.ndarray
    move_values: np.ndarray

    def wrong(self) -> np.ndarray:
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

    def tables(self, title: str = "Mistakes") -> list[Table]:
        rates = {"all": self.mistakes}
        rates |= {f"win in {plies}": rate for plies, rate in self.by_distance.items() if plies}
        rates |= {"all, with random weights": self.untrained} if self.untrained else {}
        rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
        worth = format_value
        worst = [(m.position, worth(m.value), m.move, worth(m.move_value)) for m in self.worst]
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
