"""The Gymnasium environments, single and vector, and the episode logic that all forms share.

Other rooms may use the names in `__all__`.
"""

from gobblers.env._gym.episode import (
    METADATA,
    PLAYING,
    action_space,
    as_action,
    check_choice,
    check_render_mode,
    check_reset_seed,
    forfeits,
    observation_space,
    render,
    requested_start,
    reward_of,
    step,
    texts,
)
from gobblers.env._gym.single import GobblersEnv, SelfPlayEnv, StreakEnv
from gobblers.env._gym.vector import GobblersVectorEnv, SelfPlayVectorEnv

__all__ = [
    "METADATA",
    "PLAYING",
    "GobblersEnv",
    "GobblersVectorEnv",
    "SelfPlayEnv",
    "SelfPlayVectorEnv",
    "StreakEnv",
    "action_space",
    "as_action",
    "check_choice",
    "check_render_mode",
    "check_reset_seed",
    "forfeits",
    "observation_space",
    "render",
    "requested_start",
    "reward_of",
    "step",
    "texts",
]
