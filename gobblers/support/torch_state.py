"""torch's global state: its modes, threads and random numbers, set for a block and put back."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from gobblers.support.errors import GobblersError

_RANDOM_STATE_LOCK = threading.RLock()  # all of a process's threads share torch's random state
_run_on_card: dict[torch.device, object] = {}  # a token for the run that is using each


@contextlib.contextmanager
def plain_modes() -> Iterator[None]:
    """Set the caller's global modes aside: use gradients, no autocast, and float32 on the CPU."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))  # which also turns gradients on
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        callers_dtype = torch.get_default_dtype()
        if callers_dtype != torch.float32:
            stack.callback(torch.set_default_dtype, callers_dtype)
            torch.set_default_dtype(torch.float32)
        yield


@contextlib.contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed what a model draws, such as its first weights or its dropout. Threads take turns."""
    cards = [device] if device and device.type == "cuda" else []
    with _RANDOM_STATE_LOCK, torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        yield


@contextlib.contextmanager
def _only_run_on(card: torch.device) -> Iterator[None]:
    """Refuse a second run on a card in this process, since the two would share its streams."""
    token = object()
    # `setdefault` looks and claims in one step, so two threads cannot both succeed.
    if _run_on_card.setdefault(card, token) is not token:
        raise GobblersError(f"a run is using {card}; give each a process of its own")
    try:
        yield
    finally:
        del _run_on_card[card]


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Have torch compute on so many threads inside the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Use torch's plain modes inside the block, and if the device is a card, make it current."""
    with contextlib.ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        stack.enter_context(plain_modes())
        yield


@contextlib.contextmanager
def using_torch(device: torch.device, threads: int) -> Iterator[None]:
    """Set torch's threads, modes and current device for a run, and put the caller's back after."""
    with contextlib.ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(_only_run_on(device))
        with torch_threads(threads), working_on(device):
            yield
