"""The players that search with a net."""

import dataclasses
import hashlib
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Annotated, Any, Self

import numpy as np
from loky import cpu_count
from pydantic import Field

from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, Checkpoint, NetShape
from gobblers.agents.mcts.evaluator import Answer, Evaluator
from gobblers.agents.mcts.inspection import Node, root_node
from gobblers.agents.mcts.search import SearchResult, gumbel_noise, search, search_with_trees
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.agents.models import evaluator_of
from gobblers.env import rules
from gobblers.env.batch import plies_played, two_ply_values
from gobblers.env.checks import Actions, States, as_state, as_states
from gobblers.jit import kernel
from gobblers.settings import Group, updated, validated

_BATCH = 256  # trees that stay in a core's cache
_THREAD_POSITIONS, _THREAD_SIMULATIONS = 128, 20_000  # less work than this is not worth sharing
_OPENING_MOVES = (1, 2)  # a player's second and third
_RULED_OUT = np.float32(-1e35)  # outweighs any logit, even one that stands for minus infinity

_Logits = Annotated[float, Field(ge=-100, le=100)]
Temperature = Annotated[float, Field(ge=0, le=100)]


class Style(Group, kw_only=False):
    """A taste in moves, mostly as amounts taken off their logits. It never overrules a proof."""

    avoid_centre: _Logits = 0.0
    """The logits taken off playing on b2 with the player's first move."""
    save_large: _Logits = 0.0
    """The logits taken off bringing out the last large piece."""
    avoid_threats: _Logits = 0.0
    """The logits taken off a move that threatens to win with the next."""
    opening_temperature: Temperature = 0.0
    """The least temperature of the player's second and third moves, where a slip is hard to see."""


@kernel
def _apply_style(
    states: States, avoid_centre: float, save_large: float, avoid_threats: float, out: np.ndarray
) -> None:
    for row in range(len(states)):
        for action in range(rules.ACTIONS):
            if rules.plies(states[row]) < 2 and action % rules.CELLS == rules.CENTRE:
                out[row, action] -= avoid_centre
            if (
                action // rules.CELLS == rules.CELLS + rules.LARGE
                and rules.in_tray(states[row], rules.MOVER, rules.LARGE) == 1
            ):
                out[row, action] -= save_large
            if avoid_threats and rules.is_legal(states[row], action):
                after = rules.play(states[row], action)
                if rules.outcome(after) == rules.UNDECIDED and rules.wins_at_once(
                    rules.other_side(after)
                ):
                    out[row, action] -= avoid_threats


class SearchPlayer:
    """Any evaluator with a search budget, a temperature and a style.

    At temperature 0 it draws nothing. Above 0 it samples from the search's policy raised to the
    power `1 / temperature`. With `look_ahead` it plays only the best moves by two plies of the
    rules, even with no simulations: a win, else a move that allows none.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        simulations: int = DEFAULT_SIMULATIONS,
        temperature: float = 0.0,
        style: Style | None = None,
        search: SearchSettings | None = None,
        look_ahead: bool = False,
    ) -> None:
        self._evaluator, self.simulations = evaluator, check_simulations(simulations)
        self.temperature: float = validated("temperature", temperature, Temperature)
        self.style, self.search = style or Style(), search or SearchSettings()
        self.look_ahead = bool(look_ahead)

    def with_simulations(self, simulations: int) -> Self:
        """The same player on another budget; 0 is its policy, with no search."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), simulations=check_simulations(simulations))
        return other

    def _biases(self, states: States, rng: np.random.Generator) -> np.ndarray:
        biases, style = np.zeros((len(states), rules.ACTIONS), np.float32), self.style
        if samples(self):
            opening = np.isin(plies_played(states) // 2, _OPENING_MOVES)
            temperatures = np.maximum(opening * style.opening_temperature, self.temperature)
            biases += temperatures[:, None].astype(np.float32) * gumbel_noise(rng, len(states))
        _apply_style(states, style.avoid_centre, style.save_large, style.avoid_threats, biases)
        if self.look_ahead:
            biases[~rules.best_moves(two_ply_values(states))] = _RULED_OUT
        return biases

    def _search(
        self, net: Evaluator, states: States, biases: np.ndarray, details: bool = False
    ) -> SearchResult:
        options: dict[str, Any] = {"batch": _BATCH, "settings": self.search, "details": details}
        return search(net, states, self.simulations, biases=biases, **options)

    def think(self, states: States, rng: np.random.Generator) -> SearchResult:
        """All that the search found: the moves, each move's visits and value, and the line."""
        states = as_states(states)
        return self._search(self._evaluator, states, self._biases(states, rng), details=True)

    def tree(self, state: int, rng: np.random.Generator | None = None) -> Node:
        """The root of its search of one position. Under `shorten`, that is the first search."""
        states, settings = as_states(as_state(state)), updated(self.search, {"shorten": False})
        biases = self._biases(states, np.random.default_rng(0) if rng is None else rng)
        found, trees = search_with_trees(
            self._evaluator, states, self.simulations, biases=biases, settings=settings
        )
        return root_node(int(states[0]), found.policies[0], float(found.values[0]), trees)

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """One move for each state. A large batch is shared among the cores."""
        states = as_states(states)
        threads = len(states) // _THREAD_POSITIONS
        is_small = threads < 2 or len(states) * self.simulations < _THREAD_SIMULATIONS
        if is_small or (threads := min(threads, cpu_count())) < 2:
            return self._search(self._evaluator, states, self._biases(states, rng)).actions
        shares = (np.array_split(whole, threads) for whole in (states, self._biases(states, rng)))
        left = threading.Event()  # set once the caller has left, such as on Ctrl-C

        def evaluator(leaves: States) -> Answer:
            if left.is_set():
                raise CancelledError
            return self._evaluator(leaves)

        def actions(part: States, biases: np.ndarray) -> Actions:
            return self._search(evaluator, part, biases).actions

        with ThreadPoolExecutor(threads) as pool:
            try:
                return np.concatenate(list(pool.map(actions, *shares)))
            finally:
                left.set()

    def _random_weights(self, seed: int) -> Checkpoint:
        return dataclasses.replace(Checkpoint.untrained(NetShape(), seed), search=self.search)

    def untrained(self, seed: int = 0) -> "NetPlayer":
        """The same search with random weights: what this player would be without learning.

        For a net that is not ours, they are those of our default net.
        """
        net = self._random_weights(seed)
        return NetPlayer(net, self.simulations, self.temperature, self.style, self.look_ahead)


class NetPlayer(SearchPlayer):
    """A checkpoint as a `SearchPlayer`, with its own search and, by default, its own budget.

    With our own net and at temperature 0, its move depends on the position and the budget alone.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        simulations: int | None = None,
        temperature: float = 0.0,
        style: Style | None = None,
        look_ahead: bool = False,
    ) -> None:
        self.checkpoint = checkpoint
        budget = checkpoint.simulations if simulations is None else simulations
        evaluator = evaluator_of(checkpoint)
        super().__init__(evaluator, budget, temperature, style, checkpoint.search, look_ahead)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The evaluator's weights are packed for this CPU, so a copy packs its own.
        arguments = self.checkpoint, self.simulations, self.temperature, self.style, self.look_ahead
        return type(self), arguments

    def _random_weights(self, seed: int) -> Checkpoint:
        if self.checkpoint.shape is None:
            return super()._random_weights(seed)
        weights = Checkpoint.untrained(self.checkpoint.shape, seed).weights
        return dataclasses.replace(self.checkpoint, weights=weights, training={})


def samples(player: SearchPlayer) -> bool:
    """Whether a player leaves any of its moves to chance."""
    return bool(player.temperature or player.style.opening_temperature)


def identity_of(player: SearchPlayer) -> str:
    """A player's settings and a digest of its net's weights, as text."""
    digest = hashlib.sha256(getattr(player._evaluator, "checksum", b""))
    if isinstance(player, NetPlayer):
        net = player.checkpoint
        digest.update(bytes([net.canonical, net.average_symmetries]))
        for name in sorted(net.weights):
            digest.update(net.weights[name].tobytes())
    manner = player.simulations, player.temperature, player.style, player.look_ahead
    return repr((*manner, player.search, digest.digest()))
