"""Measures of a player: exam, census, values, certificates, habits, arena and the ladder's report.

Each takes a player or its SPEC. All but matches and ratings need the solver, which they build.
"""

from gobblers.training.evaluation.arena import Match, Tournament, match, round_robin
from gobblers.training.evaluation.calibration import calibrate
from gobblers.training.evaluation.censuses import census, census_positions
from gobblers.training.evaluation.certificates import Certificate, certificate, opening_certificates
from gobblers.training.evaluation.datasets import dataset
from gobblers.training.evaluation.exams import ExamResult, Mistake, exam, exam_positions
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.statistics import Mean, Rate, Rating
from gobblers.training.evaluation.tiers import (
    LadderRating,
    LadderReport,
    ladder_rating,
    ladder_report,
)
from gobblers.training.evaluation.values import ValueErrors, value_errors

__all__ = [
    "Certificate",
    "ExamResult",
    "LadderRating",
    "LadderReport",
    "Match",
    "Mean",
    "Mistake",
    "Rate",
    "Rating",
    "Tournament",
    "ValueErrors",
    "calibrate",
    "census",
    "census_positions",
    "certificate",
    "dataset",
    "exam",
    "exam_positions",
    "habits",
    "ladder_rating",
    "ladder_report",
    "match",
    "opening_certificates",
    "round_robin",
    "value_errors",
]
