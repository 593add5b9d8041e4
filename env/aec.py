"""The game as a PettingZoo AEC environment. It needs the `pettingzoo` extra."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gobblers._base import require_extra
from gobblers.env._game import (
    ACTIONS,
    COLOURS,
    colour,
    format_position,
    legal_masks,
    observe,
    other_side,
    start,
)
from gobblers.env._gym import (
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

require_extra("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402

__all__ = ["env", "raw_env"]


class raw_env(AECEnv):  # type: ignore[misc]  # noqa: N801 - PettingZoo's name for it
    """One round between the agents `dark`, who starts, and `light`.

    An observation is a dict: `observation` is 61 floats from that agent's side (see `observe`),
    and `action_mask` is all zeros unless the agent is to move. Rewards are +1 and -1 at the end,
    or 0 for a draw. An illegal action forfeits unless `illegal="raise"`. Each `info` has
    `position`, `winner` and `illegal_action`.
    """

    metadata = METADATA | {"name": "gobblers_v0", "is_parallelizable": False}

    def __init__(self, render_mode: str | None = None, illegal: str = "forfeit") -> None:
        super().__init__()
        self.render_mode = check_render_mode(render_mode)
        self.possible_agents = list(COLOURS)
        self.action_spaces = {agent: action_space() for agent in COLOURS}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=observation_space(),
                action_mask=spaces.Box(0, 1, (ACTIONS,), np.int8),
            )
            for agent in COLOURS
        }
        self._forfeits = forfeits(illegal)
        self._state, self._verdict = start(), PLAYING

    def observation_space(self, agent: str) -> spaces.Dict:
        """The same object on every call."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The same object on every call."""
        return self.action_spaces[agent]

    def _enter(self, state: int, verdict: int, illegal: bool) -> None:
        self._state, self._verdict = state, verdict
        self.agent_selection = COLOURS[colour(state)]
        self.rewards = {name: reward_of(verdict, side) for side, name in enumerate(COLOURS)}
        self._cumulative_rewards = dict(self.rewards)  # only the last move is ever rewarded
        self.terminations = dict.fromkeys(COLOURS, verdict != PLAYING)
        self.truncations = dict.fromkeys(COLOURS, False)
        info = {"position": format_position(state), "winner": VERDICTS[verdict]}
        self.infos = {agent: {**info, "illegal_action": illegal} for agent in COLOURS}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a round, at `options["position"]` if given. Nothing in it is random."""
        requested = requested_start(options)
        self.agents = list(COLOURS)
        self._enter(start() if requested is None else requested, PLAYING, illegal=False)

    def step(self, action: Any) -> None:
        """Play the selected agent's action; once the round is over, `None` retires the agent."""
        if self._verdict != PLAYING:
            self._was_dead_step(action)
            return
        state, verdict, illegal = step(self._state, as_action(action))
        if illegal and not self._forfeits:
            raise illegal_action(self._state, action)
        self._enter(state, verdict, illegal)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The position from that agent's side."""
        to_move = agent == COLOURS[colour(self._state)]
        mask = legal_masks(self._state)[0] & (to_move and self._verdict == PLAYING)
        seen = self._state if to_move else other_side(self._state)
        return {"observation": observe(seen)[0], "action_mask": mask.astype(np.int8)}

    def render(self) -> Any:
        """The position as text (`ansi`) or as an image (`rgb_array`)."""
        return render(self._state, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""


def env(render_mode: str | None = None, illegal: str = "forfeit") -> Any:
    """`raw_env` in PettingZoo's wrapper that enforces the order of calls."""
    return OrderEnforcingWrapper(raw_env(render_mode, illegal))
