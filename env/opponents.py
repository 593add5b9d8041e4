"""The environments in which the agent is dark and an opponent answers as light.

This is the only module of the package that imports the agents.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env import arguments, episode, rules
from gobblers.env.batch import outcomes, play_moves
from gobblers.env.checks import States
from gobblers.env.episode import Info
from gobblers.env.player import Player, moves_of
from gobblers.env.single import BoardEnv, Observation
from gobblers.env.streak import Streak
from gobblers.env.vector import Rows, SelfPlayVectorEnv
from gobblers.support.files import AnyPath


class WithOpponent:
    """The base of the environments whose opponent can be changed between rounds."""

    _model: Model | str | None  # the user's own, for a SPEC that needs one

    def set_opponent(self, spec: Player | str) -> None:
        """Meet this player, or the player of this SPEC, from each game's next reset on."""
        self._next_opponent = load_player(spec, model=self._model)

    @property
    def opponent(self) -> Player:
        """The player that new games meet. Setting it is the same as `set_opponent`."""
        return self._next_opponent

    @opponent.setter
    def opponent(self, spec: Player | str) -> None:
        self.set_opponent(spec)


class GobblersEnv(WithOpponent, BoardEnv):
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
        self._starting_states = arguments.starting_states(starter)

    def _first_state(self, requested: int | None) -> int:
        self._round_opponent = self._next_opponent
        state = requested
        if state is None:
            state = int(self.np_random.choice(self._starting_states))
        if rules.colour(state) == rules.LIGHT:
            return self._after_reply(state)
        return state

    def _finish_step(self, action: int, agent: int) -> float:
        if self._verdict == episode.PLAYING:
            self._state = self._after_reply(self._state)
            self._verdict = episode.verdict_of(self._state)
        return episode.reward_of(self._verdict, agent)

    def _after_reply(self, state: int) -> int:
        """The state after the opponent has moved in this one."""
        actions = moves_of(self._round_opponent, np.array([state], np.int64), self.np_random)
        return int(play_moves(state, actions)[0])


class _Pairing(NamedTuple):
    """An opponent, and the games of a vector environment that it plays."""

    opponent: Player
    rows: Rows


class GobblersVectorEnv(WithOpponent, SelfPlayVectorEnv):
    """`num_envs` of `GobblersEnv`. The opponent answers all the games in one batch.

    The other `options` are those of `SelfPlayVectorEnv`.
    """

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
        # After `set_opponent` there are several, until the earlier opponents' games have ended.
        self._pairings = [_Pairing(self._next_opponent, np.ones(self.num_envs, np.bool_))]
        self._starting_states = arguments.starting_states(starter)

    def _starts(self) -> States:
        return self.np_random.choice(self._starting_states, self.num_envs)

    def _let_opponent_move(self, restarted: Rows) -> None:
        """Let each opponent move in those of its games in which light is to move."""
        self._hand_over(restarted)
        games = self._games
        games.agents[:] = rules.DARK
        lights_turn = (games.states >> rules.COLOUR_BIT) == rules.LIGHT
        is_playing = games.verdicts == episode.PLAYING
        is_undecided = outcomes(games.states) == rules.UNDECIDED
        waiting = lights_turn & is_playing & is_undecided
        for pairing in self._pairings:
            rows = waiting & pairing.rows
            if rows.any():
                states = games.states[rows]
                actions = moves_of(pairing.opponent, states, self.np_random)
                games.states[rows] = play_moves(states, actions)

    def _hand_over(self, restarted: Rows) -> None:
        """Give the games that have just restarted to the newest opponent."""
        newest_rows = restarted.copy()
        earlier_pairings = []
        for pairing in self._pairings:
            if pairing.opponent is self._next_opponent:
                newest_rows |= pairing.rows
                continue
            remaining = pairing.rows & ~restarted
            if remaining.any():
                earlier_pairings.append(_Pairing(pairing.opponent, remaining))
        self._pairings = [*earlier_pairings, _Pairing(self._next_opponent, newest_rows)]


class StreakEnv(BoardEnv):
    """`GobblersStreak-v0`: a whole streak as dark against a ladder, by default the shipped one.

    `ladder` is a `Ladder`, its file or its name, and `model` is as in `Ladder.load`.
    Reward: +1 for each round won. The step that wins a round already shows the next one.
    Ending: a lost or drawn round, or a forfeit.
    Info: also `streak`; `winner` tells of the round that the step ended, if any.
    The rest is as in `GobblersEnv`.
    """

    _forfeit_reward = 0.0  # only wins are rewarded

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
        self._streak = Streak(ladder.opponent, starter=ladder.starter)
        self._just_won = False

    def _first_state(self, requested: int | None) -> int:
        self._streak = Streak(self._streak.opponent, requested, self._streak.starter)
        self._streak.reply(self.np_random)
        self._just_won = False
        return self._streak.state

    def _finish_step(self, action: int, agent: int) -> float:
        streak = self._streak
        if not streak.winner:  # else the opponent ended the round during `reset`
            streak.play(action)
        streak.reply(self.np_random)
        self._just_won = streak.winner == "dark"
        if self._just_won:
            streak.next_round()
            streak.reply(self.np_random)
        self._state = streak.state
        self._verdict = episode.verdict_of(self._state)
        return float(self._just_won)

    def _view(self, illegal: bool) -> tuple[Observation, Info]:
        observation, info = super()._view(illegal)
        if self._just_won and self._text_info and not illegal:
            info["winner"] = "dark"  # of the round before the one that is shown
        info["streak"] = self._info_number(self._streak.wins)
        return observation, info
