"""Self-play training. `gobblers.training.evaluation` measures what it produces."""

from gobblers.training._run_folder import read_curves, snapshots
from gobblers.training._settings import PRESETS, LearnerSettings, SelfPlaySettings, Settings
from gobblers.training._train import train

__all__ = [
    "PRESETS",
    "LearnerSettings",
    "SelfPlaySettings",
    "Settings",
    "read_curves",
    "snapshots",
    "train",
]
