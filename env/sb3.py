"""Our native vector environment for Stable-Baselines3. This module needs the `sb3` extra."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gobblers.env.episode import Info
from gobblers.env.opponents import GobblersVectorEnv
from gobblers.env.player import Player
from gobblers.support.errors import GobblersError, quote, require_extra

require_extra("sb3", "stable_baselines3")

from stable_baselines3.common.vec_env import VecEnv, VecMonitor  # noqa: E402

_Indices = int | Iterable[int] | None  # of some games; None means all
_ANSWERED_FOR_EACH_GAME = {"action_masks", "render"}  # the methods that give an entry for each


def _info_of_ended_game(info: Info, row: int, terminated: bool) -> Info:
    """One game's last `info` as SB3 wants it, from the `final_` entries of Gymnasium's."""
    own = {}
    for key, column in info["final_info"].items():
        if not key.startswith("_"):  # those only mark the games that have an entry
            own[key] = column[row]
    own["terminal_observation"] = info["final_obs"][row]
    own["TimeLimit.truncated"] = not terminated
    return own


class _Adapter(VecEnv):
    """One native vector environment as a `VecEnv`. Attributes and methods apply to all games."""

    def __init__(self, envs: GobblersVectorEnv) -> None:
        self._envs = envs
        self.action_masks = envs.action_masks
        self.set_opponent = envs.set_opponent
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        """Start every game. SB3 has left a seed and options for each; the first game's count."""
        if any(options != self._options[0] for options in self._options):
            raise GobblersError("all the games take the same options")
        observations, _ = self._envs.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Info]]:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        ended = terminated | truncated
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(ended).tolist():
            infos[row] = _info_of_ended_game(info, row, terminated[row])
        return observations, rewards.astype(np.float32), ended, infos

    def _require_all_games(self, indices: _Indices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise GobblersError("this goes for all the games, so leave the indices out")

    def env_method(
        self, method_name: str, *args: Any, indices: _Indices = None, **options: Any
    ) -> list[Any]:
        """Call a method of the vector environment once, and give each game's share of it."""
        if method_name in _ANSWERED_FOR_EACH_GAME:
            answers = getattr(self._envs, method_name)()
            return [answers[row] for row in self._get_indices(indices)]
        self._require_all_games(indices)
        answer = getattr(self._envs, method_name)(*args, **options)
        return [answer] * self.num_envs

    def get_attr(self, attr_name: str, indices: _Indices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: _Indices = None) -> None:
        if attr_name != "opponent":
            raise GobblersError(f"only opponent can be set, not {quote(attr_name)}")
        self._require_all_games(indices)
        self._envs.set_opponent(value)

    def env_is_wrapped(self, wrapper_class: type, indices: _Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self._envs.render()

    def close(self) -> None:
        self._envs.close()


def make_vec_env(
    n: int = 1, opponent: Player | str = "random", *, seed: int | None = None, **options: Any
) -> VecEnv:
    """`n` games of `Gobblers-v0` as a monitored `VecEnv`, with the action masks for MaskablePPO.

    It has `set_opponent` too. The `options` are those of `GobblersVectorEnv`. A game's `info` is
    empty until it ends. Unlike SB3's function of this name, it takes no id and no `n_envs`.
    """
    if isinstance(n, str) or "env_id" in options or "n_envs" in options:
        raise GobblersError(
            "make_vec_env makes only Gobblers-v0, and takes no id and no n_envs; "
            'write the number of games first, as in make_vec_env(8, opponent="random")'
        )
    options["autoreset_mode"] = "SameStep"  # SB3 expects a game that ends to restart at once
    envs = VecMonitor(_Adapter(GobblersVectorEnv(n, opponent, **options)))
    if seed is not None:
        envs.seed(seed)
    return envs
