"""How good a player is: the exam, certificates, habits and the arena, with their statistics.

Other rooms may use the names in `__all__`.
"""

from gobblers.training.evaluation._measures.arena import (
    Match,
    Rounds,
    Tournament,
    check_games,
    match,
    play_rounds,
    round_robin,
    tournament,
)
from gobblers.training.evaluation._measures.censuses import census, census_positions
from gobblers.training.evaluation._measures.certificates import (
    START,
    Certificate,
    certificate,
    opening_certificates,
)
from gobblers.training.evaluation._measures.datasets import Source, dataset
from gobblers.training.evaluation._measures.exams import EXAM_SIZE, exam, exam_positions, questions
from gobblers.training.evaluation._measures.grading import ExamResult, Mistake
from gobblers.training.evaluation._measures.move_habits import HABIT_SIZE, HABITS, habit, habits
from gobblers.training.evaluation._measures.positions import Positions, check_count
from gobblers.training.evaluation._measures.split import Split
from gobblers.training.evaluation._measures.statistics import (
    Mean,
    Rate,
    Rating,
    Z,
    mean_of,
    rate_of,
)
from gobblers.training.evaluation._measures.values import VALUE_SIZE, ValueErrors, value_errors

__all__ = [
    "EXAM_SIZE",
    "HABITS",
    "HABIT_SIZE",
    "START",
    "VALUE_SIZE",
    "Certificate",
    "ExamResult",
    "Match",
    "Mean",
    "Mistake",
    "Positions",
    "Rate",
    "Rating",
    "Rounds",
    "Source",
    "Split",
    "Tournament",
    "ValueErrors",
    "Z",
    "census",
    "census_positions",
    "certificate",
    "check_count",
    "check_games",
    "dataset",
    "exam",
    "exam_positions",
    "habit",
    "habits",
    "match",
    "mean_of",
    "opening_certificates",
    "play_rounds",
    "questions",
    "rate_of",
    "round_robin",
    "tournament",
    "value_errors",
]
