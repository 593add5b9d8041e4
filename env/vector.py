"""The native vector environment without an opponent: all the games step in one compiled call."""

import contextlib
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from gobblers.env import arguments, episode, rules
from gobblers.env.batch import OBSERVATION_SIZE, illegal_action, legal_masks
from gobblers.env.checks import Actions, States
from gobblers.env.episode import Info
from gobblers.env.notation import format_position
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import kernel
from gobblers.support.settings import validated

Rows = NDArray[np.bool_]  # marks some of the games

_AUTORESET_MODES = {mode.value.lower(): mode for mode in AutoresetMode}
_MAX_GAMES = 1 << 26  # whose observations alone take 16 GB
_GameCount = Annotated[int, Field(ge=1, le=_MAX_GAMES)]
_NO_STEP_LIMIT = -1  # as `gymnasium.make` writes it


class _Games(NamedTuple):
    """All the games of a vector environment, with one entry in each array for each game."""

    states: States
    verdicts: NDArray[np.int8]
    agents: NDArray[np.int8]  # the colour whose reward the step reports
    illegal: Rows  # whether the last action was
    ended: Rows  # whether the last step reported it as terminated or truncated


@kernel
def _step_all(games: _Games, actions: Actions, starts: States) -> None:
    """Play each action, or restart the game from `starts` if it ended on the step before."""
    for row in range(len(actions)):
        games.agents[row] = rules.colour(games.states[row])
        if games.ended[row]:
            games.states[row] = starts[row]
            games.verdicts[row] = episode.PLAYING
            games.illegal[row] = False
        else:
            state, verdict, illegal = episode.step(games.states[row], actions[row])
            games.states[row] = state
            games.verdicts[row] = verdict
            games.illegal[row] = illegal


@kernel
def _view_all(
    games: _Games, as_dark: bool, observations: np.ndarray, masks: np.ndarray, rewards: np.ndarray
) -> None:
    """Bring each game's verdict up to date, and fill in its observation, mask and reward."""
    for row in range(len(games.states)):
        state = games.states[row]
        if games.verdicts[row] == episode.PLAYING:  # an opponent may have moved since
            games.verdicts[row] = episode.verdict_of(state)
        verdict = games.verdicts[row]
        episode.write_view(state, verdict, as_dark, observations[row], masks[row])
        rewards[row] = episode.reward_of(verdict, games.agents[row])


def _autoreset_mode(given: AutoresetMode | str) -> AutoresetMode:
    """One of Gymnasium's modes, given as itself or by a name such as `SameStep` or `same_step`."""
    name = re.sub(r"[-_ ]", "", str(getattr(given, "value", given)))
    name = validated("autoreset_mode", name, Literal[tuple(_AUTORESET_MODES)])
    return _AUTORESET_MODES[name]


def _one_seed(seeds: Sequence[int | None], game_count: int) -> int | None:
    """Mix a seed for each game into the one seed of the generator that they share."""
    if len(seeds) != game_count:
        raise GobblersError(f"seed takes one number, or {game_count}: one for each game")
    given = [seed for seed in seeds if seed is not None]
    if not given:
        return None
    return int(np.random.default_rng(given).integers(2**63))


def _one_for_each_game(given: Any, game_count: int, kinds: str, complaint: str) -> np.ndarray:
    """An array with one entry for each game, whose `dtype.kind` is among the letters `kinds`.

    Anything else is refused with the `complaint`, in which `{}` stands for the number of games.
    """
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        array = np.asarray(given)
        if array.shape == (game_count,) and array.dtype.kind in kinds:
            return array
    raise GobblersError(f"{complaint.format(game_count)}, one for each game, not {quote(given)}")


def _final_entries(observations: np.ndarray, info: Info, ended: Rows) -> Info:
    """The entries of `info` in which Gymnasium keeps the last step of games that restart at once.

    The rows of the other games are blank. `_KEY` marks the rows that hold something under `KEY`.
    """
    final_observations = np.full(len(ended), None)
    final_observations[ended] = np.fromiter(observations[ended], object)
    final_info = {}
    for key, column in info.items():
        blank = None if column.dtype == object else 0
        final_info[key] = np.full_like(column, blank)
        final_info[key][ended] = column[ended]
    return {
        "final_obs": final_observations,
        "_final_obs": ended.copy(),
        "final_info": final_info,
        "_final_info": ended.copy(),
    }


class SelfPlayVectorEnv(arguments.CommonOptions, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """`num_envs` of `SelfPlayEnv`, step for step as under `SyncVectorEnv`.

    `info` has `action_mask` and `illegal_action`; `text_info=True` adds the slow `position` and
    `winner`. `max_episode_steps` truncates as `TimeLimit` does. `autoreset_mode` is any of
    Gymnasium's; by default a game that has ended restarts on the next step.
    """

    metadata = episode.METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _as_dark = False  # whether the agent is always dark, and not whichever side is to move

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        illegal: str = "forfeit",
        text_info: bool = False,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.num_envs = validated("num_envs", num_envs, _GameCount)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self._set_options(render_mode, illegal, text_info)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        if max_episode_steps == _NO_STEP_LIMIT:
            max_episode_steps = None
        self._step_limit = validated("max_episode_steps", max_episode_steps, PositiveInt | None)

        self.single_observation_space = episode.observation_space()
        self.single_action_space = gymnasium.spaces.Discrete(rules.ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self._empty_boards = np.full(self.num_envs, rules.start(), np.int64)
        self._games = _Games(
            states=self._empty_boards.copy(),
            verdicts=np.full(self.num_envs, episode.PLAYING, np.int8),
            agents=np.full(self.num_envs, rules.DARK, np.int8),
            illegal=np.zeros(self.num_envs, np.bool_),
            ended=np.zeros(self.num_envs, np.bool_),
        )
        self._steps = np.zeros(self.num_envs, np.int64)  # since each game's start, under a limit
        self._was_reset = False

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """Start every game, or those in `options["reset_mask"]`, at `options["position"]` if any.

        The games share one generator, so a list of seeds counts as one seed.
        """
        if isinstance(seed, list | tuple):
            seed = _one_seed(seed, self.num_envs)
        requested = arguments.requested_state(options)
        seed = arguments.as_seed(seed)
        every_game = np.ones(self.num_envs, np.bool_)
        mask = (options or {}).get("reset_mask", every_game)
        rows = _one_for_each_game(mask, self.num_envs, "b", "reset_mask takes {} booleans")
        super().reset(seed=seed)
        self._was_reset = True
        return self._restart(rows, requested)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play one action in each game, and restart games as `autoreset_mode` says."""
        restarts_itself = self.autoreset_mode is not AutoresetMode.DISABLED
        if not self._was_reset or (not restarts_itself and self._games.ended.any()):
            raise gymnasium.error.ResetNeeded(episode.NO_ROUND)
        actions = _one_for_each_game(actions, self.num_envs, "iu", "step takes {} whole numbers")
        self._play(actions)

        games = self._games
        restarted = games.ended  # the games that had ended have begun again, in place of a move
        self._let_opponent_move(restarted)
        observations, rewards, info = self._view()
        terminated = games.verdicts != episode.PLAYING
        truncated = self._count_step(restarted)
        np.logical_or(terminated, truncated, out=games.ended)

        if self.autoreset_mode is AutoresetMode.SAME_STEP and games.ended.any():
            ended = games.ended.copy()
            final_entries = _final_entries(observations, info, ended)
            observations, info = self._restart(ended, requested=None)
            info |= final_entries
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """The legal actions in each game now, as booleans `[num_envs, 108]`."""
        is_playing = self._games.verdicts == episode.PLAYING
        return np.asarray(legal_masks(self._games.states) & is_playing[:, None])

    def render(self) -> tuple[episode.Frame, ...]:
        """Each game's position, as text (`ansi`) or as an image (`rgb_array`)."""
        return tuple(episode.render(int(state), self.render_mode) for state in self._games.states)

    def _starts(self) -> States:
        """The state that each game would start from, if it started now."""
        return self._empty_boards

    def _let_opponent_move(self, restarted: Rows) -> None:
        """Nothing: a subclass with an opponent overrides it. `restarted` games have just begun."""

    def _restart(self, rows: Rows, requested: int | None) -> tuple[np.ndarray, Info]:
        """Start some games again, and return the observations and `info` of all."""
        games = self._games
        games.states[rows] = self._starts()[rows] if requested is None else requested
        games.verdicts[rows] = episode.PLAYING
        games.illegal[rows] = False
        games.ended[rows] = False
        self._steps[rows] = 0
        self._let_opponent_move(rows)
        observations, _, info = self._view()
        games.verdicts[rows] = episode.PLAYING  # the next step tells if the opponent ended one
        return observations, info

    def _play(self, actions: np.ndarray) -> None:
        """Play the agent's actions. If an illegal one raises, no game has changed."""
        kernel_actions = np.require(actions, np.int64, ["C_CONTIGUOUS", "WRITEABLE"])
        if self._forfeits:
            _step_all(self._games, kernel_actions, self._starts())
            return
        trial = _Games._make(array.copy() for array in self._games)
        _step_all(trial, kernel_actions, self._starts())
        if trial.illegal.any():
            row = trial.illegal.argmax()
            raise illegal_action(self._games.states[row], actions[row])
        self._games = trial

    def _count_step(self, restarted: Rows) -> Rows:
        """Count a step in each game, and mark those that have reached `max_episode_steps`."""
        if not self._step_limit:
            return np.zeros(self.num_envs, np.bool_)
        self._steps = np.where(restarted, 0, self._steps + 1)
        truncated: Rows = self._steps >= self._step_limit
        return truncated

    def _view(self) -> tuple[np.ndarray, np.ndarray, Info]:
        """The observations, the rewards and `info` of all the games now."""
        games = self._games
        observations = np.empty((self.num_envs, OBSERVATION_SIZE), np.float32)
        masks = np.empty((self.num_envs, rules.ACTIONS), np.int8)
        rewards = np.empty(self.num_envs)
        _view_all(games, self._as_dark, observations, masks, rewards)
        info: Info = {"action_mask": masks, "illegal_action": games.illegal.copy()}
        if self._text_info:
            info["position"] = np.array([format_position(state) for state in games.states], object)
            info["winner"] = np.array(episode.WINNER_TEXTS, object)[games.verdicts]
        for key in list(info):  # Gymnasium's `_KEY` marks the games that have a `KEY`: all of them
            info[f"_{key}"] = np.ones(self.num_envs, np.bool_)
        return observations, rewards, info
