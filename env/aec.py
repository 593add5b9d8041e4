"""The game as a PettingZoo AEC environment. It needs the `pettingzoo` extra."""

import operator
from typing import Any

import numpy as np
from gymnasium import spaces

from gobblers.env import arguments, episode, rules
from gobblers.env.batch import illegal_action, legal_masks, observe
from gobblers.env.notation import COLOURS
from gobblers.support.errors import require_extra

require_extra("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402


class raw_env(arguments.CommonOptions, AECEnv):  # type: ignore[misc]  # noqa: N801 - PettingZoo's name
    """One round between the agents `dark`, who starts, and `light`.

    An observation is a dict: `observation` is 61 floats from that agent's side (see `observe`),
    and `action_mask` is all zeros unless the agent is to move. Rewards are +1 and -1 at the end,
    or 0 for a draw. An illegal action forfeits unless `illegal="raise"`. Each `info` has
    `illegal_action`, and the texts `position` and `winner` unless `text_info` is false.
    """

    metadata = episode.METADATA | {
        "name": "gobblers_v0",
        "is_parallelizable": False,
        "render_modes": ["human", *episode.METADATA["render_modes"]],
    }

    def __init__(
        self, render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True
    ) -> None:
        super().__init__()
        self._set_options(render_mode, illegal, text_info)
        self.possible_agents = list(COLOURS)
        self.action_spaces = {agent: spaces.Discrete(rules.ACTIONS) for agent in COLOURS}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=episode.observation_space(),
                action_mask=spaces.Box(0, 1, (rules.ACTIONS,), np.int8),
            )
            for agent in COLOURS
        }
        self._state = rules.start()
        self._verdict = episode.PLAYING

    def observation_space(self, agent: str) -> spaces.Dict:
        """The space of an agent's observations: a dict of `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The space of an agent's actions: `Discrete(108)`, as `9 * source + target`."""
        return self.action_spaces[agent]

    def _enter(self, state: int, verdict: int, illegal: bool) -> None:
        """Move on to a state, and set all the attributes by which PettingZoo reads a turn."""
        self._state = state
        self._verdict = verdict
        self.agent_selection = COLOURS[rules.colour(state)]
        self.rewards = {
            agent: episode.reward_of(verdict, colour) for colour, agent in enumerate(COLOURS)
        }
        self._cumulative_rewards = dict(self.rewards)  # only the last move is ever rewarded
        self.terminations = dict.fromkeys(COLOURS, verdict != episode.PLAYING)
        self.truncations = dict.fromkeys(COLOURS, False)
        texts = episode.texts(state, verdict) if self._text_info else {}
        self.infos = {agent: {**texts, "illegal_action": illegal} for agent in COLOURS}
        if self.render_mode == "human":
            self.render()

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a round, at `options["position"]` if given. Nothing in it is random."""
        requested = arguments.requested_state(options)
        arguments.as_seed(seed)  # only to refuse a bad one, as the other environments do
        self.agents = list(COLOURS)
        state = rules.start() if requested is None else requested
        self._enter(state, episode.PLAYING, illegal=False)

    def step(self, action: Any) -> None:
        """Play the selected agent's action; once the round is over, `None` retires the agent."""
        if self._verdict != episode.PLAYING:
            self._was_dead_step(action)
            return
        state, verdict, illegal = episode.step(self._state, arguments.as_action(action))
        if illegal and not self._forfeits:
            raise illegal_action(self._state, operator.index(action))
        self._enter(state, verdict, illegal)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The position from that agent's side, and the actions that it may play now."""
        to_move = self.possible_agents.index(agent) == rules.colour(self._state)
        may_move = to_move and self._verdict == episode.PLAYING
        mask = legal_masks(self._state)[0] & may_move
        seen = self._state if to_move else rules.other_side(self._state)
        return {"observation": observe(seen)[0], "action_mask": mask.astype(np.int8)}

    def render(self) -> episode.Frame:
        """The position as text (`ansi`) or as an image (`rgb_array`). `human` prints the text."""
        if self.render_mode == "human":
            print(episode.render(self._state, "ansi"), end="\n\n")
            return None
        return episode.render(self._state, self.render_mode)

    def close(self) -> None:
        """Do nothing, because the environment holds no resources."""


def env(render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True) -> Any:
    """`raw_env` in PettingZoo's wrapper that enforces the order of calls."""
    return OrderEnforcingWrapper(raw_env(render_mode, illegal, text_info))
