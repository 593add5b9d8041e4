"""Opening the device engine safely, and falling back where it was not asked for by name."""

import torch

from gobblers._base import GobblersError, Tensors, notice, printable, require_extra
from gobblers.agents._nets import Checkpoint
from gobblers.training._learning import cuda_extra, is_out_of_memory
from gobblers.training._selfplay.check import check_device
from gobblers.training._selfplay.device import DeviceEngine
from gobblers.training._selfplay.engine import Engine
from gobblers.training._selfplay.settings import SelfPlaySettings


def failure(error: BaseException) -> str:
    """Any error of a compiler's or a driver's, as part of one line. A long log keeps both ends."""
    text = printable(" ".join(str(error).split()))
    text = text if len(text) < 600 else f"{text[:200]} ... {text[-400:]}"
    return text if isinstance(error, GobblersError) else f"{type(error).__name__}: {text}"


def open_device_engine(
    games: Tensors,
    settings: SelfPlaySettings,
    net: Checkpoint,
    device: torch.device,
    seed: tuple[int, ...],
    *,
    required: bool,
) -> Engine | None:
    """A device engine that has passed its check. Unless it is `required`, a failure is reported
    and leads to the next best path: the engine without a graph, then None."""
    on_cuda = device.type == "cuda"
    if not on_cuda and device.type != "cpu":
        raise GobblersError(f"the device engine runs on CUDA or the CPU, not on {device}")
    engine = None
    try:
        if on_cuda:
            require_extra(cuda_extra(), "numba_cuda_mlir")
            notice("Compiling and checking self-play for the GPU; this takes about half a minute.")
        check_device(device, settings, net.search, graph=False)
        engine = DeviceEngine(games, settings, net, device, seed)
        if on_cuda:
            check_device(device, settings, net.search, graph=True)
            engine.capture()
    except Exception as error:
        if is_out_of_memory(error):
            raise
        problem = f"the device engine cannot {'use a CUDA graph' if engine else 'run'} on {device}"
        if required or not _still_works(device):
            raise GobblersError(
                f"{problem}: {failure(error)}; try --engine threads, or gobblers doctor"
            ) from error
        instead = "launches each step by itself" if engine else "runs in threads"
        notice(f"Self-play {instead}, because {problem}: {failure(error)}")
    return engine


def _still_works(device: torch.device) -> bool:
    """Whether the learner can go on: after some faults CUDA refuses all further work."""
    try:
        return torch.ones(1, device=device).item() == 1
    except RuntimeError:
        return False
