"""The plan of a run: what it trains with and starts from, or why it may not.

`make_plan` is a pure function of what is asked for and of what the folder holds. It reads nothing,
writes nothing and logs nothing; `prepare.py` does that around it.
"""

import dataclasses
from typing import Any

import numpy as np

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.models import NEEDS_MODEL
from gobblers.support.errors import GobblersError
from gobblers.support.migrations import USUAL_RULES
from gobblers.support.settings import flag_of, updated
from gobblers.training.config import Settings, changes_of
from gobblers.training.recipe import Recipe
from gobblers.training.runs.folder import Record
from gobblers.training.runs.provenance import Provenance, continued

# The settings that may change when a run is resumed: its length, and where it runs.
_MAY_CHANGE = {
    "minutes",
    "iterations",
    "device",
    "engine",
    "exam",
    "actors",
    "ray_address",
    "learner.graph_own_code",
}


@dataclasses.dataclass(frozen=True)
class Asked:
    """What `train` was asked for."""

    settings: Settings
    recipe: Recipe
    code: dict[str, str]  # the digests of that recipe
    net: Checkpoint  # the one that `init` names, or else an untrained one
    is_warm: bool  # whether `init` was given
    accepts_edits: bool  # whether a run may go on with edited code
    provenance: Provenance  # of this process


@dataclasses.dataclass(frozen=True)
class Earlier:
    """What the folder holds of the run that is to be resumed."""

    name: str  # the folder, as a message shows it
    record: Record
    has_results: bool  # whether it has a net or a state; without, it is as good as new
    has_state: bool
    init: Checkpoint | None  # the net that it started from, if that was not an untrained one


@dataclasses.dataclass(frozen=True)
class Plan:
    """How a run begins. A saved state, if there is one, then replaces the first net's weights."""

    record: Record
    recipe: Recipe
    first_net: Checkpoint
    origin: dict[str, Any]  # how that net was trained; empty if it is untrained
    resumes: bool
    warnings: list[str]


def make_plan(asked: Asked, earlier: Earlier | None) -> Plan:
    """The plan for a new run, or for going on with an `earlier` one. A conflict raises."""
    net, is_warm = _starting_net(asked, earlier)
    settings = dataclasses.replace(asked.settings, net=net.shape or asked.settings.net)
    if _is_model_of_all_orientations(net, is_warm, earlier):
        settings = updated(settings, {"selfplay.canonical": False})
    record = Record(settings, asked.code, made_by=(asked.provenance,))

    warnings = []
    if earlier:
        _require_the_users_parts(earlier, record)
        record = dataclasses.replace(record, edited=earlier.record.edited)
    if earlier and earlier.has_results:
        _require_the_same_rules(asked, earlier)
        made_by = continued(earlier.record.made_by, asked.provenance)
        record = dataclasses.replace(record, made_by=made_by)
        if earlier.record.made_by[-1].trainer != asked.provenance.trainer:
            upgrade = f"the code of Gobblers has changed since {earlier.name} was saved"
            warnings.append(f"{upgrade}; the run goes on, and its record says so")
        for part in _edited_parts(earlier, record):
            edit = f"the code of the {part} has changed since {earlier.name} was saved"
            if not asked.accepts_edits:
                raise GobblersError(f"{edit}; to go on with it, give --resume or resume=True")
            warnings.append(f"{edit}, and the run goes on with the new code")
            record = dataclasses.replace(record, edited=True)
    else:
        warnings += asked.recipe.idle(changes_of(settings))

    origin = _origin_of(net) if is_warm else {}
    return Plan(
        record=record,
        recipe=asked.recipe,
        first_net=dataclasses.replace(
            net,
            canonical=settings.selfplay.canonical,
            search=settings.search,
            training=origin,
        ),
        origin=origin,
        resumes=earlier is not None,
        warnings=warnings,
    )


def _starting_net(asked: Asked, earlier: Earlier | None) -> tuple[Checkpoint, bool]:
    """The net that the run starts or once started from, and whether that is a trained one."""
    if earlier is None or (asked.is_warm and not earlier.has_state):  # nothing is under way
        return asked.net, asked.is_warm
    if asked.is_warm:  # as when a requeued job repeats its command
        _require_the_same_init(asked.net, earlier)
    if earlier.init is None:
        return asked.net, False
    return earlier.init, True


def _require_the_same_init(net: Checkpoint, earlier: Earlier) -> None:
    if earlier.init is None:
        raise GobblersError("--init is for a new run; this one goes on from its saved state")
    if not _have_the_same_weights(net, earlier.init):
        advice = "leave --init out to go on with it, or change --out"
        raise GobblersError(f"{earlier.name} was started from another net; {advice}")


def _is_model_of_all_orientations(net: Checkpoint, is_warm: bool, earlier: Earlier | None) -> bool:
    """Whether a user's model has learned without the canonical orientation, and so goes on thus."""
    if net.shape is not None:
        return False
    if earlier and earlier.has_results:
        return not earlier.record.settings.selfplay.canonical
    return is_warm and not net.canonical


def _have_the_same_weights(net: Checkpoint, stored: Checkpoint) -> bool:
    """Whether a net is the one that was stored, but for our net's rounding to float16."""
    if net.weights.keys() != stored.weights.keys():
        return False
    for name, array in net.weights.items():
        as_stored = array.astype(np.float16) if net.shape else array
        if not np.array_equal(as_stored, stored.weights[name]):
            return False
    return True


def _origin_of(net: Checkpoint) -> dict[str, Any]:
    """What a run's nets remember of the one that it started from."""
    kept = {
        key: net.training[key] for key in net.training if key in {"command", "iteration", "init"}
    }
    return {"command": None} | kept


def _require_the_same_rules(asked: Asked, earlier: Earlier) -> None:
    """A run that named no rules is taken to be of the usual game, unless the user insists."""
    before = earlier.record.made_by[-1].rules
    if (before or USUAL_RULES) == asked.provenance.rules:
        return
    if before is not None:
        advice = "change --out, and give its net as --init if you want to start from that"
        raise GobblersError(f"{earlier.name} was trained under other rules; {advice}")
    if not asked.accepts_edits:
        advice = "if it was trained under these, give --resume or resume=True"
        raise GobblersError(
            f"{earlier.name} seems to be of the usual rules, and not these; {advice}"
        )


def _require_the_users_parts(earlier: Earlier, now: Record) -> None:
    """No code is stored, so each part of the user's own must be given again."""
    missing = [part for part in earlier.record.code if part not in now.code]
    if "model" in missing:
        raise GobblersError(f"{earlier.name} {NEEDS_MODEL}")
    if missing:
        advice = f"give {missing[0]}= or --recipe again"
        raise GobblersError(f"{earlier.name} learns with its own {missing[0]}; {advice}")


def _edited_parts(earlier: Earlier, now: Record) -> list[str]:
    """The user's parts whose code has changed. Any other change must be one that may be made."""
    edited = []
    for name in earlier.record.changes(now):
        if name in earlier.record.code:
            edited.append(name)
        elif name in now.code:
            raise GobblersError(f"{earlier.name} learns with our own {name}; leave yours out")
        elif name not in _MAY_CHANGE:
            raise GobblersError(f"{flag_of(name)} cannot change when a run is resumed")
    return edited
