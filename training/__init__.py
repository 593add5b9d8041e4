"""Self-play training. `gobblers.training.evaluation` measures what it produces."""

from gobblers.agents.mcts.settings import SearchSettings as SearchSettings
from gobblers.agents.saved_nets import snapshots as snapshots
from gobblers.training.config import PRESETS as PRESETS
from gobblers.training.config import LearnerSettings as LearnerSettings
from gobblers.training.config import SelfPlaySettings as SelfPlaySettings
from gobblers.training.config import Settings as Settings
from gobblers.training.config import load_settings as load_settings
from gobblers.training.experiments.compare import Comparison as Comparison
from gobblers.training.experiments.compare import compare as compare
from gobblers.training.loop import Report as Report
from gobblers.training.loop import UnfinishedRunWarning as UnfinishedRunWarning
from gobblers.training.loop import train as train
from gobblers.training.loss import Batch as Batch
from gobblers.training.loss import default_loss as default_loss
from gobblers.training.runs.curves import read_curves as read_curves
