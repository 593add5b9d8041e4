"""A scorecard's file: what was measured of one run, and what made that run."""

import dataclasses
import json
import re
import time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import pydantic

from gobblers.support import files
from gobblers.support.errors import expecting, prefixed, quote
from gobblers.support.settings import Share
from gobblers.training.runs.folder import SCORECARD
from gobblers.training.runs.provenance import UNKNOWN, Provenance

VERSION = 1
Measure = Literal[
    "exam_mistakes", "deep_mistakes", "drawn_mistakes", "bare_mistakes", "bare_takes_wins"
]
MEASURES: tuple[Measure, ...] = get_args(Measure)
RISING_COSTS = ("iteration", "seconds", "positions", "simulations", "flops")
Count = Annotated[int, pydantic.Field(ge=0)]
Amount = Count | Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
_SEED_FOLDER = re.compile(r"seed-([0-9]{1,19})")


@dataclasses.dataclass(frozen=True)
class Costs:
    """The training that a player had had. None is not known."""

    iteration: Count | None = None
    seconds: Amount | None = None
    positions: Amount | None = None
    simulations: Amount | None = None
    parameters: Count | None = None
    flops: Amount | None = None


@dataclasses.dataclass(frozen=True)
class Conditions:
    """How a player is examined. Rates are only compared under equal sizes and budgets."""

    exam_size: Count | None
    budget: Count | None  # None for a player without our search, which has no budget
    search: str | None  # its changes to the default search; in a request, None is each one's own


@dataclasses.dataclass(frozen=True)
class Row:
    """One player's rates under some conditions."""

    costs: Costs
    conditions: Conditions
    rates: dict[Measure, Share]
    has_own_search: bool = True  # rather than one that was common to all arms

    def meets(self, wanted: Conditions) -> bool:
        """Whether it was examined in that way. A player without our search meets any search."""
        own = self.conditions
        if own.exam_size != wanted.exam_size:
            return False
        if own.budget is None:
            return True
        has_the_search = own.search == wanted.search if wanted.search else self.has_own_search
        return own.budget == wanted.budget and has_the_search


@dataclasses.dataclass
class Card:
    """All that a `scorecard.json` holds."""

    usual: Conditions  # those that were last asked for
    rows: list[Row] = dataclasses.field(default_factory=list)
    is_finished: bool = False
    is_open_ended: bool = False  # a user's own program fills it, and never says that it has ended
    failure: str | None = None
    made_by: Annotated[tuple[Provenance, ...], pydantic.Field(min_length=1)] = (UNKNOWN,)
    code: dict[str, str | None] = dataclasses.field(default_factory=dict)  # the user's, by part
    edited: bool = False  # that code changed in mid-run
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # if `train` made the run
    point: dict[str, Any] = dataclasses.field(default_factory=dict)  # its place in a grid
    # When its arm was first asked for, and that arm's place among those asked for with it.
    order: tuple[float, int] = dataclasses.field(default_factory=lambda: (time.time(), 0))

    def save(self, folder: Path) -> None:
        """Replace the file in a run's folder."""
        content = {"version": VERSION, **dataclasses.asdict(self)}
        files.write_atomically(folder / SCORECARD, json.dumps(content).encode() + b"\n")


_ADAPTER = pydantic.TypeAdapter(Card)


def read_card(folder: Path) -> Card | None:
    """The scorecard in a run's folder, or None if it has none."""
    path = folder / SCORECARD
    if not path.exists():
        return None
    damaged = "it is damaged, or no scorecard; move it away to measure that run again"
    with prefixed(f"cannot read {quote(path)}: "), expecting(damaged), files.reading(path) as file:
        stored = json.load(file)
        files.check_version(stored["version"], VERSION)
        return _ADAPTER.validate_python(stored)


def seed_folder(arm: Path, seed: int) -> Path:
    """Where an arm's run on a seed lies."""
    return arm / f"seed-{seed}"


def arm_and_seed(folder: Path) -> tuple[Path, int | None]:
    """The arm's folder and the seed of a run in `ARM/seed-N`. Any other run is an arm by itself."""
    found = _SEED_FOLDER.fullmatch(folder.name)
    return (folder.parent, int(found[1])) if found else (folder, None)
