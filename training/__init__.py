"""Self-play training. `gobblers.training.evaluation` measures what it produces."""

from gobblers.agents.checkpoint import snapshots
from gobblers.agents.mcts.settings import SearchSettings
from gobblers.training.config import (
    PRESETS,
    LearnerSettings,
    SelfPlaySettings,
    Settings,
    load_settings,
)
from gobblers.training.curves import read_curves
from gobblers.training.experiments import Comparison, compare
from gobblers.training.loop import Report, UnfinishedRunWarning, train
from gobblers.training.loss import Batch, default_loss

__all__ = [
    "PRESETS",
    "Batch",
    "Comparison",
    "LearnerSettings",
    "Report",
    "SearchSettings",
    "SelfPlaySettings",
    "Settings",
    "UnfinishedRunWarning",
    "compare",
    "default_loss",
    "load_settings",
    "read_curves",
    "snapshots",
    "train",
]
