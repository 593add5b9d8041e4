"""Our native vector environment for Stable-Baselines3. This module needs the `sb3` extra."""

from typing import Any

import numpy as np

from gobblers.env.player import Player
from gobblers.env.vector import GobblersVectorEnv
from gobblers.support.errors import GobblersError, quote, require_extra

require_extra("sb3", "stable_baselines3")

from stable_baselines3.common.vec_env import VecEnv, VecMonitor  # noqa: E402


class _Adapter(VecEnv):
    """One native vector environment as a `VecEnv`. Attributes and methods apply to all games."""

    def __init__(self, envs: Any) -> None:
        self._envs = envs
        self.action_masks, self.set_opponent = envs.action_masks, envs.set_opponent
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise GobblersError("all the games take the same options")
        observations, _ = self._envs.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(terminated | truncated):
            infos[row] = {k: v[row] for k, v in info["final_info"].items() if k[0] != "_"}
            infos[row]["terminal_observation"] = info["final_obs"][row]
            infos[row]["TimeLimit.truncated"] = not terminated[row]
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def _for_all(self, indices: Any) -> Any:
        if {*self._get_indices(indices)} != {*range(self.num_envs)}:
            raise GobblersError("this goes for all the games, so leave the indices out")
        return self._envs

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **options: Any) -> Any:
        if method_name in {"action_masks", "render"}:
            each = getattr(self._envs, method_name)()
            return [each[row] for row in self._get_indices(indices)]
        return [getattr(self._for_all(indices), method_name)(*args, **options)] * self.num_envs

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        if attr_name != "opponent":
            raise GobblersError(f"only opponent can be set, not {quote(attr_name)}")
        self._for_all(indices).set_opponent(value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self._envs.render()

    def close(self) -> None:
        self._envs.close()


def make_vec_env(
    n: int | str = 1, opponent: Player | str = "random", *, seed: int | None = None, **options: Any
) -> VecEnv:
    """`n` games of `Gobblers-v0` as a monitored `VecEnv`, with the action masks for MaskablePPO.

    It has `set_opponent` too. The `options` are those of `GobblersVectorEnv`. As in SB3's function
    of this name, `n` may be that id, with the number of games as `n_envs`. A game's `info` is empty
    until it ends.
    """
    count = options.pop("n_envs", 1 if isinstance(n, str) else n)
    if n not in {1, count, "Gobblers-v0", "gobblers:Gobblers-v0"}:
        raise GobblersError(f"make_vec_env makes {count} games of Gobblers-v0, not {quote(n)}")
    options["autoreset_mode"] = "SameStep"
    envs = VecMonitor(_Adapter(GobblersVectorEnv(count, opponent, **options)))
    if seed is not None:
        envs.seed(seed)
    return envs
