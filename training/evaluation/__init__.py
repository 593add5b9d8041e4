"""Measures of a player: exam, census, values, certificates, habits, arena and the ladder's report.

Each takes a player or its SPEC. All but the arena need the solver, and build it on first use.
"""

from gobblers.training.evaluation._measures import (
    Certificate,
    ExamResult,
    Match,
    Mean,
    Mistake,
    Rate,
    Rating,
    Tournament,
    ValueErrors,
    census,
    census_positions,
    certificate,
    dataset,
    exam,
    exam_positions,
    habits,
    match,
    opening_certificates,
    round_robin,
    value_errors,
)
from gobblers.training.evaluation._tiers import LadderReport, calibrate, ladder_report

__all__ = [
    "Certificate",
    "ExamResult",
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
    "ladder_report",
    "match",
    "opening_certificates",
    "round_robin",
    "value_errors",
]
