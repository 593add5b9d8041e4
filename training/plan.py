"""What a call of `train` is to do. Whatever can be refused is refused before the folder changes."""

import dataclasses
from typing import Literal, NamedTuple

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.models import NEEDS_MODEL, checked_device, model_name
from gobblers.agents.modules import checkpoint_of, load_module
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.devices import GPU_ADVICE, compiler_trouble, cuda_trouble, driver_version, pick_device
from gobblers.display import log
from gobblers.errors import GobblersError, quote, require_extra
from gobblers.files import AnyPath
from gobblers.settings import flag_of, validated
from gobblers.training.config import PRESETS, Settings, differences
from gobblers.training.folder import RunFolder, RunRecord
from gobblers.training.recipe import Recipe

_MAY_CHANGE = ("minutes", "iterations", "device", "engine", "exam", "actors", "ray_address")


class Plan(NamedTuple):
    """A run that has passed the checks, and may start or go on."""

    folder: RunFolder
    record: RunRecord
    first: Checkpoint  # the weights to start from, unless the folder has a state
    recipe: Recipe
    resume: bool


def _check_machine(settings: Settings) -> None:
    if settings.actors:
        require_extra("ray", "ray", "psutil")
    if checked_device(settings.device) not in {"auto", "cpu"}:
        return
    if settings.preset == "gpu":
        if trouble := cuda_trouble():
            log.warning(
                f"WARNING: the gpu preset will be very slow, as no GPU is usable: {trouble}"
            )
    elif settings.device == "auto" and driver_version() and cuda_trouble():
        log.info(f"The GPU is not used: {cuda_trouble()}; {GPU_ADVICE}")


def usual_preset(settings: Settings) -> str:
    """The preset of a new run that names none: `gpu` if these settings put self-play on a GPU."""
    if settings.actors or settings.engine == "threads":
        return "default"
    device = pick_device(settings.device)
    if device.type != "cuda" or compiler_trouble(device):
        return "default"
    log.info("A GPU is usable, so this run takes the gpu preset; name another with --preset.")
    return "gpu"


def _net_to_start_from(init: AnyPath, model: Model | None) -> Checkpoint:
    player = load_player(init, model=model)
    if not isinstance(player, NetPlayer):
        raise GobblersError(f"{quote(init)} has no weights that a run could start from")
    net = player.checkpoint
    if net.model is None and model is not None:
        raise GobblersError(f"{quote(init)} is our own net; to start from it, leave the model out")
    if net.model is not None and model is None:
        raise GobblersError(f"{quote(init)} {NEEDS_MODEL}")
    return dataclasses.replace(net, model=model, training={"command": None} | net.training)


def _first_weights(settings: Settings, model: Model | None, init: Checkpoint | None) -> Checkpoint:
    if model is None:
        return init or Checkpoint.untrained(settings.net, settings.seed)
    if init:
        load_module(init)  # refuses weights that do not fit
    return init or checkpoint_of(model, settings.seed)


def check_startable(settings: Settings, model: Model | None) -> None:
    """Refuse settings or a model that `train` would refuse."""
    _check_machine(settings)
    _first_weights(settings, model, None)


def _check_origin(folder: RunFolder, record: RunRecord, model: Model | None, init: object) -> None:
    """Refuse to resume a run with another kind of net than it has."""
    if record.model and model is None:
        raise GobblersError(f"{quote(folder.path)} {NEEDS_MODEL}")
    if folder.has_results() and model is not None and not record.model:
        raise GobblersError(f"{quote(folder.path)} trained our own net; leave the model out")
    if folder.has_results() and record.model != model_name(model):
        log.warning(f"WARNING: the run's model was {record.model}, and is now {model_name(model)}.")
    if folder.has_results() and init is not None and not record.init:
        raise GobblersError("--init is for a new run; this one goes on from its saved state")


def _check_recipe(folder: RunFolder, before: dict[str, str], now: dict[str, str]) -> None:
    """Refuse to resume a run without the code that it learned by, or with code that it had not."""
    for part in before.keys() - now.keys():
        raise GobblersError(
            f"{quote(folder.path)} learns with its own {part}; give {part}= or --recipe again"
        )
    for part in now if folder.has_results() else ():
        if part not in before:
            raise GobblersError(f"a resumed run keeps its {part}; start a new one with --init")
        if now[part] != before[part]:
            log.warning(f"WARNING: the source of the run's {part} has changed.")


def plan_run(
    folder: RunFolder,
    settings: Settings | None,
    resume: bool | str,
    recipe: Recipe,
    init: AnyPath | None,
) -> Plan:
    """Check `train`'s arguments against each other and against what the folder holds."""
    model, code = recipe.model, recipe.described()
    if isinstance(resume, str):
        resume = bool(validated("resume", resume, Literal["auto"]) and folder.has_results())
    before = folder.read_record() if resume else None
    settings = settings or (before.settings if before else PRESETS[usual_preset(Settings())])
    if before:
        _check_recipe(folder, before.recipe, code)
        _check_origin(folder, before, model, init)
        if before.init and folder.has_state():
            if init is not None:
                log.info("The run goes on from its saved state, so --init is not used again.")
            settings, init = dataclasses.replace(settings, net=before.settings.net), None
        elif before.init:
            init = init or folder.init
    start = None if init is None else _net_to_start_from(init, model)
    if start and start.shape:
        settings = dataclasses.replace(settings, net=start.shape)
    record = RunRecord(
        settings, model_name(model), start is not None or bool(before and before.init), code
    )
    changed = differences(before.settings, settings) if before and folder.has_results() else ()
    if fixed := [flag_of(name) for name in changed if name not in _MAY_CHANGE]:
        raise GobblersError(f"a resumed run keeps its settings; {fixed[0]} cannot change")
    for sentence in recipe.idle(differences(PRESETS[settings.preset], settings)):
        log.warning(f"WARNING: {sentence}.")
    _check_machine(settings)
    return Plan(folder, record, _first_weights(settings, model, start), recipe, resume)
