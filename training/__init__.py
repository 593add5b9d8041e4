"""Self-play training: `train`, and the parts that it is built from, for a loop of your own.

`gobblers.training.evaluation` measures what they produce.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.saved_nets import snapshots
from gobblers.training.config import (
    PRESETS,
    LearnerSettings,
    SelfPlaySettings,
    Settings,
    load_settings,
)
from gobblers.training.experiments.compare import compare
from gobblers.training.experiments.comparison import Arm, Comparison, Point
from gobblers.training.experiments.report import report
from gobblers.training.experiments.scorecard import Scorecard
from gobblers.training.loop import Report, UnfinishedRunWarning, train
from gobblers.training.loss import Batch, default_loss
from gobblers.training.runs.curves import read_curves
from gobblers.training.runs.provenance import Provenance
from gobblers.training.samples import Samples
from gobblers.training.selfplay.arrays import Totals

if TYPE_CHECKING:
    from gobblers.training.learner import Learner
    from gobblers.training.replay import Replay
    from gobblers.training.selfplay.self_play import SelfPlay

__all__ = [
    "PRESETS",
    "Arm",
    "Batch",
    "Comparison",
    "Learner",
    "LearnerSettings",
    "Point",
    "Provenance",
    "Replay",
    "Report",
    "Samples",
    "Scorecard",
    "SearchSettings",
    "SelfPlay",
    "SelfPlaySettings",
    "Settings",
    "Totals",
    "UnfinishedRunWarning",
    "compare",
    "default_loss",
    "load_settings",
    "read_curves",
    "report",
    "snapshots",
    "train",
]
_WITH_TORCH = {"Learner": "learner", "Replay": "replay", "SelfPlay": "selfplay.self_play"}


def __getattr__(name: str) -> Any:
    """The parts load on first use, since they load torch."""
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_WITH_TORCH[name]}"), name)
