"""The rules, the notation and the environments. Nothing here imports torch.

A position is a *state*: one opaque 64-bit integer. A batch of them is an int64 array.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gobblers.env.batch import legal_masks, observe, play_moves
from gobblers.env.notation import format_move, format_position, parse_move, winner
from gobblers.env.player import Player
from gobblers.env.render import Position, parse_position, render_image, render_text
from gobblers.env.symmetry import ACTION_IMAGE, images
from gobblers.support.errors import GobblersError

if TYPE_CHECKING:
    from gobblers.env.opponents import GobblersEnv, GobblersVectorEnv, StreakEnv
    from gobblers.env.single import SelfPlayEnv
    from gobblers.env.vector import SelfPlayVectorEnv

__all__ = [
    "ACTION_IMAGE",
    "GobblersEnv",
    "GobblersError",
    "GobblersVectorEnv",
    "Player",
    "Position",
    "SelfPlayEnv",
    "SelfPlayVectorEnv",
    "StreakEnv",
    "format_move",
    "format_position",
    "images",
    "legal_masks",
    "observe",
    "parse_move",
    "parse_position",
    "play_moves",
    "render_image",
    "render_text",
    "winner",
]

# The environments load on first use. Those with an opponent import the agents, and the agents
# import this package for the rules.
_MODULE_OF_ENVIRONMENT = {
    "GobblersEnv": "gobblers.env.opponents",
    "GobblersVectorEnv": "gobblers.env.opponents",
    "StreakEnv": "gobblers.env.opponents",
    "SelfPlayEnv": "gobblers.env.single",
    "SelfPlayVectorEnv": "gobblers.env.vector",
}


def __getattr__(name: str) -> Any:
    """Import an environment's class when it is first asked for."""
    if name not in _MODULE_OF_ENVIRONMENT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(_MODULE_OF_ENVIRONMENT[name])
    return getattr(module, name)
