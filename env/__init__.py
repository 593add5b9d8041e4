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
    from gobblers.env.single import GobblersEnv, SelfPlayEnv, StreakEnv
    from gobblers.env.vector import GobblersVectorEnv, SelfPlayVectorEnv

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


def __getattr__(name: str) -> Any:
    """The environments load on first use: they import the agents, which import the rules."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "vector" if "Vector" in name else "single"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
