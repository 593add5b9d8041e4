"""The players that search: by the rules, by the solver's table, or with a net."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gobblers._base import MAX_THREADS, GobblersError, cores, kernel
from gobblers.agents._exact import MAX_DEPTH, Solver, minimax_moves
from gobblers.agents._nets import Checkpoint, Int8Evaluator
from gobblers.agents._search import SearchResult, check_simulations, gumbel_noise, search
from gobblers.env._game import (
    ACTIONS,
    CELLS,
    CENTRE,
    LARGE,
    MOVER,
    Actions,
    States,
    as_states,
    best_moves,
    in_tray,
    pick,
    plies,
    require_undecided,
)

_MAX_STRENGTH = 100  # of a temperature or a style
_THREAD_POSITIONS, _THREAD_SIMULATIONS = 128, 20_000  # less work than this is not worth sharing


class LookaheadPlayer:
    """Minimax to `depth` plies: the fastest win and the longest defence that it sees."""

    def __init__(self, depth: int) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise GobblersError(f"lookahead takes 1 to {MAX_DEPTH} plies, not {depth}")
        self._depth = depth

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`. Ties fall at random."""
        return pick(minimax_moves(require_undecided(states), self._depth), rng)


class PerfectPlayer:
    """The fastest win, else a draw, else the longest defence. Its first move opens the table."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`. Ties fall at random."""
        return pick(best_moves(Solver().move_values(states)), rng)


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

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            check_strength(name, value, -_MAX_STRENGTH)


@kernel
def _apply_style(states: States, avoid_centre: float, save_large: float, out: np.ndarray) -> None:
    for row in range(len(states)):
        for action in range(ACTIONS):
            if plies(states[row]) < 2 and action % CELLS == CENTRE:
                out[row, action] -= avoid_centre
            if action // CELLS == CELLS + LARGE and in_tray(states[row], MOVER, LARGE) == 1:
                out[row, action] -= save_large


class NetPlayer:
    """A net with a search budget (by default its checkpoint's), a temperature and a style.

    At temperature 0 its move depends on the position and the budget alone. Above 0 it samples
    from the search's policy raised to the power `1 / temperature`.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        simulations: int | None = None,
        temperature: float = 0.0,
        style: Style | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.simulations = checkpoint.simulations if simulations is None else simulations
        self.temperature = temperature
        self.style = style or Style()
        check_simulations(self.simulations)
        check_strength("temperature", temperature, 0)
        self._evaluator = Int8Evaluator(checkpoint)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # The evaluator's weights are packed for this CPU, so a copy packs its own.
        return type(self), (self.checkpoint, self.simulations, self.temperature, self.style)

    def _biases(self, states: States, rng: np.random.Generator) -> np.ndarray:
        biases = np.zeros((len(states), ACTIONS), np.float32)
        if self.temperature:
            biases += np.float32(self.temperature) * gumbel_noise(rng, len(states))
        _apply_style(states, float(self.style.avoid_centre), float(self.style.save_large), biases)
        return biases

    def _search(self, states: States, biases: np.ndarray) -> SearchResult:
        return search(self._evaluator, states, self.simulations, biases=biases)

    def think(self, states: States, rng: np.random.Generator) -> SearchResult:
        """All that the search found, the moves included."""
        states = as_states(states)
        return self._search(states, self._biases(states, rng))

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`. A large batch is shared among the cores, with the same result."""
        states = as_states(states)
        threads = min(cores(), len(states) // _THREAD_POSITIONS, MAX_THREADS)
        if threads < 2 or len(states) * self.simulations < _THREAD_SIMULATIONS:
            return self.think(states, rng).actions
        shares = (np.array_split(whole, threads) for whole in (states, self._biases(states, rng)))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([found.actions for found in pool.map(self._search, *shares)])

    def untrained(self, seed: int = 0) -> "NetPlayer":
        """The same search with random weights: what this player would be without learning."""
        weights = Checkpoint.untrained(self.checkpoint.shape, seed).weights
        checkpoint = dataclasses.replace(self.checkpoint, weights=weights, training={})
        return NetPlayer(checkpoint, self.simulations, self.temperature, self.style)
