"""Self-play: games turned into samples, in threads or on Ray.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers.training._selfplay.actors import Actors, Job, ThreadActors
from gobblers.training._selfplay.games import (
    Rollout,
    Samples,
    game_statistics,
    in_iteration,
    new_games,
)
from gobblers.training._selfplay.settings import SelfPlaySettings

if TYPE_CHECKING:
    from gobblers.training._selfplay.ray_actors import RayActors
else:
    __getattr__ = import_on_use(__name__, ray_actors=["RayActors"])

__all__ = [
    "Actors",
    "Job",
    "RayActors",
    "Rollout",
    "Samples",
    "SelfPlaySettings",
    "ThreadActors",
    "game_statistics",
    "in_iteration",
    "new_games",
]
