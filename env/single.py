"""One game as a Gymnasium environment: the base of all three, and the one without an opponent."""

import operator
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gobblers.env import arguments, episode, rules
from gobblers.env.batch import OBSERVATION_SIZE, illegal_action, legal_masks
from gobblers.env.episode import Info

Observation = NDArray[np.float32]


class BoardEnv(arguments.CommonOptions, gymnasium.Env[Observation, Any]):
    """The spaces, `info`, forfeits and rendering of one game, in which nobody else moves.

    A subclass lets an opponent move by overriding `_first_state` and `_finish_step`.
    """

    metadata = episode.METADATA
    _as_dark = True  # whether the agent is always dark, and not whichever side is to move
    _forfeit_reward = -1.0  # for an illegal action

    def __init__(
        self, render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True
    ) -> None:
        self._set_options(render_mode, illegal, text_info)
        self.observation_space = episode.observation_space()
        self.action_space = gymnasium.spaces.Discrete(rules.ACTIONS)
        self._state = rules.start()
        self._verdict = episode.DRAW  # anything but `PLAYING`: no round is under way yet

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start an episode; `options={"position": text}` starts it there."""
        requested = arguments.requested_state(options)
        super().reset(seed=arguments.as_seed(seed))
        self._state = self._first_state(requested)
        self._verdict = episode.PLAYING
        return self._view(illegal=False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Play an action. The move limit is a rule, so nothing is ever truncated."""
        if self._verdict != episode.PLAYING:
            raise gymnasium.error.ResetNeeded(episode.NO_ROUND)
        checked_action = arguments.as_action(action)
        agent = rules.DARK if self._as_dark else rules.colour(self._state)
        state, verdict, illegal = episode.step(self._state, checked_action)
        if illegal and not self._forfeits:
            raise illegal_action(self._state, operator.index(action))
        self._state = state
        self._verdict = verdict
        reward = self._forfeit_reward if illegal else self._finish_step(checked_action, agent)
        observation, info = self._view(illegal)
        terminated = self._verdict != episode.PLAYING
        return observation, reward, terminated, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions now, as the booleans that MaskablePPO asks for."""
        is_playing = self._verdict == episode.PLAYING
        return np.asarray(legal_masks(self._state)[0] & is_playing)

    def render(self) -> episode.Frame:
        """The position as text (`ansi`) or as an image (`rgb_array`)."""
        return episode.render(self._state, self.render_mode)

    def _first_state(self, requested: int | None) -> int:
        """The state of the agent's first turn, given the one that `reset` was asked for, if any."""
        return rules.start() if requested is None else requested

    def _finish_step(self, action: int, agent: int) -> float:
        """Go on from the agent's legal action to its next turn, and return its colour's reward."""
        return episode.reward_of(self._verdict, agent)

    def _view(self, illegal: bool) -> tuple[Observation, Info]:
        """The observation and `info` now. `illegal` says whether the last action was."""
        observation = np.empty(OBSERVATION_SIZE, np.float32)
        mask = np.empty(rules.ACTIONS, np.int8)
        episode.write_view(self._state, self._verdict, self._as_dark, observation, mask)
        info: Info = {"action_mask": mask}
        if self._text_info:
            info |= episode.texts(self._state, self._verdict)
        info["illegal_action"] = self._info_number(illegal)
        return observation, info

    def _info_number(self, number: int) -> int | np.ndarray:
        """Without texts, `info` holds arrays alone, which wrappers can turn into tensors."""
        return number if self._text_info else np.array(number)


class SelfPlayEnv(BoardEnv):
    """`GobblersSelfPlay-v0`: one round in which the caller moves both sides. Dark starts.

    Actions: `Discrete(108)`, `9 * source + target`.
    Observation: 61 floats from the side to move; see `observe`.
    Reward: at the end +1, 0 or -1, for the side that moved.
    Ending: a line, ply 60, or an illegal action, which forfeits unless `illegal="raise"`.
    Info: `action_mask` (int8), `illegal_action`, and the texts `position` and `winner`, unless
    `text_info` is false.
    """

    _as_dark = False
