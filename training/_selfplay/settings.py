"""What self-play can be told."""

from typing import Annotated, Literal

from gobblers._base import Group, Range, Share, kernel_tuple
from gobblers.agents._search import MAX_SIMULATIONS, Budget
from gobblers.env._game import PLY_LIMIT


class SelfPlaySettings(Group):
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: Annotated[int, Range(1, 1 << 20)] = 1024
    """Games under way at once."""
    plies: Annotated[int, Range(1, 1000)] = 4
    """Plies that each game advances in an iteration."""
    simulations: Annotated[int, Range(1, MAX_SIMULATIONS)] = 96
    """The search budget for each move."""
    batch: Annotated[int, Range(1, 1 << 20)] = 512
    """The most games searched at a time, and so the positions in one call of the net."""
    sampling_plies: Annotated[int, Range(0, PLY_LIMIT)] = 60
    """The plies of a game in which the search samples its move (temperature 1, then 0)."""
    random_moves: Share = 0.7
    """Epsilon-greedy exploration: the share of moves drawn from those that allow no win on the
    next ply."""
    blunders: Share = 0.02
    """The share of moves drawn from all legal ones."""
    blunder_iterations: Annotated[int, Range(0, 10**9)] = 20
    """Iterations over which that share falls from all moves, and in which only roots are samples.
    The net so learns to finish before it learns to defend, as a ladder's lowest tiers need."""
    restarts: Share = 0.987
    """Search control: the share of games, walkers aside, that start from an earlier position."""
    revisit: Literal["doubt", "surprise"] = "doubt"
    """How that position is drawn: by how near to even the search found it, or by how far the search
    disagreed with the net."""
    scatter: Annotated[int, Range(0, 1000)] = 2
    """Pieces of that position that are put in a random place, so that the game is a new one."""
    random_boards: Share = 0.15
    """The share of restarts in which all the pieces are. The net meets wins on the spot there."""
    walkers: Share = 0.6
    """The share of the games under way that restart after every search, and never on the empty
    board. Moves lead back to the same few boards; without them these games walk over all. They
    have no result, so there are none where that is the value target."""
    end_at_proof: Share = 1.0
    """The chance that a game ends at a position whose result the search has proven."""
    canonical: bool = True
    """Keep each position in one of its 8 orientations, the only one that our net then has to learn.
    Then --learner.augment and --average-symmetries have no effect. A user's model sees all 8."""
    inner_visits: Budget = 4
    """Learn from surprising nodes below the root too, if they have this many visits or the search
    proved them. With 0, or the game's result as the value target, only from the root."""
    keep: Annotated[float, Range(0.01, 1)] = 0.1
    """Surprise weighting: the chance of keeping a game's position that the net already knows.
    Surprise raises it to 1."""
    value_target: Literal["search", "result"] = "search"
    """What the value learns: the search's value, or the game's result."""
    td_lambda: Share = 0.0
    """TD(lambda): how far a value target leans on later plies; 0 is the search's value alone."""


# `early` holds the `earliness` in an array, since it changes and a CUDA graph fixes every number.
# `walking` is the number of walkers, and with `endless` a slot goes round its games for ever.
SelfPlayParams = kernel_tuple("SelfPlayParams", SelfPlaySettings, "early", "walking", "endless")


def earliness(settings: SelfPlaySettings, iteration: int) -> float:
    """From 1 in iteration 0 down to 0, where the `blunder_iterations` end."""
    return max(1 - iteration / settings.blunder_iterations, 0) if settings.blunder_iterations else 0
