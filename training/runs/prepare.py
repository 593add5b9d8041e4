"""From the arguments of `train` to a plan. This reads the folder and the nets, and changes none."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.models import NEEDS_MODEL
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.network_check import check_int8
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.support.devices import card_name
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import validated
from gobblers.training.config import Settings
from gobblers.training.machine import check_machine, settings_here
from gobblers.training.recipe import Recipe
from gobblers.training.runs.folder import Record, RunFolder
from gobblers.training.runs.plan import Asked, Earlier, Plan, make_plan
from gobblers.training.runs.provenance import provenance_here


def _trained_net(spec: AnyPath, model: Model | None) -> Checkpoint:
    """The net that a SPEC names. It must be a user's model if and only if one is given."""
    player = load_player(spec, model=model)
    if not isinstance(player, NetPlayer):
        raise GobblersError(f"{quote(spec)} has no weights that a run could start from")
    net = player.checkpoint
    if net.model is not None and model is None:
        raise GobblersError(f"{quote(spec)} {NEEDS_MODEL}")
    if net.model is None and model is not None:
        raise GobblersError(f"{quote(spec)} is our own net, so leave the model out")
    return dataclasses.replace(net, model=model)


def first_net(settings: Settings, model: Model | None, init: AnyPath | None = None) -> Checkpoint:
    """The net that a new run would start from, once it is clear that it can be trained here."""
    check_machine(settings)
    if init is not None:
        net = _trained_net(init, model)
    elif model is not None:
        net = checkpoint_of(model, settings.seed)
    else:
        net = Checkpoint.untrained(settings.net, settings.seed)
    if net.shape is not None:
        check_int8(net.shape)
    return net


def _earlier_run(folder: RunFolder, record: Record, model: Model | None) -> Earlier:
    return Earlier(
        name=quote(folder.path),
        record=record,
        has_results=folder.has_results(),
        has_state=folder.state.exists(),
        init=_trained_net(folder.init, model) if folder.init.exists() else None,
    )


def prepare(
    folder: RunFolder,
    given: Settings | Mapping[str, Any] | None,
    resume: bool | str,
    recipe: Recipe,
    init: AnyPath | None,
) -> Plan:
    """Check the arguments of `train` against each other, this machine and the folder."""
    is_automatic = isinstance(resume, str)
    if is_automatic:
        validated("resume", resume, Literal["auto"])
    resumes = folder.has_results() if is_automatic else bool(resume)
    record = folder.read_record() if resumes else None

    settings = settings_here(given, resumed=record.settings if record else None)
    asked = Asked(
        settings=settings,
        recipe=recipe,
        code=recipe.digests(),
        net=first_net(settings, recipe.model, init),
        is_warm=init is not None,
        accepts_edits=not is_automatic,
        provenance=provenance_here(card_name(settings.device)),
    )
    plan = make_plan(asked, _earlier_run(folder, record, recipe.model) if record else None)

    for warning in plan.warnings:
        log.warning(f"WARNING: {warning}.")
    if settings.selfplay.canonical and not plan.first_net.canonical:
        log.info("The model has learned in all 8 orientations, so it goes on in those.")
    if asked.code:
        log.info(f"The run takes from your code: {', '.join(asked.code)}.")
    return plan
