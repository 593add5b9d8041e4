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
from gobblers.training.evaluation._measures.certificates import (
    START,
    Certificate,
    certificate,
    opening_certificates,
)
from gobblers.training.evaluation._measures.exams import (
    EXAM_SIZE,
    ExamResult,
    Mistake,
    exam,
    exam_positions,
    questions,
)
from gobblers.training.evaluation._measures.move_habits import HABITS, habit, habits
from gobblers.training.evaluation._measures.positions import Positions, check_count
from gobblers.training.evaluation._measures.statistics import Rate, Rating, Z, rate_of

__all__ = [
    "EXAM_SIZE",
    "HABITS",
    "START",
    "Certificate",
    "ExamResult",
    "Match",
    "Mistake",
    "Positions",
    "Rate",
    "Rating",
    "Rounds",
    "Tournament",
    "Z",
    "certificate",
    "check_count",
    "check_games",
    "exam",
    "exam_positions",
    "habit",
    "habits",
    "match",
    "opening_certificates",
    "play_rounds",
    "questions",
    "rate_of",
    "round_robin",
    "tournament",
]
