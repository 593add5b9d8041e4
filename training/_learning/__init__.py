"""The learner: replay buffer, optimisers and the device that they run on.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers.training._learning.settings import LearnerSettings

if TYPE_CHECKING:
    from gobblers.training._learning.device import pick_device, torch_threads
    from gobblers.training._learning.learner import Learner, read_losses
    from gobblers.training._learning.replay import Replay
    from gobblers.training._learning.torch_evaluator import TorchEvaluator
else:
    __getattr__ = import_on_use(
        __name__,
        device=["pick_device", "torch_threads"],
        learner=["Learner", "read_losses"],
        replay=["Replay"],
        torch_evaluator=["TorchEvaluator"],
    )

__all__ = [
    "Learner",
    "LearnerSettings",
    "Replay",
    "TorchEvaluator",
    "pick_device",
    "read_losses",
    "torch_threads",
]
