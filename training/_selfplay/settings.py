"""What self-play can be told."""

import dataclasses
from typing import Literal

from gobblers._base import Group
from gobblers.agents._search import MAX_SIMULATIONS
from gobblers.env._game import PLY_LIMIT


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfPlaySettings(Group):
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: int = 1024
    """Games under way at once."""
    plies: int = 10
    """Plies that each game advances in an iteration."""
    simulations: int = 32
    """The search budget for each move."""
    batch: int = 512
    """The most games searched at a time, and so the positions in one call of the net."""
    sampling_plies: int = 60
    """The plies of a game in which the search samples its move (temperature 1, then 0)."""
    random_moves: float = 0.7
    """Epsilon-greedy exploration: the share of moves drawn from those that allow no win on the
    next ply."""
    blunders: float = 0.02
    """The share of moves drawn from all legal ones."""
    blunder_iterations: int = 12
    """Iterations over which that share falls from all moves. The net first learns to finish."""
    restarts: float = 0.985
    """Search control: the share of games that start from a position of an earlier one."""
    revisit: Literal["doubt", "surprise"] = "doubt"
    """How that position is drawn: by how near to even the search found it, or by how far the search
    disagreed with the net."""
    scatter: int = 2
    """Pieces of that position that are put in a random place, so that the game is a new one."""
    random_boards: float = 0.7
    """The share of restarts in which all the pieces are. The net meets wins on the spot there."""
    walkers: float = 0.0
    """The share of the games under way that restart after every search, and never on the empty
    board. Moves lead back to the same few boards; without them these games walk over all."""
    end_at_proof: float = 1.0
    """The chance that a game ends at a position whose result the search has proven."""
    canonical: bool = True
    """Keep each position in one of its 8 orientations, the only one that our net then has to learn.
    Then --learner.augment and --average-symmetries have no effect. A user's model sees all 8."""
    inner_visits: int = 4
    """Learn from surprising nodes below the root too, if they have this many visits or the search
    proved them. With 0, or the game's result as the value target, only from the root."""
    keep: float = 0.3
    """Surprise weighting: the chance of keeping a game's position that the net already knows.
    Surprise raises it to 1."""
    value_target: Literal["search", "result"] = "search"
    """What the value learns: the search's value, or the game's result."""
    later_values: float = 0.0
    """TD(lambda): how far a value target leans on later plies; 0 is the search's value alone."""

    def _check(self) -> None:
        self._within(games=(1, 1 << 20), plies=(1, 1000), simulations=(1, MAX_SIMULATIONS))
        self._within(batch=(1, 1 << 20), random_moves=(0, 1), blunders=(0, 1), restarts=(0, 1))
        self._within(keep=(0.01, 1), later_values=(0, 1), blunder_iterations=(0, 10**9))
        self._within(sampling_plies=(0, PLY_LIMIT), scatter=(0, 1000), walkers=(0, 1))
        self._within(inner_visits=(0, MAX_SIMULATIONS), end_at_proof=(0, 1), random_boards=(0, 1))


def blunders_in(settings: SelfPlaySettings, iteration: int) -> float:
    """The share of fully random moves in an iteration, counted from 0."""
    early = 1 - iteration / settings.blunder_iterations if settings.blunder_iterations else 0
    return max(settings.blunders, early)
