"""The learner: replay buffer, optimisers and the device that they run on.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers.training._learning.samples import Samples
from gobblers.training._learning.settings import LearnerSettings

if TYPE_CHECKING:
    from gobblers.training._learning.device import (
        is_out_of_memory,
        memory_for,
        pick_device,
        precision,
        seed_torch,
        share_cores,
        using_torch,
    )
    from gobblers.training._learning.gpu import (
        cuda_extra,
        cuda_trouble,
        driver_version,
        install_extra,
    )
    from gobblers.training._learning.learner import Learner, wait_for
    from gobblers.training._learning.replay import Replay
else:
    __getattr__ = import_on_use(
        __name__,
        device=[
            "is_out_of_memory",
            "memory_for",
            "pick_device",
            "precision",
            "seed_torch",
            "share_cores",
            "using_torch",
        ],
        gpu=["cuda_extra", "cuda_trouble", "driver_version", "install_extra"],
        learner=["Learner", "wait_for"],
        replay=["Replay"],
    )

__all__ = [
    "Learner",
    "LearnerSettings",
    "Replay",
    "Samples",
    "cuda_extra",
    "cuda_trouble",
    "driver_version",
    "install_extra",
    "is_out_of_memory",
    "memory_for",
    "pick_device",
    "precision",
    "seed_torch",
    "share_cores",
    "using_torch",
    "wait_for",
]
