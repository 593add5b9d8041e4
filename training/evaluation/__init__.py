"""Measures of a player: exam, certificates, habits, arena, and the ladder's report.

Each takes a player or its SPEC. All but the arena need the solver, and build it on first use.
"""

from gobblers.training.evaluation._measures import (
    Certificate,
    ExamResult,
    Match,
    Mistake,
    Rate,
    Rating,
    Tournament,
    certificate,
    exam,
    exam_positions,
    habits,
    match,
    opening_certificates,
    round_robin,
)
from gobblers.training.evaluation._tiers import LadderReport, calibrate, ladder_report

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
