"""Measures of a player: exam, certificates, habits, arena, and the ladder's report.

Each takes a player or its SPEC. All but the arena need the solver, and build it on first use.
"""

from gobblers.training.evaluation._arena import Match, Tournament, match, round_robin
from gobblers.training.evaluation._calibration import calibrate
from gobblers.training.evaluation._certificate import Certificate, certificate, opening_certificates
from gobblers.training.evaluation._exam import ExamResult, Mistake, exam, exam_positions
from gobblers.training.evaluation._habits import habits
from gobblers.training.evaluation._ladder_report import LadderReport, ladder_report
from gobblers.training.evaluation._statistics import Rate, Rating

__all__ = [
    "Certificate",
    "ExamResult",
    "LadderReport",
    "Match",
    "Mistake",
    "Rate",
    "Rating",
    "Tournament",
    "calibrate",
    "certificate",
    "exam",
    "exam_positions",
    "habits",
    "ladder_report",
    "match",
    "opening_certificates",
    "round_robin",
]
