"""Whether an arm's folder may take what a comparison wants to add, so that nothing is mixed."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from gobblers.support import migrations
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import flat
from gobblers.training.config import Settings
from gobblers.training.experiments.arms import ArmPlan
from gobblers.training.experiments.card import Card, read_card
from gobblers.training.experiments.comparison import shortened
from gobblers.training.experiments.pooling import MAY_DIFFER
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.provenance import UNKNOWN, Provenance, distinct

_MOST_NAMED = 8  # settings, in a message
_WAY_OUT = "give the arm another name, and gobblers report shows both"


class Maker(NamedTuple):
    """What a run was made with, or what a new one would be."""

    settings: dict[str, Any]
    code: dict[str, str | None]
    made_by: tuple[Provenance, ...]
    edited: bool = False

    def stamp(self, card: Card) -> Card:
        """A card that names this as its maker."""
        return dataclasses.replace(card, **self._asdict())


def settings_to_keep(settings: Settings) -> dict[str, Any]:
    """A run's settings as its scorecard has them, without the address of a cluster."""
    return flat(settings) | {"ray_address": None}


def maker_of(folder: Path) -> Maker | None:
    """The maker of the run in a folder, or None if that holds nothing that could be mixed up."""
    run = RunFolder(folder)
    if run.has_results() and run.has_record():
        record = run.read_record()
        return Maker(settings_to_keep(record.settings), record.code, record.made_by, record.edited)
    card = read_card(folder)
    if card and card.is_finished:  # a function's, or one whose nets have been deleted
        return Maker(card.settings, card.code, card.made_by, card.edited)
    return None


def earlier_makers(arm: Path) -> dict[Path, Maker]:
    """The makers of an arm's runs, by their folders."""
    makers = {folder: maker_of(folder) for folder in sorted(arm.glob("seed-*/"))}
    return {folder: maker for folder, maker in makers.items() if maker}


def _changes(before: Maker, now: Maker, plan: ArmPlan) -> list[str]:
    """The settings and the user's parts that differ. Since an earlier release the defaults may have
    moved, so for its runs only the settings that the arm names count."""
    if bool(before.settings) != bool(now.settings):
        return ["kind of arm"]
    names = [name for name in now.settings if name in before.settings and name not in MAY_DIFFER]
    if before.made_by[0] == UNKNOWN:
        names = [name for name in names if name in plan.named]
    code = migrations.assumed_code(before.code, now.code)
    return [
        *(name for name in names if before.settings[name] != now.settings[name]),
        *(part for part in code | now.code if code.get(part, "") != now.code.get(part, "")),
    ]


def require_the_same_arm(folder: Path, before: Maker, now: Maker, plan: ArmPlan) -> None:
    """Refuse a run that was trained with other settings, rules or code of the user's."""
    if before.made_by[-1].rules not in {None, now.made_by[-1].rules}:
        raise GobblersError(f"{quote(folder)} was trained under other rules; change --out")
    changed = _changes(before, now, plan)
    if changed or before.edited:
        cause = "two versions of its code"
        if changed:
            cause = f"another {', '.join(changed[:_MOST_NAMED])}"
        raise GobblersError(f"{quote(folder)} was trained with {cause}; {_WAY_OUT}")


def other_code(before: Maker, now: Maker) -> str | None:
    """Words for the code of Gobblers that made a run, unless that is this code."""
    trainers = distinct(before.made_by, "trainer")
    if trainers == distinct(now.made_by, "trainer"):
        return None
    if trainers == (None,):
        return "an earlier release of Gobblers"
    return f"other code of Gobblers ({shortened(trainers)})"


def require_poolable(folder: Path, before: Maker, now: Maker) -> None:
    """Refuse to add a seed that could not be pooled with an earlier run."""
    if code := other_code(before, now):
        raise GobblersError(f"{quote(folder)} was made by {code}, so it takes no more; {_WAY_OUT}")
    cores = distinct(before.made_by, "cores")
    if cores != distinct(now.made_by, "cores"):
        timing = f"was timed on {shortened(cores)} cores, and a run now gets {now.made_by[0].cores}"
        raise GobblersError(f"{quote(folder)} {timing}; change --jobs, or {_WAY_OUT}")
