"""The rules, the notation and the environments. Nothing here imports torch.

A position is a *state*: one opaque 64-bit integer. A batch of them is an int64 array.
"""

from gobblers.env._batch import legal_masks, play_moves
from gobblers.env._errors import GobblersError
from gobblers.env._gymnasium import GobblersEnv, SelfPlayEnv, StreakEnv
from gobblers.env._notation import format_move, format_position, parse_move, parse_position, winner
from gobblers.env._observation import observe
from gobblers.env._player import Player
from gobblers.env._render import render_image, render_text
from gobblers.env._symmetry import ACTION_IMAGE, images
from gobblers.env._vector import GobblersVectorEnv, SelfPlayVectorEnv

__all__ = [
    "ACTION_IMAGE",
    "GobblersEnv",
    "GobblersError",
    "GobblersVectorEnv",
    "Player",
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
