"""The Gymnasium environments, single and vector, and the episode logic that all forms share.

Other rooms may use the names in `__all__`.
"""

from gobblers.env._gym.episode import (
    METADATA,
    PLAYING,
    VERDICTS,
    action_space,
    as_action,
    check_render_mode,
    forfeits,
    illegal_action,
    observation_space,
    render,
    requested_start,
    reward_of,
    step,
)
from gobblers.env._gym.single import GobblersEnv, SelfPlayEnv, StreakEnv
from gobblers.env._gym.vector import GobblersVectorEnv, SelfPlayVectorEnv

__all__ = [
    "METADATA",
    "PLAYING",
    "VERDICTS",
    "GobblersEnv",
    "GobblersVectorEnv",
    "SelfPlayEnv",
    "SelfPlayVectorEnv",
    "StreakEnv",
    "action_space",
    "as_action",
    "check_render_mode",
    "forfeits",
    "illegal_action",
    "observation_space",
    "render",
    "requested_start",
    "reward_of",
    "step",
]
