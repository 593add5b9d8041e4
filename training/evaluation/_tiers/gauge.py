"""The measurements that a ladder's goals are about. Each is taken once and remembered."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from gobblers.agents._exact import Solver
from gobblers.agents._players import load_player
from gobblers.env._game import (
    LOST,
    PLY_LIMIT,
    UNDECIDED,
    WON,
    Player,
    legal_masks,
    moves_of,
    outcomes,
    play_moves,
    start,
)
from gobblers.training.evaluation._measures import (
    Match,
    Rate,
    Rounds,
    habit,
    match,
    play_rounds,
    rate_of,
)

Method = TypeVar("Method", bound=Callable[..., Any])

SIMULATED_PLAYERS = ("random", "casual", "lookahead:2", "lookahead:4", "perfect")
SCRIPTS = 200
_SUBTLE = 7  # a slip is subtle if the win that it throws away is at least this many plies off
_ROUNDS, _REPLAY = range(2)  # streams of random numbers


def _remembered(method: Method) -> Method:
    """Keep a method's results for as long as its gauge lives."""

    @functools.wraps(method)
    def recall(gauge: "Gauge", *arguments: Any) -> Any:
        key = (method.__name__, *arguments)
        if key not in gauge.memory:
            gauge.memory[key] = method(gauge, *arguments)
        return gauge.memory[key]

    return cast(Method, recall)


class Slips(NamedTuple):
    """Of the rounds that a tier starts and loses to perfect play, where it first let go."""

    first_move: float
    subtle: float


class Gauge:
    """Measures players on one seed. Every round starts on the empty board."""

    def __init__(self, games: int, seed: int, humans: dict[str, Player] | None = None) -> None:
        """`humans` are further simulated players, by name."""
        self.games, self.seed = games, seed
        self.simulated = {name: load_player(name) for name in SIMULATED_PLAYERS} | (humans or {})
        self.memory: dict[tuple[Any, ...], Any] = {}

    @_remembered
    def match(self, player: Player, opponent: Player) -> Match:
        """A match with the seats swapped."""
        return match(player, opponent, self.games, self.seed, opening_plies=0)

    @_remembered
    def habit(self, player: Player, name: str) -> Rate:
        """One habit, on twice as many positions as a match has games."""
        return habit(player, name, 2 * self.games, self.seed)

    @_remembered
    def rounds(self, human: str, tier: Player, human_starts: bool) -> Rounds:
        """Rounds of a simulated player against a tier, with results for the simulated player."""
        rng = np.random.default_rng([self.seed, _ROUNDS, human_starts])
        states = np.full(self.games, start(), np.int64)
        if human_starts:
            return play_rounds(self.simulated[human], tier, states, rng)
        results, moves = play_rounds(tier, self.simulated[human], states, rng)
        return Rounds(-results, moves)

    def chance(self, human: str, tier: Player, human_starts: bool) -> Rate:
        """How often a simulated player beats a tier from one seat."""
        return rate_of(self.rounds(human, tier, human_starts).results > 0)

    @_remembered
    def slips(self, tier: Player) -> Slips:
        """How a tier loses the rounds that it starts against perfect play."""
        results, moves = self.rounds("perfect", tier, False)
        moves, solver = moves[results > 0], Solver()
        states = np.full(len(moves), start(), np.int64)
        at_ply, distances = [], []
        for ply in range(PLY_LIMIT):
            values, move_values = solver.look_up(states)
            played = move_values[np.arange(len(states)), moves[:, ply]]
            slipped = (played <= 0) & (ply % 2 == 0)
            at_ply += [ply] * slipped.sum()
            distances += values[slipped].tolist()
            moves = moves[~slipped]
            states = play_moves(states[~slipped], moves[:, ply])
        count = max(len(at_ply), 1)
        return Slips(at_ply.count(0) / count, sum(d >= _SUBTLE for d in distances) / count)

    @_remembered
    def replayed(self, tier: Player, human_starts: bool) -> float:
        """The share of perfect play's wins against a tier whose moves win a second time."""
        results, moves = self.rounds("perfect", tier, human_starts)
        scripts, wins = moves[results > 0][:SCRIPTS].astype(np.int64), 0
        count, rng = len(scripts), np.random.default_rng([self.seed, _REPLAY])
        states = np.full(count, start(), np.int64)
        for ply in range(PLY_LIMIT):
            scripted = (ply % 2 == 0) == human_starts
            if scripted:
                actions = scripts[:, ply]
                usable = (actions >= 0) & legal_masks(states)[np.arange(len(states)), actions]
                states, scripts, actions = states[usable], scripts[usable], actions[usable]
            else:
                actions = moves_of(tier, states, rng)
            states = play_moves(states, actions)
            ended = outcomes(states)
            wins += int((ended == (LOST if scripted else WON)).sum())
            states, scripts = states[ended == UNDECIDED], scripts[ended == UNDECIDED]
        return wins / max(count, 1)
