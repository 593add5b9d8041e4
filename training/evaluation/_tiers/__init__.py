"""Ladders: the goals that one should meet, calibrating one from a run, and the report on one.

Other rooms may use the names in `__all__`.
"""

from gobblers.training.evaluation._tiers.calibration import calibrate
from gobblers.training.evaluation._tiers.report import LadderReport, ladder_report

__all__ = ["LadderReport", "calibrate", "ladder_report"]
