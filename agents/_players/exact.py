"""The players that need no net: minimax by the rules, and the solver's table."""

import numpy as np

from gobblers._base import GobblersError
from gobblers.agents._exact import MAX_DEPTH, Solver, minimax_moves
from gobblers.env._game import Actions, States, best_moves, pick, require_undecided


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
