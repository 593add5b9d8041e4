"""How far a net's value is from the truth."""

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, name_of
from gobblers.env.rules import PLY_LIMIT
from gobblers.support.display import Tabular
from gobblers.support.errors import GobblersError, quote
from gobblers.training.evaluation.censuses import all_boards, sample_of
from gobblers.training.evaluation.positions import Split, check_count
from gobblers.training.evaluation.statistics import Rate, rate_of

VALUE_SIZE = 2000
# Within two plies the rules decide, and the search does not ask the net.
_KINDS = {"won": (3, PLY_LIMIT), "drawn": (0, 0), "lost": (-PLY_LIMIT, -3)}


class ValueErrors(Tabular):
    """A player's values on boards of one kind. The truth is the exact value on the net's scale:
    the result, discounted as the player's search does it."""

    truth: float
    """The mean of the true values."""
    mean: float
    """The mean of the net's own values."""
    error: float
    """The mean absolute error of the net's own values."""
    searched_error: float
    """The mean absolute error of the search's values."""
    wrong_side: Rate | None
    """How often the net favours the wrong side; None on drawn boards."""


def value_errors(
    player: Player | str, size: int = VALUE_SIZE, seed: int = 0, *, split: Split | None = None
) -> dict[str, ValueErrors]:
    """A net's value against the truth on `won`, `drawn` and `lost` boards, `size` of each.

    They are drawn evenly from the boards whose result is more than two plies off.
    """
    player, size = load_player(player), check_count(size)
    if not isinstance(player, SearchPlayer):
        raise GobblersError(f"the player {quote(name_of(player))} has no net, and so no value")
    results, rng = {}, np.random.default_rng([seed, 4])
    for kind, bounds in _KINDS.items():
        states = sample_of(all_boards(*bounds), size, seed, split)
        exact = Solver().values(states)
        truth = np.sign(exact) * player.search.discount ** (np.abs(exact) - 1.0)
        own, searched = (p.think(states, rng).values for p in (player.with_simulations(0), player))
        error, searched_error = np.abs([own - truth, searched - truth]).mean(axis=1).tolist()
        wrong_side = None if kind == "drawn" else rate_of(own * truth <= 0)
        means = float(truth.mean()), float(own.mean())
        results[kind] = ValueErrors(*means, error, searched_error, wrong_side)
    return results
