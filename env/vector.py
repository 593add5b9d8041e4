"""Native vector environments: all the games step in one compiled call."""

import contextlib
import re
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field, PositiveInt

from gobblers.agents.checkpoint import Model
from gobblers.env import episode, rules
from gobblers.env.batch import OBSERVATION_SIZE, illegal_action, legal_masks, outcomes, play_moves
from gobblers.env.checks import States
from gobblers.env.notation import format_position
from gobblers.env.player import Player, moves_of
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import kernel
from gobblers.support.settings import validated

Info = dict[str, Any]
_MODES = {mode.value.lower(): mode for mode in AutoresetMode}
_GameCount = Annotated[int, Field(ge=1, le=1 << 26)]


class _Games(NamedTuple):
    states: States
    verdicts: np.ndarray
    movers: np.ndarray  # whose reward the step reports
    illegal: np.ndarray
    ended: np.ndarray  # as the last step reported it


@kernel
def _step_all(games: _Games, actions: np.ndarray, fresh: States) -> None:
    """Play each action, or restart the game from `fresh` if it ended on the step before."""
    for row in range(len(actions)):
        after = fresh[row], episode.PLAYING, False
        if not games.ended[row]:
            after = episode.step(games.states[row], actions[row])
        games.movers[row] = rules.colour(games.states[row])
        games.states[row], games.verdicts[row], games.illegal[row] = after


@kernel
def _view_all(
    games: _Games, as_dark: bool, observations: np.ndarray, masks: np.ndarray, rewards: np.ndarray
) -> None:
    for row in range(len(games.states)):
        state, verdict = games.states[row], games.verdicts[row]
        if verdict == episode.PLAYING:  # an opponent may have moved since
            games.verdicts[row] = verdict = episode.verdict_of(state)
        episode.write_view(state, verdict, as_dark, observations[row], masks[row])
        rewards[row] = episode.reward_of(verdict, games.movers[row])


def _one_each(given: Any, count: int, kinds: str, wanted: str) -> np.ndarray:
    """An array with one entry for each game, of one of numpy's `kinds`."""
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if (array := np.asarray(given)).shape == (count,) and array.dtype.kind in kinds:
            return array
    raise GobblersError(f"{wanted.format(count)}, one for each game, not {quote(given)}")


def _of_rows(info: Info, rows: np.ndarray) -> Info:
    """Blank the entries of `info` outside some rows, as Gymnasium does for `final_info`."""
    kept = {}
    for key, column in info.items():
        kept[key] = np.full_like(column, None if column.dtype == object else 0)
        kept[key][rows] = column[rows]
    return kept


class SelfPlayVectorEnv(episode.CommonOptions, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """`num_envs` of `SelfPlayEnv`, step for step as under `SyncVectorEnv`.

    `info` has `action_mask` and `illegal_action`; `text_info=True` adds the slow `position` and
    `winner`. `max_episode_steps` truncates as `TimeLimit` does. `autoreset_mode` is any of
    Gymnasium's; by default a game that has ended restarts on the next step.
    """

    metadata = episode.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _as_dark = False

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        illegal: str = "forfeit",
        text_info: bool = False,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.num_envs = num_envs = validated("num_envs", num_envs, _GameCount)
        name = re.sub(r"[-_ ]", "", str(getattr(autoreset_mode, "value", autoreset_mode)))
        self.autoreset_mode = _MODES[validated("autoreset_mode", name, Literal[tuple(_MODES)])]
        self._set_options(render_mode, illegal, text_info)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        if max_episode_steps == -1:  # which means no limit to `gymnasium.make`
            max_episode_steps = None
        self._limit = validated("max_episode_steps", max_episode_steps, PositiveInt | None)
        self._steps = np.zeros(num_envs, np.int64)
        self.single_observation_space = episode.observation_space()
        self.single_action_space = gymnasium.spaces.Discrete(rules.ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._starts = np.full(num_envs, rules.start(), np.int64)
        verdicts, movers = np.full((2, num_envs), episode.PLAYING, np.int8)
        illegal_actions, ended = np.zeros((2, num_envs), np.bool_)
        self._games = _Games(self._starts.copy(), verdicts, movers, illegal_actions, ended)
        self._is_reset = False

    def _fresh(self) -> States:
        return self._starts

    def _answer(self, restarted: np.ndarray) -> None:
        """Let the opponent move, in the subclass that has one."""

    def _view(self) -> tuple[np.ndarray, np.ndarray, Info]:
        count, games = self.num_envs, self._games
        observations = np.empty((count, OBSERVATION_SIZE), np.float32)
        masks, rewards = np.empty((count, rules.ACTIONS), np.int8), np.empty(count)
        _view_all(games, self._as_dark, observations, masks, rewards)
        info: Info = {"action_mask": masks, "illegal_action": games.illegal.copy()}
        if self._text_info:
            info["position"] = np.array([format_position(s) for s in games.states], object)
            info["winner"] = np.array(episode.VERDICTS, object)[games.verdicts]
        return observations, rewards, info | {f"_{key}": np.ones(count, np.bool_) for key in info}

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """Start every game, or those in `options["reset_mask"]`, at `options["position"]` if any.

        The games share one generator, so a list of seeds counts as one seed.
        """
        if isinstance(seed, list | tuple):
            if len(seed) != self.num_envs:
                raise GobblersError(f"seed takes one number, or {self.num_envs}: one for each game")
            given = [part for part in seed if part is not None]
            seed = int(np.random.default_rng(given).integers(2**63)) if given else None
        requested, seed = episode.reset_arguments(options, seed)
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, np.bool_))
        rows = _one_each(mask, self.num_envs, "b", "reset_mask takes {} booleans")
        super().reset(seed=seed)
        self._is_reset = True
        return self._restart(rows, requested)

    def _restart(self, rows: np.ndarray, requested: int | None) -> tuple[np.ndarray, Info]:
        games = self._games
        games.states[rows] = self._fresh()[rows] if requested is None else requested
        games.verdicts[rows], games.illegal[rows], games.ended[rows] = episode.PLAYING, False, False
        self._steps[rows] = 0
        self._answer(rows)
        observations, _, info = self._view()
        games.verdicts[rows] = episode.PLAYING  # the next step tells if the opponent ended one
        return observations, info

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play one action in each game, and restart games as `autoreset_mode` says."""
        games, mode = self._games, self.autoreset_mode
        if not self._is_reset or (mode is AutoresetMode.DISABLED and games.ended.any()):
            raise gymnasium.error.ResetNeeded("no round is under way; call reset()")
        actions = _one_each(actions, self.num_envs, "iu", "step takes {} whole numbers")
        after = games if self._forfeits else _Games(*(column.copy() for column in games))
        _step_all(after, np.require(actions, np.int64, ["C", "W"]), self._fresh())
        if not self._forfeits and after.illegal.any():
            row = after.illegal.argmax()
            raise illegal_action(games.states[row], actions[row])
        self._games = after
        self._answer(after.ended)
        observations, rewards, info = self._view()
        terminated, truncated = after.verdicts != episode.PLAYING, np.zeros(self.num_envs, np.bool_)
        if self._limit:
            self._steps = np.where(after.ended, 0, self._steps + 1)
            truncated = self._steps >= self._limit
        np.logical_or(terminated, truncated, out=after.ended)
        if mode is AutoresetMode.SAME_STEP and (ended := after.ended.copy()).any():
            final_obs, final_info = np.full(self.num_envs, None), _of_rows(info, ended)
            final_obs[ended] = np.fromiter(observations[ended], object)
            observations, info = self._restart(ended, None)
            info |= {"final_obs": final_obs, "_final_obs": ended}
            info |= {"final_info": final_info, "_final_info": ended.copy()}
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """The legal actions in each game now."""
        playing = self._games.verdicts == episode.PLAYING
        return np.asarray(legal_masks(self._games.states) & playing[:, None])

    def render(self) -> Any:
        """One frame for each game."""
        return tuple(episode.render(int(state), self.render_mode) for state in self._games.states)


class GobblersVectorEnv(episode.WithOpponent, SelfPlayVectorEnv):
    """`num_envs` of `GobblersEnv`. The opponent answers all the games in one batch."""

    _as_dark = True

    def __init__(
        self,
        num_envs: int = 1,
        opponent: Player | str | None = None,
        starter: str = "random",
        *,
        model: Model | str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(num_envs, **options)
        self._model = model
        self.set_opponent("random" if opponent is None else opponent)
        self._meetings = [(self._next_opponent, np.ones(self.num_envs, np.bool_))]  # and its games
        self._starters = episode.starters(starter)

    def _fresh(self) -> States:
        return self.np_random.choice(self._starters, self.num_envs)

    def _hand_over(self, restarted: np.ndarray) -> None:
        """Give the games that have just restarted to the newest opponent."""
        newest, others = self._next_opponent, []
        for opponent, rows in self._meetings:
            if opponent is newest:
                restarted = restarted | rows
            elif (left := rows & ~restarted).any():
                others.append((opponent, left))
        self._meetings = [*others, (newest, restarted.copy())]

    def _answer(self, restarted: np.ndarray) -> None:
        self._hand_over(restarted)
        games = self._games
        games.movers[:] = rules.DARK
        waiting = games.states >> rules.COLOUR_BIT == rules.LIGHT
        waiting &= (games.verdicts == episode.PLAYING) & (outcomes(games.states) == rules.UNDECIDED)
        for opponent, its_games in self._meetings:
            if (rows := waiting & its_games).any():
                actions = moves_of(opponent, states := games.states[rows], self.np_random)
                games.states[rows] = play_moves(states, actions)
