"""The players that search with a net.

A player's *manner* is how it plays apart from its net: its budget of simulations, and the ways in
which it may slip. Those ways reach the search as *biases*, which are added to the root's logits.
"""

import dataclasses
import functools
import threading
from concurrent.futures import CancelledError
from typing import Annotated, Any, Self

import numpy as np
from loky import cpu_count
from pydantic import Field

from gobblers.agents.attention import OPENING_FROM, OPENING_UNTIL, noticed, threatens
from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, Checkpoint, NetShape
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.mcts.evaluator import Answer, Evaluator, as_evaluator
from gobblers.agents.mcts.inspection import Node, tree_of
from gobblers.agents.mcts.search import SearchResult, joined, search
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.agents.remembering import RememberingEvaluator
from gobblers.env import rules
from gobblers.env.batch import legal_masks, plies_played, two_ply_values
from gobblers.env.checks import Actions, States, as_state, as_states
from gobblers.env.player import Origin, set_origin
from gobblers.env.symmetry import symmetry_classes
from gobblers.support.errors import GobblersError
from gobblers.support.jit import kernel
from gobblers.support.settings import Group, validated
from gobblers.support.threads import core_pool

_BATCH = 256  # the positions that are searched together, as so many trees stay in a core's cache
_BATCH_IF_LONG = 64  # of larger trees, in int8, which gains nothing from a larger batch
# Less work than this is not worth sharing among threads.
_LEAST_POSITIONS_PER_THREAD = 128
_LEAST_POSITIONS_PER_THREAD_IF_LONG = 32
_LONG_SEARCH = 512  # simulations
_LEAST_SIMULATIONS_IN_ALL = 20_000
_LEAST_SIMULATIONS_TO_SORT = 500

_RULED_OUT = np.float32(-1e35)  # a bias that outweighs any logit, even one for minus infinity
_LEAST_DRAW = 1e-12  # of an exponential number, so that its logarithm is finite
_LARGE_IN_TRAY = rules.CELLS + rules.LARGE  # as the source of an action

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
def _apply_style(
    states: States, biases: np.ndarray, avoid_centre: float, save_large: float, avoid_threats: float
) -> None:
    """Take the amounts of a `Style` off the `biases[N, 108]` of the moves that they concern."""
    for row, state in enumerate(states):
        is_first_move = rules.plies(state) < OPENING_FROM
        has_one_large_left = rules.in_tray(state, rules.MOVER, rules.LARGE) == 1
        for action in range(rules.ACTIONS):
            source = action // rules.CELLS
            target = action % rules.CELLS
            if is_first_move and target == rules.CENTRE:
                biases[row, action] -= avoid_centre
            if has_one_large_left and source == _LARGE_IN_TRAY:
                biases[row, action] -= save_large
            if avoid_threats == 0:  # looking for threats is the slow part
                continue
            if rules.is_legal(state, action) and threatens(rules.play(state, action)):
                biases[row, action] -= avoid_threats


def apply_style(style: Style, states: States, biases: np.ndarray) -> None:
    """Take a style's amounts off the `biases[N, 108]`, which are float32."""
    _apply_style(states, biases, style.avoid_centre, style.save_large, style.avoid_threats)


def _is_worth_sorting(positions: int, simulations: int) -> bool:
    """Whether searching so many positions takes far longer than putting them in order does."""
    return positions > 1 and positions * (simulations + 1) >= _LEAST_SIMULATIONS_TO_SORT


def _least_positions_per_thread(simulations: int) -> int:
    is_long = simulations >= _LONG_SEARCH
    return _LEAST_POSITIONS_PER_THREAD_IF_LONG if is_long else _LEAST_POSITIONS_PER_THREAD


def _threads_for(positions: int, simulations: int) -> int:
    """How many threads should share the search of so many positions."""
    threads = positions // _least_positions_per_thread(simulations)
    if threads < 2 or positions * simulations < _LEAST_SIMULATIONS_IN_ALL:
        return 1
    cores: int = cpu_count()
    return min(threads, cores)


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
        self._evaluator = as_evaluator(evaluator)
        self.simulations = check_simulations(simulations)
        self.temperature: float = validated("temperature", temperature, Temperature)
        self.style = style or Style()
        self.search = search or SearchSettings()
        self.look_ahead: bool = validated("look_ahead", look_ahead, bool)
        self.attention: float | None = validated("attention", attention, Attention | None)

    def manner(self) -> dict[str, Any]:
        """Its `simulations`, `temperature`, `style`, `look_ahead` and `attention`, by name."""
        return {  # in the order of `NetPlayer`'s arguments
            "simulations": self.simulations,
            "temperature": self.temperature,
            "style": self.style,
            "look_ahead": self.look_ahead,
            "attention": self.attention,
        }

    def with_manner(self, **changes: Any) -> Self:
        """The same net with some changes to its `manner`, such as `attention=0.5`."""
        # `copy.copy` would go through `NetPlayer.__reduce__`, and build the evaluator anew.
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        manner = self.manner() | changes
        SearchPlayer.__init__(other, self._evaluator, search=self.search, **manner)
        if other.manner() != self.manner():
            set_origin(other, Origin())  # it is no longer the player that its SPEC names
        return other

    def with_simulations(self, simulations: int) -> Self:
        """The same player on another budget; 0 is its policy, with no search."""
        return self.with_manner(simulations=simulations)

    def samples_moves(self) -> bool:
        """Whether chance has a part in its moves, through attention or a temperature."""
        has_temperature = self.temperature > 0 or self.style.opening_temperature > 0
        return has_temperature or self.attention is not None

    def temperatures(self, states: States) -> np.ndarray:
        """Its temperature in each state, which its style may raise in the opening."""
        plies = plies_played(states)
        in_opening = (plies >= OPENING_FROM) & (plies < OPENING_UNTIL)
        least = np.where(in_opening, self.style.opening_temperature, 0.0)
        return np.asarray(np.maximum(least, self.temperature))

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """One move for each state. A large batch is shared among the cores."""
        states = as_states(states)
        if self.samples_moves() or not _is_worth_sorting(len(states), self.simulations):
            return self._search_on_cores(states, rng).actions
        # Each state is searched once, and next to the boards that are most like it. Their searches
        # meet many of the same positions, about which the net then need not be asked again.
        distinct, rows = np.unique(states, return_inverse=True)
        order = np.argsort(symmetry_classes(distinct), kind="stable")
        actions = np.empty(len(distinct), np.int64)
        actions[order] = self._search_on_cores(distinct[order], rng).actions
        return actions[rows]

    def think(self, states: States, rng: np.random.Generator) -> SearchResult:
        """All that the search found: the moves, each move's visits and value, and the line."""
        return self._search_on_cores(as_states(states), rng, details=True)

    def tree(self, state: int, rng: np.random.Generator | None = None) -> Node:
        """Its search of one position, in which the root's moves have the figures of `think`.
        Under `shorten`, the nodes below those are from the first search."""
        if rng is None:
            rng = np.random.default_rng(0)
        states = as_states(as_state(state))
        biases = self._biases(states, rng)
        return tree_of(self._evaluator, states, self.simulations, biases, self.search)

    def untrained(self, seed: int = 0) -> "NetPlayer":
        """The same search with random weights: what this player would be without learning.

        For a net that is not ours, they are those of our default net.
        """
        if isinstance(self, NetPlayer) and self.checkpoint.shape:
            weights = Checkpoint.untrained(self.checkpoint.shape, seed).weights
            net = dataclasses.replace(self.checkpoint, weights=weights, training={})
        else:
            net = dataclasses.replace(Checkpoint.untrained(NetShape(), seed), search=self.search)
        return NetPlayer(net, **self.manner())

    def _biases(self, states: States, rng: np.random.Generator) -> np.ndarray:
        """Its manner as biases, `[N, 108]`. All its chance is drawn here, before any search."""
        style = self.style
        biases = np.zeros((len(states), rules.ACTIONS), np.float32)
        if self.temperature or style.opening_temperature:
            biases += self._noise(states, rng)
        apply_style(style, states, biases)
        return np.where(self._considered(states, rng), biases, _RULED_OUT)

    def _noise(self, states: States, rng: np.random.Generator) -> np.ndarray:
        """Gumbel noise times the temperature. The best move under it is a sample of the policy."""
        temperatures = self.temperatures(states).astype(np.float32)
        draws = rng.standard_exponential((len(states), rules.ACTIONS), np.float32)
        gumbel = -np.log(np.maximum(draws, _LEAST_DRAW))
        return np.asarray(temperatures[:, None] * gumbel)

    def _considered(self, states: States, rng: np.random.Generator) -> np.ndarray:
        """Mark the moves that are left to choose from after `attention` and `look_ahead`."""
        if self.attention is None:
            moves = legal_masks(states)
        else:
            moves = noticed(states, self.attention, rng)
        if self.look_ahead:
            moves = rules.best_moves(np.where(moves, two_ply_values(states), rules.ILLEGAL))
        return moves

    def _search(
        self, evaluator: Evaluator, states: States, biases: np.ndarray, details: bool = False
    ) -> SearchResult:
        """Search the states under their biases, and play no move that attention has overlooked."""
        is_long = self.simulations >= _LONG_SEARCH
        batch = _BATCH_IF_LONG if is_long and isinstance(self._evaluator, Int8Evaluator) else _BATCH
        our_search = functools.partial(
            search, evaluator, batch=batch, settings=self.search, details=details
        )
        found = our_search(states, self.simulations, biases=biases)
        if self.attention is None:
            return found
        # A proof outranks any bias. Where one leads to an overlooked move, the policy chooses.
        overlooked = biases[np.arange(len(states)), found.actions] == _RULED_OUT
        if overlooked.any():
            instead = our_search(states[overlooked], simulations=0, biases=biases[overlooked])
            found.actions[overlooked] = instead.actions
            if details:
                found.lines[overlooked] = instead.lines
        return found

    def _search_on_cores(
        self, states: States, rng: np.random.Generator, details: bool = False
    ) -> SearchResult:
        """Search the states in this player's manner. If there are many, each thread gets a share,
        and they all stop soon after the caller leaves."""
        biases = self._biases(states, rng)
        threads = _threads_for(len(states), self.simulations)
        if threads == 1:
            return self._search(self._evaluator, states, biases, details)
        caller_left = threading.Event()  # such as on Ctrl-C

        def evaluator(leaves: States) -> Answer:
            if caller_left.is_set():
                raise CancelledError
            return self._evaluator(leaves)

        def search_share(rows: np.ndarray) -> SearchResult:
            return self._search(evaluator, states[rows], biases[rows], details)

        # Stretches of neighbours are dealt out in turn, so that each gets its share of hard ones.
        stretches = np.arange(len(states)) // _least_positions_per_thread(self.simulations)
        shares = [np.flatnonzero(stretches % threads == thread) for thread in range(threads)]
        runs_torch = isinstance(self._evaluator, RememberingEvaluator)
        with core_pool(threads, "search", runs_torch=runs_torch) as pool:
            try:
                return joined(list(pool.map(search_share, shares)), shares)
            finally:
                caller_left.set()


def evaluator_of(checkpoint: Checkpoint) -> Evaluator:
    """A checkpoint as the search asks it: our net in int8, and a user's model in torch."""
    if checkpoint.shape:
        return Int8Evaluator(checkpoint)
    from gobblers.agents.module_evaluator import ModuleEvaluator  # noqa: PLC0415 - loads torch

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
        if not isinstance(checkpoint, Checkpoint):
            given = type(checkpoint).__name__
            raise GobblersError(f"NetPlayer takes a Checkpoint, not {given}; try load_player")
        self.checkpoint = checkpoint
        super().__init__(
            evaluator_of(checkpoint),
            simulations=checkpoint.simulations if simulations is None else simulations,
            temperature=temperature,
            style=style,
            search=checkpoint.search,
            look_ahead=look_ahead,
            attention=attention,
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The evaluator's weights are packed for this CPU, so a copy packs its own.
        return type(self), (self.checkpoint, *self.manner().values())
