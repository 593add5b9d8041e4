"""The players that search with a net."""

import dataclasses
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Self

import numpy as np

from gobblers._base import GobblersError, cores, kernel, typed
from gobblers.agents._nets import DEFAULT_SIMULATIONS, Checkpoint, NetShape, evaluator_for
from gobblers.agents._search import (
    Answer,
    Evaluator,
    SearchResult,
    SearchSettings,
    check_simulations,
    gumbel_noise,
    search,
)
from gobblers.env._game import (
    ACTIONS,
    CELLS,
    CENTRE,
    LARGE,
    MOVER,
    UNDECIDED,
    Actions,
    States,
    as_states,
    in_tray,
    is_legal,
    other_side,
    outcome,
    play,
    plies,
    wins_at_once,
)

_BATCH = 256  # trees that stay in a core's cache
_MAX_STRENGTH = 100  # of a temperature or a style
_THREAD_POSITIONS, _THREAD_SIMULATIONS = 128, 20_000  # less work than this is not worth sharing


def check_strength(name: str, value: float, lowest: float) -> None:
    """Refuse a temperature or a style that is no number in range."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= _MAX_STRENGTH):
        raise GobblersError(f"{name} must be a number from {lowest} to {_MAX_STRENGTH}")


@dataclasses.dataclass(frozen=True)
class Style:
    """A taste in moves, as amounts taken off their logits. It never overrules a proof."""

    avoid_centre: float = 0.0
    """Against taking b2 with the player's first move."""
    save_large: float = 0.0
    """Against bringing out the last large piece."""
    avoid_threats: float = 0.0
    """Against a move that threatens to win with the next."""

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            check_strength(name, value, -_MAX_STRENGTH)


@kernel
def _apply_style(
    states: States, avoid_centre: float, save_large: float, avoid_threats: float, out: np.ndarray
) -> None:
    for row in range(len(states)):
        for action in range(ACTIONS):
            if plies(states[row]) < 2 and action % CELLS == CENTRE:
                out[row, action] -= avoid_centre
            if action // CELLS == CELLS + LARGE and in_tray(states[row], MOVER, LARGE) == 1:
                out[row, action] -= save_large
            if avoid_threats and is_legal(states[row], action):
                after = play(states[row], action)
                if outcome(after) == UNDECIDED and wins_at_once(other_side(after)):
                    out[row, action] -= avoid_threats


class SearchPlayer:
    """Any evaluator with a search budget, a temperature and a style.

    At temperature 0 it draws nothing. Above 0 it samples from the search's policy raised to the
    power `1 / temperature`.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        simulations: int = DEFAULT_SIMULATIONS,
        temperature: float = 0.0,
        style: Style | None = None,
        search: SearchSettings | None = None,
    ) -> None:
        self._evaluator, self.simulations, self.temperature = evaluator, simulations, temperature
        self.style = typed("style", style or Style(), Style)
        self.search = typed("search", search or SearchSettings(), SearchSettings)
        check_simulations(simulations)
        check_strength("temperature", temperature, 0)

    def with_simulations(self, simulations: int) -> Self:
        """The same player on another budget; 0 is the bare net."""
        check_simulations(simulations)
        other = object.__new__(type(self))
        vars(other).update(vars(self), simulations=simulations)
        return other

    def _biases(self, states: States, rng: np.random.Generator) -> np.ndarray:
        biases = np.zeros((len(states), ACTIONS), np.float32)
        if self.temperature:
            biases += np.float32(self.temperature) * gumbel_noise(rng, len(states))
        centre, large = float(self.style.avoid_centre), float(self.style.save_large)
        _apply_style(states, centre, large, float(self.style.avoid_threats), biases)
        return biases

    def _search(
        self, evaluator: Evaluator, states: States, biases: np.ndarray, details: bool = False
    ) -> SearchResult:
        return search(
            evaluator,
            states,
            self.simulations,
            biases=biases,
            batch=_BATCH,
            settings=self.search,
            details=details,
        )

    def think(self, states: States, rng: np.random.Generator) -> SearchResult:
        """All that the search found: the moves, each move's visits and value, and the line."""
        states = as_states(states)
        return self._search(self._evaluator, states, self._biases(states, rng), details=True)

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`. A large batch is shared among the cores."""
        states = as_states(states)
        threads = min(cores(), len(states) // _THREAD_POSITIONS)
        if threads < 2 or len(states) * self.simulations < _THREAD_SIMULATIONS:
            return self._search(self._evaluator, states, self._biases(states, rng)).actions
        shares = (np.array_split(whole, threads) for whole in (states, self._biases(states, rng)))
        left = threading.Event()  # once the caller has, such as on Ctrl-C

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
        return NetPlayer(self._random_weights(seed), self.simulations, self.temperature, self.style)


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
    ) -> None:
        self.checkpoint: Checkpoint = typed("checkpoint", checkpoint, Checkpoint)
        budget = checkpoint.simulations if simulations is None else simulations
        super().__init__(evaluator_for(checkpoint), budget, temperature, style, checkpoint.search)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The evaluator's weights are packed for this CPU, so a copy packs its own.
        return type(self), (self.checkpoint, self.simulations, self.temperature, self.style)

    def _random_weights(self, seed: int) -> Checkpoint:
        if self.checkpoint.shape is None:
            return super()._random_weights(seed)
        weights = Checkpoint.untrained(self.checkpoint.shape, seed).weights
        return dataclasses.replace(self.checkpoint, weights=weights, training={})
