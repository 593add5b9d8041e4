"""torch's global state: its modes, threads and random numbers, set for a block and put back."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from gobblers.support.errors import GobblersError

_RANDOM_STATE = threading.RLock()  # which all of a process's threads share
_runs: dict[torch.device, object] = {}  # a token for the run on each card


@contextlib.contextmanager
def plain_modes() -> Iterator[None]:
    """Set the caller's global modes aside: use gradients, no autocast, and float32 on the CPU."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))  # which also turns gradients on
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        yield


@contextlib.contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed what a model draws, such as its first weights or its dropout. Threads take turns."""
    cards = [device] if device and device.type == "cuda" else []
    with _RANDOM_STATE, torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        yield


@contextlib.contextmanager
def using_torch(device: torch.device, threads: int) -> Iterator[None]:
    """Set torch's threads, modes and current device for a run, and put the caller's back after."""
    with contextlib.ExitStack() as stack:
        if device.type == "cuda":  # two runs would share its streams
            if _runs.setdefault(device, stack) is not stack:
                raise GobblersError(f"a run is using {device}; give each a process of its own")
            stack.callback(_runs.pop, device)
            stack.enter_context(torch.cuda.device(device))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        with plain_modes():
            yield
