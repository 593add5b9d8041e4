"""A training run: its settings, the loop, its folder and its curves.

Other rooms may use the names in `__all__`.
"""

from gobblers.training._runs.folder import RunFolder, read_curves
from gobblers.training._runs.launch import train
from gobblers.training._runs.settings import PRESETS, Settings

__all__ = ["PRESETS", "RunFolder", "Settings", "read_curves", "train"]
