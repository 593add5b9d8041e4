"""The game as a PettingZoo AEC environment. It needs the `pettingzoo` extra."""

import copy
import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from gobblers._base import require_extra, typed
from gobblers.env._game import (
    ACTIONS,
    COLOURS,
    colour,
    illegal_action,
    legal_masks,
    observe,
    other_side,
    start,
)
from gobblers.env._gym import (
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

require_extra("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402

__all__ = ["env", "raw_env"]


class raw_env(AECEnv):  # type: ignore[misc]  # noqa: N801 - PettingZoo's name for it
    """One round between the agents `dark`, who starts, and `light`.

    An observation is a dict: `observation` is 61 floats from that agent's side (see `observe`),
    and `action_mask` is all zeros unless the agent is to move. Rewards are +1 and -1 at the end,
    or 0 for a draw. An illegal action forfeits unless `illegal="raise"`. Each `info` has
    `illegal_action`, and the texts `position` and `winner` unless `text_info` is false.
    """

    metadata = METADATA | {
        "name": "gobblers_v0",
        "is_parallelizable": False,
        "render_modes": ["human", *METADATA["render_modes"]],
    }

    def __init__(
        self, render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True
    ) -> None:
        super().__init__()
        self.metadata = copy.deepcopy(self.metadata)
        self.render_mode = check_render_mode(render_mode, self.metadata)
        self._text_info = typed("text_info", text_info, bool)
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
        info = texts(state, verdict, self._text_info)
        self.infos = {agent: {**info, "illegal_action": illegal} for agent in COLOURS}
        if self.render_mode == "human":
            self.render()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a round, at `options["position"]` if given. Nothing in it is random."""
        check_reset_seed(seed)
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
            raise illegal_action(self._state, operator.index(action))
        self._enter(state, verdict, illegal)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The position from that agent's side."""
        to_move = check_choice("agent", agent, list(COLOURS)) == COLOURS[colour(self._state)]
        mask = legal_masks(self._state)[0] & (to_move and self._verdict == PLAYING)
        seen = self._state if to_move else other_side(self._state)
        return {"observation": observe(seen)[0], "action_mask": mask.astype(np.int8)}

    def render(self) -> Any:
        """The position as text (`ansi`) or as an image (`rgb_array`). `human` prints the text."""
        if self.render_mode == "human":
            print(render(self._state, "ansi"), end="\n\n")
            return None
        return render(self._state, self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""


def env(render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True) -> Any:
    """`raw_env` in PettingZoo's wrapper that enforces the order of calls."""
    return OrderEnforcingWrapper(raw_env(render_mode, illegal, text_info))
