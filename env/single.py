"""The three Gymnasium environments."""

import operator
import os
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import Ladder
from gobblers.env import episode, rules
from gobblers.env.batch import OBSERVATION_SIZE, illegal_action, legal_masks, play_moves
from gobblers.env.notation import COLOURS
from gobblers.env.player import Player, moves_of
from gobblers.env.streak import Streak
from gobblers.support.files import AnyPath

Observation = NDArray[np.float32]
Info = dict[str, Any]


class _BoardEnv(episode.CommonOptions, gymnasium.Env[Observation, Any]):
    """The spaces, `info`, forfeits and rendering. Subclasses say who else moves."""

    metadata = episode.METADATA
    _as_dark = True

    def __init__(
        self, render_mode: str | None = None, illegal: str = "forfeit", text_info: bool = True
    ) -> None:
        self._set_options(render_mode, illegal, text_info)
        self.observation_space = episode.observation_space()
        self.action_space = gymnasium.spaces.Discrete(rules.ACTIONS)
        self._state, self._verdict = rules.start(), episode.DRAW  # no round is under way yet

    def _begin(self, requested: int | None) -> int:
        return rules.start() if requested is None else requested

    def _answer(self, action: int, mover: int) -> float:
        """Go on from the agent's legal action to its next turn, and return the reward."""
        return self._reward(mover)

    def _reward(self, mover: int) -> float:
        return episode.reward_of(self._verdict, mover)

    def _number(self, number: int) -> Any:
        """Without texts, `info` holds arrays alone, which wrappers can turn into tensors."""
        return number if self._text_info else np.array(number)

    def _view(self, illegal: bool) -> tuple[Observation, Info]:
        observation = np.empty(OBSERVATION_SIZE, np.float32)
        mask = np.empty(rules.ACTIONS, np.int8)
        episode.write_view(self._state, self._verdict, self._as_dark, observation, mask)
        return observation, {
            "action_mask": mask,
            **episode.texts(self._state, self._verdict, self._text_info),
            "illegal_action": self._number(illegal),
        }

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start an episode; `options={"position": text}` starts it there."""
        requested, seed = episode.reset_arguments(options, seed)
        super().reset(seed=seed)
        self._state, self._verdict = self._begin(requested), episode.PLAYING
        return self._view(illegal=False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Play an action. The move limit is a rule, so nothing is ever truncated."""
        if self._verdict != episode.PLAYING:
            raise gymnasium.error.ResetNeeded("no round is under way; call reset()")
        number = episode.as_action(action)
        mover = rules.DARK if self._as_dark else rules.colour(self._state)
        state, verdict, illegal = episode.step(self._state, number)
        if illegal and not self._forfeits:
            raise illegal_action(self._state, operator.index(action))
        self._state, self._verdict = state, verdict
        reward = self._reward(mover) if illegal else self._answer(number, mover)
        observation, info = self._view(illegal)
        return observation, reward, self._verdict != episode.PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions now, as MaskablePPO asks for them."""
        return np.asarray(legal_masks(self._state)[0] & (self._verdict == episode.PLAYING))

    def render(self) -> Any:
        """The position as text (`ansi`) or as an image (`rgb_array`)."""
        return episode.render(self._state, self.render_mode)


class SelfPlayEnv(_BoardEnv):
    """`GobblersSelfPlay-v0`: one round in which the caller moves both sides. Dark starts.

    Actions: `Discrete(108)`, `9 * source + target`.
    Observation: 61 floats from the side to move; see `observe`.
    Reward: at the end +1, 0 or -1, for the side that moved.
    Ending: a line, ply 60, or an illegal action, which forfeits unless `illegal="raise"`.
    Info: `action_mask` (int8), `illegal_action`, and the texts `position` and `winner`, unless
    `text_info` is false.
    """

    _as_dark = False


class GobblersEnv(episode.WithOpponent, _BoardEnv):
    """`Gobblers-v0`: one round as dark against `opponent`, by default a random player.

    `opponent` is a player or a SPEC, and `model` is the user's own model if that SPEC needs one.
    `starter` is `"dark"`, `"light"` or `"random"`. A step plays the agent's move and the reply.
    The observation and the reward are always dark's; the rest is as in `SelfPlayEnv`.
    If the opponent ends the round from the position given to `reset`, the first step says so.
    """

    def __init__(
        self,
        opponent: Player | str | None = None,
        starter: str = "random",
        render_mode: str | None = None,
        illegal: str = "forfeit",
        text_info: bool = True,
        *,
        model: Model | str | None = None,
    ) -> None:
        super().__init__(render_mode, illegal, text_info)
        self._model = model
        self.set_opponent("random" if opponent is None else opponent)
        self._starters = episode.starters(starter)

    def _reply(self, state: int) -> int:
        actions = moves_of(self._opponent, np.array([state], np.int64), self.np_random)
        return int(play_moves(state, actions)[0])

    def _begin(self, requested: int | None) -> int:
        self._opponent = self._next_opponent
        state = int(self.np_random.choice(self._starters)) if requested is None else requested
        return self._reply(state) if rules.colour(state) == rules.LIGHT else state

    def _answer(self, action: int, mover: int) -> float:
        if self._verdict == episode.PLAYING:
            self._state = self._reply(self._state)
            self._verdict = episode.verdict_of(self._state)
        return self._reward(mover)


class StreakEnv(_BoardEnv):
    """`GobblersStreak-v0`: a whole streak as dark against a ladder, by default the shipped one.

    `ladder` is a `Ladder`, its file or its name, and `model` is as in `Ladder.load`.
    Reward: +1 for each round won. The step that wins a round already shows the next one.
    Ending: a lost or drawn round, or a forfeit.
    Info: also `streak`; `winner` tells of the round that the step ended, if any.
    The rest is as in `GobblersEnv`.
    """

    def __init__(
        self,
        ladder: Ladder | AnyPath | None = None,
        render_mode: str | None = None,
        illegal: str = "forfeit",
        text_info: bool = True,
        *,
        model: Model | str | None = None,
    ) -> None:
        super().__init__(render_mode, illegal, text_info)
        if isinstance(ladder, str | os.PathLike | None):
            ladder = Ladder.load(ladder, model=model)
        self._streak = Streak(ladder.opponent)
        self._just_won = False

    def _begin(self, requested: int | None) -> int:
        self._streak = Streak(self._streak.opponent, requested)
        self._streak.reply(self.np_random)
        self._just_won = False
        return self._streak.state

    def _answer(self, action: int, mover: int) -> float:
        if not self._streak.winner:
            self._streak.play(action)
        self._streak.reply(self.np_random)
        self._just_won = self._streak.winner == COLOURS[rules.DARK]
        if self._just_won:
            self._streak.next_round()
            self._streak.reply(self.np_random)
        self._state = self._streak.state
        self._verdict = episode.verdict_of(self._state)
        return float(self._just_won)

    def _reward(self, mover: int) -> float:
        return 0.0

    def _view(self, illegal: bool) -> tuple[Observation, Info]:
        observation, info = super()._view(illegal)
        if self._just_won and self._text_info and not illegal:
            info["winner"] = COLOURS[rules.DARK]
        return observation, info | {"streak": self._number(self._streak.wins)}
