"""Fitting settings to this machine: which preset a run takes, and how large its iterations are."""

import math
from collections.abc import Mapping
from typing import Any

import torch

from gobblers.agents.models import checked_device
from gobblers.support import devices
from gobblers.support.errors import log, require_extra
from gobblers.support.settings import flat, updated, validated
from gobblers.support.torch_state import working_on
from gobblers.training.config import PRESETS, Preset, Settings
from gobblers.training.selfplay.device_check import check_device


def _can_play_on_a_gpu(settings: Settings) -> bool:
    if settings.actors or settings.engine == "threads":
        return False
    device = devices.pick_device(settings.device)
    if device.type != "cuda" or devices.compiler_trouble(device):
        return False
    instead = "This run takes the default preset, as the device engine cannot run"
    with devices.falling_back(device, instead), working_on(device):
        check_device(device, settings.selfplay, settings.search, graph=False)  # which compiles
        return True
    return False


def _growth(threads: int) -> dict[str, float]:
    """The factors on the default preset's sizes, for so many threads of self-play.

    Each thread gets as many games as the one on two cores, and each sample is drawn as often.
    """
    root = math.ceil(math.sqrt(threads))
    return {
        "selfplay.games": threads,
        "learner.steps": threads / root,
        "learner.batch": root,
        "learner.replay": root,
    }


def settings_here(
    given: Settings | Mapping[str, Any] | None, resumed: Settings | None = None
) -> Settings:
    """Whole settings as they are, or else some changes made to the right ones.

    Those are the settings of a `resumed` run, or else the preset that the changes name, or else
    `gpu` if that can run here. The default preset grows with the cores.
    """
    if isinstance(given, Settings):
        return given
    changes = flat(validated("settings", {} if given is None else given, dict))
    preset = validated("preset", changes.pop("preset", None), Preset | None)
    if resumed and preset in {None, resumed.preset}:
        return resumed.override(changes)

    settings = PRESETS[preset or "default"].override(changes)
    if preset is None and _can_play_on_a_gpu(settings):
        log.info("A GPU is usable, so this run takes the gpu preset; name another with --preset.")
        return PRESETS["gpu"].override(changes)

    _, threads = devices.share_cores(torch.device("cpu"))
    growth = _growth(threads)
    sizes_are_given = not changes.keys().isdisjoint(growth)
    if settings.preset != "default" or settings.actors or sizes_are_given:
        return settings
    sizes = flat(settings)
    return updated(settings, {name: round(sizes[name] * factor) for name, factor in growth.items()})


def check_machine(settings: Settings) -> None:
    """Refuse settings that need what this machine lacks, and say so if a GPU goes unused."""
    if settings.actors:
        require_extra("ray", "ray", "psutil")
    device = checked_device(settings.device)
    if device in {"auto", "cpu"} and settings.preset == "gpu" and devices.cuda_trouble():
        log.warning(f"WARNING: the gpu preset will be very slow, as {devices.cuda_trouble()}.")
    elif device == "auto" and devices.driver_version() and devices.cuda_trouble():
        log.info(f"The GPU is not used: {devices.cuda_trouble()}; {devices.GPU_ADVICE}")
