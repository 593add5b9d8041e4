"""What self-play can be told."""

import dataclasses

from gobblers._base import check_ranges
from gobblers.agents._search import MAX_SIMULATIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfPlaySettings:
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: int = 2048
    """Games under way at once."""
    plies: int = 6
    """Plies that each game advances in an iteration."""
    simulations: int = 32
    """The search budget for each move."""
    batch: int = 512
    """Positions in one call of the net."""
    random_moves: float = 0.5
    """Epsilon-greedy exploration: the share of moves drawn from those that allow no win on the
    next ply."""
    blunders: float = 0.02
    """The share of moves drawn from all legal ones, so that the net meets wins on the spot."""
    blunder_iterations: int = 12
    """Iterations over which that share falls from all moves. The net first learns to finish."""
    restarts: float = 0.25
    """Search control: the share of games that start where the search surprised the net."""
    keep: float = 0.05
    """Surprise weighting: the chance of keeping a position that the net already knows. Surprise
    raises it to 1."""
    later_values: float = 0.0
    """TD(lambda): how far a value target leans on later plies; 0 is the search's value alone."""

    def __post_init__(self) -> None:
        check_ranges(self, games=(1, 1 << 20), plies=(1, 1000), simulations=(1, MAX_SIMULATIONS))
        check_ranges(
            self, batch=(1, 1 << 20), random_moves=(0, 1), blunders=(0, 1), restarts=(0, 1)
        )
        check_ranges(self, keep=(0.01, 1), later_values=(0, 1), blunder_iterations=(0, 10**9))
