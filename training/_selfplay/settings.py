"""What self-play can be told."""

import dataclasses
from typing import Literal

from gobblers._base import Group
from gobblers.agents._search import MAX_SIMULATIONS
from gobblers.env._game import PLY_LIMIT


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfPlaySettings(Group):
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: int = 2048
    """Games under way at once."""
    plies: int = 6
    """Plies that each game advances in an iteration."""
    simulations: int = 32
    """The search budget for each move."""
    batch: int = 512
    """The most games searched at a time, and so the positions in one call of the net."""
    sampling_plies: int = 60
    """The plies of a game in which the search samples its move (temperature 1, then 0)."""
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
    value_target: Literal["search", "result"] = "search"
    """What the value learns: the search's value, or the game's result."""
    later_values: float = 0.0
    """TD(lambda): how far a value target leans on later plies; 0 is the search's value alone."""

    def _check(self) -> None:
        self._within(games=(1, 1 << 20), plies=(1, 1000), simulations=(1, MAX_SIMULATIONS))
        self._within(batch=(1, 1 << 20), random_moves=(0, 1), blunders=(0, 1), restarts=(0, 1))
        self._within(keep=(0.01, 1), later_values=(0, 1), blunder_iterations=(0, 10**9))
        self._within(sampling_plies=(0, PLY_LIMIT))


def blunders_in(settings: SelfPlaySettings, iteration: int) -> float:
    """The share of fully random moves in an iteration, counted from 0."""
    early = 1 - iteration / settings.blunder_iterations if settings.blunder_iterations else 0
    return max(settings.blunders, early)
