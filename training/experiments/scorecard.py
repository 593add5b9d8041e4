"""`Scorecard`, by which any agent enters a comparison."""

import contextlib
import copy
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.support import files
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import validated
from gobblers.support.syntax import program_digest
from gobblers.support.user_code import is_users
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.experiments.card import (
    MEASURES,
    RISING_COSTS,
    Card,
    Conditions,
    Costs,
    Row,
    read_card,
)
from gobblers.training.experiments.comparison import as_columns
from gobblers.training.experiments.measures import BRIEF, Examination, rates_of, search_name
from gobblers.training.runs.provenance import continued, provenance_here

if TYPE_CHECKING:
    from torch.nn import Module

_LOCK = ".scorecard.lock"


def _script_digest() -> str | None:
    """A digest of the running script and of the user's files that it imports, if there is one."""
    file = getattr(sys.modules["__main__"], "__file__", None)
    if file is None or not is_users("__main__", file):
        return None
    return digest_of(program_digest("__main__", Path(file)))


def _as_player(player: Any) -> Player:
    if isinstance(player, Checkpoint):
        return NetPlayer(player)
    if is_module(player):
        return NetPlayer(Checkpoint.of(player))  # which keeps our own `Net` in int8
    return load_player(player)


def examined(player: Player, costs: Costs, how: Examination, budget: int, *, brief: bool) -> Row:
    """A player's row. If it has our search, that gets the `budget` and any common settings."""
    measures = BRIEF if brief else MEASURES
    if not isinstance(player, SearchPlayer):
        return Row(costs, Conditions(how.size, None, None), rates_of(player, how.size, measures))
    searching = player.with_simulations(budget)  # a copy
    searching.search = how.search or player.search
    return Row(
        costs,
        Conditions(how.size, budget, search_name(searching.search)),
        rates_of(searching, how.size, measures),
        has_own_search=searching.search == player.search,
    )


class Scorecard:
    """The exact measures of one run, in the file `scorecard.json` of its folder, for `report`.

    Name the folder `ARM/seed-N`, and the seeds of an arm are pooled. `positions`, `simulations`,
    `budgets` and `search` say how players are examined, as in `compare`.

    It records a digest of `code`, which is the function or class that trains; by default that of
    the running script. In a notebook there is no default. Seeds of different code are never pooled,
    and a folder that other code has filled is refused.
    """

    folder: Path
    """The run's folder, which may hold your own files too."""

    def __init__(
        self,
        folder: AnyPath,
        *,
        positions: int = EXAM_SIZE,
        simulations: int = 32,
        budgets: Sequence[int] = (),
        search: SearchSettings | AnyPath | None = None,
        code: object = None,
    ) -> None:
        self.folder = files.user_path(folder)
        self._how = Examination.checked(positions, simulations, budgets, search)
        digest = _script_digest() if code is None else digest_of(code)
        self._code: dict[str, str | None] = {} if digest is None else {"code": digest}
        self._provenance = provenance_here()
        files.check_writable(self.folder)
        self._read()  # so that a refusal comes before the training

    @property
    def rows(self) -> list[dict[str, Any]]:
        """What it holds so far, by the columns of `results.csv`."""
        return [as_columns(row) for row in self._read().rows]

    def add(
        self,
        player: "AnyPath | Player | Module | Checkpoint",
        *,
        seconds: float | None = None,
        flops: float | None = None,
        simulations: float | None = None,
        positions: float | None = None,
        iteration: int | None = None,
        parameters: int | None = None,
        brief: bool = False,
    ) -> dict[str, Any]:
        """Examine a player, keep its row, and return that by the columns of `results.csv`.

        A net, or a player with our search, gets the scorecard's budget; any other player plays as
        it is. Give those costs of the training so far that you know, and leave the time of this
        call out of `seconds`. They cannot fall from one call to the next. `brief` takes only the
        exam and the deep census, which is enough for a curve.
        """
        given = {"seconds": seconds, "flops": flops, "simulations": simulations}
        given |= {"positions": positions, "iteration": iteration, "parameters": parameters}
        kinds = Costs.__annotations__
        costs = Costs(**{name: validated(name, given[name], kinds[name]) for name in given})
        self._require_no_fall(self._read(), costs)

        ready = _as_player(player)
        how = self._how
        budgets = how.budgets if isinstance(ready, SearchPlayer) else [how.budget]
        rows = {budget: examined(ready, costs, how, budget, brief=brief) for budget in budgets}
        with self._locked():
            card = self._read()
            card.rows += rows.values()
            card.usual = how.conditions()
            card.made_by = continued(card.made_by, self._provenance)
            card.save(self.folder)
        return as_columns(rows[how.budget])

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with files.writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with files.locked(self.folder / _LOCK):
                yield

    def _read(self) -> Card:
        """The card in the folder if this run may add to it, or a new one if there is none."""
        card = read_card(self.folder)
        if card is None:
            return Card(
                self._how.conditions(),
                is_finished=True,  # since any row may be its last
                is_open_ended=True,
                made_by=(self._provenance,),
                code=copy.copy(self._code),
            )
        if card.code != self._code or card.settings:
            self._refuse("was filled by other code")
        if card.made_by[-1].rules != self._provenance.rules:
            self._refuse("was filled under other rules")
        return card

    def _require_no_fall(self, card: Card, costs: Costs) -> None:
        """A run that begins again must not go on the curve of the one before."""
        latest = dataclasses.asdict(card.rows[-1].costs) if card.rows else {}
        for name in RISING_COSTS:
            before = latest.get(name)
            now = getattr(costs, name)
            if before is not None and now is not None and now < before:
                self._refuse(f"has got to {name}={before:g} already, so {now:g} is of another run")

    def _refuse(self, cause: str) -> None:
        advice = "take another folder, or delete that scorecard.json"
        raise GobblersError(f"the scorecard in {quote(self.folder)} {cause}; {advice}")
