"""The players that search with a net."""

import dataclasses
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Annotated, Any, Self

import numpy as np
from loky import cpu_count
from pydantic import Field

from gobblers.agents.attention import noticed, threatens
from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, Checkpoint, NetShape
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.mcts.evaluator import Answer, Evaluator, as_evaluator
from gobblers.agents.mcts.inspection import Node, tree_of
from gobblers.agents.mcts.search import SearchResult, search
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.env import rules
from gobblers.env.batch import legal_masks, plies_played, two_ply_values
from gobblers.env.checks import Actions, States, as_state, as_states
from gobblers.support.jit import kernel
from gobblers.support.settings import Group, validated

_BATCH = 256  # trees that stay in a core's cache
_THREAD_POSITIONS, _THREAD_SIMULATIONS = 128, 20_000  # less work than this is not worth sharing
_RULED_OUT = np.float32(-1e35)  # outweighs any logit, even one that stands for minus infinity

_Logits = Annotated[float, Field(ge=-100, le=100)]
Temperature = Annotated[float, Field(ge=0, le=100)]
Attention = Annotated[float, Field(ge=0, le=10**6)]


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
def _apply_style(states: States, centre: float, large: float, threats: float, out: Any) -> None:
    for row, state in enumerate(states):
        last_large = rules.in_tray(state, rules.MOVER, rules.LARGE) == 1
        for action in range(rules.ACTIONS):
            if rules.plies(state) < 2 and action % rules.CELLS == rules.CENTRE:
                out[row, action] -= centre
            if last_large and action // rules.CELLS == rules.CELLS + rules.LARGE:
                out[row, action] -= large
            if threats and rules.is_legal(state, action) and threatens(rules.play(state, action)):
                out[row, action] -= threats


class SearchPlayer:
    """Any evaluator with a search budget, and with the ways in which a tier may slip.

    With `attention` it plays its best move among those that it notices: hardly more than one at
    0.01, and most at 3. Without, it notices all. With `look_ahead` it keeps to the best of those by
    two plies of the rules, even with no simulations: a win, else a move that allows none. Above
    temperature 0 it samples from the search's policy raised to the power `1 / temperature`.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        simulations: int = DEFAULT_SIMULATIONS,
        temperature: float = 0.0,
        style: Style | None = None,
        search: SearchSettings | None = None,
        look_ahead: bool = False,
        attention: float | None = None,
    ) -> None:
        self._evaluator, self.simulations = as_evaluator(evaluator), check_simulations(simulations)
        self.temperature: float = validated("temperature", temperature, Temperature)
        self.style, self.search = style or Style(), search or SearchSettings()
        self.look_ahead: bool = validated("look_ahead", look_ahead, bool)
        self.attention: float | None = validated("attention", attention, Attention | None)

    def manner(self) -> dict[str, Any]:
        """Its `simulations`, `temperature`, `style`, `look_ahead` and `attention`, by name."""
        names = "simulations", "temperature", "style", "look_ahead", "attention"
        return {name: getattr(self, name) for name in names}

    def with_manner(self, **changes: Any) -> Self:
        """The same net with some changes to its `manner`, such as `attention=0.5`."""
        vars(other := object.__new__(type(self))).update(vars(self))
        SearchPlayer.__init__(other, self._evaluator, search=self.search, **self.manner() | changes)
        return other

    def with_simulations(self, simulations: int) -> Self:
        """The same player on another budget; 0 is its policy, with no search."""
        return self.with_manner(simulations=simulations)

    def samples_moves(self) -> bool:
        return self.attention is not None or self.temperature + self.style.opening_temperature > 0

    def _biases(self, states: States, rng: np.random.Generator) -> np.ndarray:
        biases, style = np.zeros((len(states), rules.ACTIONS), np.float32), self.style
        if self.temperature or style.opening_temperature:
            opening = np.isin(plies_played(states), range(2, 6))  # its second and third moves
            temperatures = np.maximum(opening * style.opening_temperature, self.temperature)
            draws = np.maximum(rng.standard_exponential(biases.shape, np.float32), 1e-12)
            biases -= temperatures[:, None].astype(np.float32) * np.log(draws)  # Gumbel noise
        _apply_style(states, style.avoid_centre, style.save_large, style.avoid_threats, biases)
        attention = self.attention
        moves = legal_masks(states) if attention is None else noticed(states, attention, rng)
        if self.look_ahead:
            moves = rules.best_moves(np.where(moves, two_ply_values(states), rules.ILLEGAL))
        return np.where(moves, biases, _RULED_OUT)

    def _search(
        self, net: Evaluator, states: States, biases: np.ndarray, details: bool = False
    ) -> SearchResult:
        options: dict[str, Any] = {"batch": _BATCH, "settings": self.search, "details": details}
        found = search(net, states, self.simulations, biases=biases, **options)
        # A proof outranks any bias. Where one leads to an overlooked move, the policy chooses.
        overlooked = biases[np.arange(len(states)), found.actions] == _RULED_OUT
        if self.attention is not None and overlooked.any():
            instead = search(net, states[overlooked], 0, biases=biases[overlooked], **options)
            found.actions[overlooked] = instead.actions
            found.lines[overlooked[: len(found.lines)]] = instead.lines
        return found

    def think(self, states: States, rng: np.random.Generator) -> SearchResult:
        """All that the search found: the moves, each move's visits and value, and the line."""
        states = as_states(states)
        return self._search(self._evaluator, states, self._biases(states, rng), details=True)

    def tree(self, state: int, rng: np.random.Generator | None = None) -> Node:
        """Its search of one position, in which the root's moves have the figures of `think`.
        Under `shorten`, the nodes below those are from the first search."""
        states = as_states(as_state(state))
        biases = self._biases(states, np.random.default_rng(0) if rng is None else rng)
        return tree_of(self._evaluator, states, self.simulations, biases, self.search)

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

        with ThreadPoolExecutor(threads) as pool:
            try:
                found = pool.map(self._search, [evaluator] * threads, *shares)
                return np.concatenate([each.actions for each in found])
            finally:
                left.set()

    def untrained(self, seed: int = 0) -> "NetPlayer":
        """The same search with random weights: what this player would be without learning.

        For a net that is not ours, they are those of our default net.
        """
        net = dataclasses.replace(Checkpoint.untrained(NetShape(), seed), search=self.search)
        if isinstance(self, NetPlayer) and self.checkpoint.shape:
            weights = Checkpoint.untrained(self.checkpoint.shape, seed).weights
            net = dataclasses.replace(self.checkpoint, weights=weights, training={})
        return NetPlayer(net, **self.manner())


def evaluator_of(checkpoint: Checkpoint) -> Evaluator:
    """A checkpoint as the search asks it: our net in int8, and a user's model in torch."""
    if checkpoint.shape:
        return Int8Evaluator(checkpoint)
    from gobblers.agents.modules import ModuleEvaluator  # noqa: PLC0415 - loads torch

    return ModuleEvaluator(checkpoint)


class NetPlayer(SearchPlayer):
    """A checkpoint as a `SearchPlayer`, with its own search and, by default, its own budget.

    With our own net and nothing left to chance, its move depends on the position and budget alone.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        simulations: int | None = None,
        temperature: float = 0.0,
        style: Style | None = None,
        look_ahead: bool = False,
        attention: float | None = None,
    ) -> None:
        self.checkpoint, net = checkpoint, evaluator_of(checkpoint)
        budget = checkpoint.simulations if simulations is None else simulations
        super().__init__(net, budget, temperature, style, checkpoint.search, look_ahead, attention)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The evaluator's weights are packed for this CPU, so a copy packs its own.
        return type(self), (self.checkpoint, *self.manner().values())
