"""Choosing the engine that the settings ask for, and opening it."""

import torch

from gobblers.agents.checkpoint import Checkpoint
from gobblers.support.devices import GPU_ADVICE, compiler_trouble, falling_back
from gobblers.support.errors import GobblersError, require_extra
from gobblers.support.settings import updated
from gobblers.training.config import Settings
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.device import DeviceEngine
from gobblers.training.selfplay.device_check import check_device
from gobblers.training.selfplay.engine import Engine, self_play_memory
from gobblers.training.selfplay.threads import ThreadEngine

_MOST_ROWS = 65_535  # that flash attention accepts, which a user's model may call


@self_play_memory
def open_engine(
    request: Request, net: Checkpoint, device: torch.device, settings: Settings, threads: int
) -> Engine:
    """The engine that the settings ask for, with its kernels loaded."""
    if net.model is not None and request.settings.batch > _MOST_ROWS:
        request = request._replace(settings=updated(request.settings, {"batch": _MOST_ROWS}))

    if settings.actors:
        require_extra("ray", "ray", "psutil")
        from gobblers.training.selfplay.ray import RayEngine  # noqa: PLC0415 - an extra

        return RayEngine(request, net, settings.actors, settings.ray_address)
    if settings.engine == "device":
        return _device_engine(request, net, device)
    if settings.engine == "auto" and device.type == "cuda":
        with falling_back(device, "Self-play runs in threads, as the device engine cannot run"):
            return _device_engine(request, net, device)
    # With MPS a user's model plays on the CPU, so that one thread alone drives the GPU.
    return ThreadEngine(request, net, threads, "cpu" if device.type == "mps" else str(device))


def _device_engine(request: Request, net: Checkpoint, device: torch.device) -> Engine:
    """A device engine that has passed its check, with a CUDA graph if one can be captured."""
    if device.type not in {"cpu", "cuda"}:
        raise GobblersError(f"the device engine runs on CUDA or the CPU, not on {device}")
    if device.type == "cuda" and (trouble := compiler_trouble(device)):
        raise GobblersError(f"{trouble}; {GPU_ADVICE}")
    check_device(device, request.settings, request.search, graph=False)
    engine = DeviceEngine(request, net, device)
    if device.type == "cuda":
        with falling_back(device, "Self-play launches each step by itself, as a CUDA graph fails"):
            check_device(device, request.settings, request.search, graph=True)
            engine.capture()
    return engine
