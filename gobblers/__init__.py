"""Gobblet Gobblers for reinforcement learning. Importing this registers the environments."""

from pathlib import Path

import gymnasium

# In a checkout without symbolic links, the subpackages are found beside this folder.
if not Path(__file__).with_name("env").is_dir():
    __path__.append(str(Path(__file__).resolve().parent.parent))

__version__ = "0.3.0"

gymnasium.register(
    "Gobblers-v0",
    entry_point="gobblers.env:GobblersEnv",
    vector_entry_point="gobblers.env:GobblersVectorEnv",
)
gymnasium.register(
    "GobblersSelfPlay-v0",
    entry_point="gobblers.env:SelfPlayEnv",
    vector_entry_point="gobblers.env:SelfPlayVectorEnv",
)
gymnasium.register("GobblersStreak-v0", entry_point="gobblers.env:StreakEnv")
