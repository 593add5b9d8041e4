"""How far a net's value is from the truth, before and after its search."""

from collections.abc import Mapping

import numpy as np

from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env.checks import States
from gobblers.env.player import Player, name_of
from gobblers.env.rules import PLY_LIMIT
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError, quote
from gobblers.training.evaluation.censuses import all_boards, sample_of
from gobblers.training.evaluation.positions import BEYOND_THE_RULES, Split, check_count
from gobblers.training.evaluation.statistics import Rate, rate_of

VALUE_SIZE = 2000
# The lowest and the highest exact value of each kind of board. Within two plies the rules decide,
# and the search does not ask the net, so those boards are left out.
_KINDS = {
    "won": (BEYOND_THE_RULES, PLY_LIMIT),
    "drawn": (0, 0),
    "lost": (-PLY_LIMIT, -BEYOND_THE_RULES),
}
_RANDOM_STREAM = 4  # keeps the player's draws apart from those that picked the boards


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
    player = load_player(player)
    size = check_count(size)
    if not isinstance(player, SearchPlayer):
        raise GobblersError(f"the player {quote(name_of(player))} has no net, and so no value")
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    errors = {}
    for kind, (lowest, highest) in _KINDS.items():
        states = sample_of(all_boards(lowest, highest), size=size, seed=seed, split=split)
        errors[kind] = _errors_on(states, player, rng, are_drawn=kind == "drawn")
    return errors


def _errors_on(
    states: States, player: SearchPlayer, rng: np.random.Generator, *, are_drawn: bool
) -> ValueErrors:
    """Compare the net's values and the search's with the truth, on boards of one kind."""
    exact = Solver().values(states)
    # A win on the spot is worth 1, and each further ply multiplies that by the discount.
    truth = np.sign(exact) * player.search.discount ** (np.abs(exact) - 1.0)
    own = player.with_simulations(0).think(states, rng).values
    searched = player.think(states, rng).values
    return ValueErrors(
        truth=float(truth.mean()),
        mean=float(own.mean()),
        error=float(np.abs(own - truth).mean()),
        searched_error=float(np.abs(searched - truth).mean()),
        wrong_side=None if are_drawn else rate_of(own * truth <= 0),
    )


def value_table(errors: Mapping[str, ValueErrors]) -> Table:
    """The result of `value_errors`, with a row for each kind of board."""
    headings = ("Boards", "Truth", "Net's mean", "Its error", "Search's error", "Wrong side")
    rows = [
        (
            kind,
            f"{found.truth:+.2f}",
            f"{found.mean:+.2f}",
            f"{found.error:.3f}",
            f"{found.searched_error:.3f}",
            found.wrong_side or "",
        )
        for kind, found in errors.items()
    ]
    return Table("Values, from -1 to +1, and their mean absolute errors", headings, rows)
