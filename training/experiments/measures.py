"""The measures that a scorecard takes of a player.

To add one, give it a name in `card.py`, a line in `_MEASURES`, and a heading in `comparison.py`.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.agents.players import SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import AnyPath
from gobblers.training.config import differences
from gobblers.training.evaluation.censuses import census, census_positions
from gobblers.training.evaluation.exams import exam, exam_positions
from gobblers.training.evaluation.move_habits import HABIT_SIZE, habit, occasions
from gobblers.training.evaluation.positions import check_count
from gobblers.training.evaluation.statistics import Rate
from gobblers.training.experiments.card import MEASURES, Conditions, Measure

BRIEF = MEASURES[:2]  # which every snapshot takes; a run's last net takes all


def _bare(player: Player) -> Player:
    return player.with_simulations(0) if isinstance(player, SearchPlayer) else player


_MEASURES: dict[Measure, Callable[[Player, int], Rate]] = {
    "exam_mistakes": lambda player, n: exam(player, n, baseline=False).mistakes,
    "deep_mistakes": lambda player, n: census(player, n, deep=True, baseline=False).mistakes,
    "drawn_mistakes": lambda player, n: census(player, n, drawn=True, baseline=False).mistakes,
    "bare_mistakes": lambda player, n: exam(_bare(player), n, baseline=False).mistakes,
    "bare_takes_wins": lambda player, _: habit(_bare(player), "takes_wins", HABIT_SIZE, 0),
}


def rates_of(player: Player, size: int, measures: Iterable[Measure]) -> dict[Measure, float]:
    """A player's rate on each of some measures, of `size` positions."""
    return {name: _MEASURES[name](player, size).rate for name in measures}


def load_positions(size: int) -> None:
    """Find the measures' positions now, which this process then keeps."""
    exam_positions(size)
    census_positions(1, deep=True)
    census_positions(1, drawn=True)
    occasions("takes_wins", HABIT_SIZE, 0)


def search_name(search: SearchSettings) -> str:
    """Search settings as a row names them: by their changes to the default."""
    changes = differences(SearchSettings(), search)
    return " ".join(f"{name}={value}" for name, value in changes.items()) or "default"


def as_search(search: SearchSettings | AnyPath | None) -> SearchSettings | None:
    """Search settings, given either themselves or the SPEC of a player that has them."""
    found: object = search
    if isinstance(search, str | os.PathLike):
        found = getattr(load_player(search), "search", None)
    if search is not None and not isinstance(found, SearchSettings):
        raise GobblersError(f"{quote(search)} has no search to examine the arms with")
    return found if isinstance(found, SearchSettings) else None


class Examination(NamedTuple):
    """All that a player is put through."""

    size: int
    budget: int  # the one that the tables show
    budgets: list[int]  # all of them
    search: SearchSettings | None  # None is each player's own

    @classmethod
    def checked(
        cls, size: int, budget: int, others: Sequence[int], search: SearchSettings | AnyPath | None
    ) -> "Examination":
        """One from what a user has given."""
        budget = check_simulations(budget)
        budgets = sorted({budget, *map(check_simulations, others)})
        return cls(check_count(size), budget, budgets, as_search(search))

    def conditions(self, budget: int | None = None) -> Conditions:
        """What it asks of a row: at the usual budget, or at another."""
        search = None if self.search is None else search_name(self.search)
        return Conditions(self.size, self.budget if budget is None else budget, search)
