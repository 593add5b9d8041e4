"""Native vector environments: all the games step in one compiled call."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from gobblers._base import GobblersError, kernel
from gobblers.env._game import (
    ACTIONS,
    COLOUR_BIT,
    DARK,
    LIGHT,
    OBSERVATION_SIZE,
    UNDECIDED,
    Player,
    RandomPlayer,
    States,
    as_states,
    colour,
    format_position,
    legal_masks,
    outcomes,
    play_moves,
    start,
)
from gobblers.env._gym.episode import (
    METADATA,
    PLAYING,
    VERDICTS,
    action_space,
    check_render_mode,
    forfeits,
    illegal_action,
    observation_space,
    render,
    requested_start,
    reward_of,
    starters,
    step,
    verdict_of,
    write_view,
)

Info = dict[str, Any]


class _Games(NamedTuple):
    states: States
    verdicts: np.ndarray
    movers: np.ndarray  # whose reward the step reports
    illegal: np.ndarray


@kernel
def _step_all(games: _Games, actions: np.ndarray, fresh: States) -> None:
    """Play each action, or restart the game from `fresh` if it ended on the step before."""
    for row in range(len(actions)):
        state = games.states[row]
        games.movers[row] = colour(state)
        if games.verdicts[row] == PLAYING:
            games.states[row], games.verdicts[row], games.illegal[row] = step(state, actions[row])
        else:
            games.states[row], games.verdicts[row], games.illegal[row] = fresh[row], PLAYING, False


@kernel
def _view_all(
    games: _Games, as_dark: bool, observations: np.ndarray, masks: np.ndarray, rewards: np.ndarray
) -> None:
    for row in range(len(games.states)):
        if games.verdicts[row] == PLAYING:  # an opponent may have moved since
            games.verdicts[row] = verdict_of(games.states[row])
        write_view(games.states[row], games.verdicts[row], as_dark, observations[row], masks[row])
        rewards[row] = reward_of(games.verdicts[row], games.movers[row])


class SelfPlayVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """`num_envs` of `SelfPlayEnv`, step for step as under `SyncVectorEnv` (next-step autoreset).

    `info` has `action_mask` and `illegal_action`; `text_info=True` adds the slow `position` and
    `winner`.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _as_dark = False

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        illegal: str = "forfeit",
        text_info: bool = False,
    ) -> None:
        if num_envs < 1:
            raise GobblersError(f"num_envs must be at least 1, not {num_envs}")
        self.num_envs, self.render_mode = num_envs, check_render_mode(render_mode)
        self.single_observation_space = observation_space()
        self.single_action_space = action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._forfeits, self._text_info = forfeits(illegal), text_info
        self._starts = np.full(num_envs, start(), np.int64)
        verdicts, movers = np.full((2, num_envs), PLAYING, np.int8)
        self._games = _Games(self._starts.copy(), verdicts, movers, np.zeros(num_envs, np.bool_))
        self._is_reset = False

    def _fresh(self) -> States:
        return self._starts

    def _answer(self) -> None:
        """Let an opponent move."""

    def _view(self) -> tuple[np.ndarray, np.ndarray, Info]:
        count, games = self.num_envs, self._games
        observations = np.empty((count, OBSERVATION_SIZE), np.float32)
        masks, rewards = np.empty((count, ACTIONS), np.int8), np.empty(count)
        _view_all(games, self._as_dark, observations, masks, rewards)
        info: Info = {"action_mask": masks, "illegal_action": games.illegal.copy()}
        if self._text_info:
            info["position"] = np.array([format_position(s) for s in games.states], object)
            info["winner"] = np.array(VERDICTS, object)[games.verdicts]
        return observations, rewards, info | {f"_{key}": np.ones(count, np.bool_) for key in info}

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        """Start every game, or those in `options["reset_mask"]`, at `options["position"]` if any.

        The games share one generator, so a list of seeds counts as one seed.
        """
        if isinstance(seed, list | tuple):
            given = [part for part in seed if part is not None]
            seed = int(np.random.default_rng(given).integers(2**63)) if given else None
        super().reset(seed=seed)
        rows = (options or {}).get("reset_mask", slice(None))
        requested, games = requested_start(options), self._games
        games.states[rows] = self._fresh()[rows] if requested is None else requested
        games.verdicts[rows], games.illegal[rows] = PLAYING, False
        self._answer()
        observations, _, info = self._view()
        games.verdicts[rows] = PLAYING  # if an opponent has ended a round, the next step says so
        self._is_reset = True
        return observations, info

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Play one action in each game. A game that ended on the last step restarts instead."""
        if not self._is_reset:
            raise gymnasium.error.ResetNeeded("no round is under way; call reset()")
        actions, games = np.asarray(actions), self._games
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise GobblersError(f"step takes {self.num_envs} whole numbers, one for each game")
        after = games if self._forfeits else _Games(*(column.copy() for column in games))
        _step_all(after, as_states(actions), self._fresh())
        if not self._forfeits and after.illegal.any():
            row = after.illegal.argmax()
            raise illegal_action(games.states[row], actions[row])
        self._games = after
        self._answer()
        observations, rewards, info = self._view()
        truncated = np.zeros(self.num_envs, np.bool_)
        return observations, rewards, after.verdicts != PLAYING, truncated, info

    def action_masks(self) -> np.ndarray:
        """The legal actions in each game now."""
        return np.asarray(
            legal_masks(self._games.states) & (self._games.verdicts == PLAYING)[:, None]
        )

    def render(self) -> Any:
        """One frame for each game."""
        return tuple(render(int(state), self.render_mode) for state in self._games.states)


class GobblersVectorEnv(SelfPlayVectorEnv):
    """`num_envs` of `GobblersEnv`. The opponent answers all the games in one batch."""

    _as_dark = True

    def __init__(
        self,
        num_envs: int = 1,
        opponent: Player | None = None,
        starter: str = "random",
        **options: Any,
    ) -> None:
        super().__init__(num_envs, **options)
        self._opponent = opponent or RandomPlayer()
        self._starters = starters(starter)

    def _fresh(self) -> States:
        return self.np_random.choice(self._starters, self.num_envs)

    def _answer(self) -> None:
        games = self._games
        games.movers[:] = DARK
        waiting = (games.verdicts == PLAYING) & (games.states >> COLOUR_BIT == LIGHT)
        waiting &= outcomes(games.states) == UNDECIDED
        if waiting.any():
            states = games.states[waiting]
            games.states[waiting] = play_moves(
                states, self._opponent.choose(states, self.np_random)
            )
