"""Self-play training. `gobblers.training.evaluation` measures what it produces."""

from gobblers.agents._nets import snapshots
from gobblers.training._learning import LearnerSettings
from gobblers.training._runs import PRESETS, Settings, read_curves, train
from gobblers.training._selfplay import SelfPlaySettings

__all__ = [
    "PRESETS",
    "LearnerSettings",
    "SelfPlaySettings",
    "Settings",
    "read_curves",
    "snapshots",
    "train",
]
