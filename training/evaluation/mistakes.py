"""Grading a player's moves against their exact values, for the exam and the census.

A *mistake* is a move that changes the result under perfect play: it throws a win away, or it loses
a drawn position. A slower win is no mistake.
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
_DRAW = 0  # as an exact value


class Mistake(Tabular):
    """A move worth `move_value`, played in a position worth `value`."""

    position: str
    move: str
    value: int
    move_value: int


class Answers(NamedTuple):
    """The moves that a player chose in some positions. Each array is `[N]`."""

    states: States
    actions: np.ndarray
    values: np.ndarray
    """The exact value of each position."""
    move_values: np.ndarray
    """The exact value of the move that was chosen there."""

    def wrong(self) -> np.ndarray:
        """Which of the moves are mistakes."""
        return np.asarray(np.sign(self.move_values) < np.sign(self.values))

    def where(self, chosen: np.ndarray | slice) -> "Answers":
        """The answers that a mask, a list of rows or a slice picks."""
        return Answers(*(column[chosen] for column in self))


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
        # There may be millions of wrong answers. They are no field, so that they stay out of JSON
        # and of comparisons, and they go in through `vars` because the class is frozen.
        vars(self)["wrong"] = wrong

    def all_mistakes(self) -> Iterator[Mistake]:
        """Every mistake, the worst first."""
        wrong = vars(self)["wrong"]
        if wrong is None:
            return iter(self.worst)
        return _as_mistakes(wrong)

    def tables(self, title: str = "Mistakes") -> list[Table]:
        """Three tables: the rates of mistakes under `title`, the fastest wins, and the worst."""
        return [self._rate_table(title), self._fastest_table(), self._worst_table()]

    def _rate_table(self, title: str) -> Table:
        rates = {"all": self.mistakes}
        for plies, rate in self.by_distance.items():
            if plies != _DRAW:
                rates[f"win in {plies}"] = rate
        if self.untrained is not None:
            rates["all, with random weights"] = self.untrained
        rows = [(name, rate.total, rate.count, rate) for name, rate in rates.items()]
        return Table(title, ("Positions", "Asked", "Mistakes", "Rate (95% interval)"), rows)

    def _fastest_table(self) -> Table:
        rows = [] if self.fastest is None else [[self.fastest]]
        return Table("Fastest wins", ("Share of its moves",), rows)

    def _worst_table(self) -> Table:
        rows = [
            (each.position, format_value(each.value), each.move, format_value(each.move_value))
            for each in self.worst
        ]
        return Table("Worst mistakes", ("Position", "Worth", "Played", "Worth"), rows)


def grade(answers: Answers, untrained: Rate | None, *, has_images: bool) -> ExamResult:
    """Count the mistakes among a player's answers. `untrained` is the baseline to show beside them.

    `has_images` says that some positions may be turned or mirrored images of others. Those are no
    independent trials, so they count once in the intervals.
    """
    wrong = answers.wrong()
    classes = symmetry_classes(answers.states) if has_images else None

    def count_distinct(chosen: np.ndarray) -> int:
        if classes is None:
            return int(chosen.sum())
        return len(np.unique(classes[chosen]))

    by_distance = {}
    for value in np.unique(answers.values).tolist():
        chosen = answers.values == value
        by_distance[value] = rate_of(wrong[chosen], independent=count_distinct(chosen))

    distinct = count_distinct(np.ones_like(wrong))
    fastest = None
    if _DRAW not in by_distance:
        fastest = rate_of(answers.move_values == answers.values, independent=distinct)

    ranked = _worst_first(answers.where(wrong))
    return ExamResult(
        mistakes=rate_of(wrong, independent=distinct),
        by_distance=by_distance,
        worst=list(itertools.islice(_as_mistakes(ranked), _WORST_LISTED)),
        untrained=untrained,
        distinct=distinct,
        wrong=ranked,
        fastest=fastest,
    )


def _worst_first(wrong: Answers) -> Answers:
    """Sort wrong answers by how near the win was, and then by how soon the move loses."""
    return wrong.where(np.lexsort((PREFERENCE[wrong.move_values], wrong.values)))


def _as_mistakes(wrong: Answers) -> Iterator[Mistake]:
    """Wrong answers in the notation, one at a time."""
    for state, action, value, move_value in zip(*wrong, strict=True):
        yield Mistake(
            position=format_position(state),
            move=format_move(action),
            value=int(value),
            move_value=int(move_value),
        )
