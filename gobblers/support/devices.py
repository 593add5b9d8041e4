"""torch's devices: choosing one, saying what is wrong with one, and sharing it out."""

import contextlib
import ctypes
import functools
import re
import sys
import threading
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import torch
from loky import cpu_count

from gobblers.support.errors import GobblersError, is_out_of_memory, log, one_line, quote

GPU_ADVICE = 'see "What a GPU needs" in docs/gpu.md'
_DEVICE_NAME = re.compile(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?")
_LONGEST_CAUSE = 160  # characters of torch's own error, so that our advice still fits on the line

# Generations of cards, as CUDA's compute capability.
_VOLTA = (7, 0)  # the oldest that the CUDA compiler serves
_AMPERE = (8, 0)  # the oldest with bfloat16

_HOST_MEMORY = 6 << 30  # the bytes that we allow ourselves on a CPU
_MAX_LEARNER_THREADS = 8  # its matrices are too small for more; self-play gets the rest

GPU_TURN = threading.RLock()
"""Held while a CUDA graph is captured. Any other thread holds it for its own work on a GPU, which
could otherwise spoil that capture."""


def pick_device(name: str) -> torch.device:
    """The device of that name, or a `GobblersError` that says why it cannot be used.

    `auto` is CUDA if that is usable, and never MPS, which has not been shown to be faster than a
    Mac's cores.
    """
    name = name.strip().lower()
    if name == "auto":
        return torch.device("cpu" if cuda_trouble() else "cuda:0")
    if not _DEVICE_NAME.fullmatch(name):
        raise GobblersError(f"unknown device {quote(name)}; use auto, cpu, cuda, cuda:N or mps")
    device = torch.device("cuda:0" if name == "cuda" else name)
    if device.type == "cuda":
        trouble = cuda_trouble(device.index or 0)
        if trouble:
            raise GobblersError(f"the device {name} is not available: {trouble}; {GPU_ADVICE}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise GobblersError("the device mps is not available: torch finds no Apple GPU")
    return device


def card_name(device_name: str) -> str | None:
    """What the GPU is called that a device's name picks, or None if that picks the CPU."""
    device = pick_device(device_name)
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return None if device.type == "cpu" else device.type


def driver_version() -> str | None:
    """The newest CUDA that the NVIDIA driver can run, or None if there is no driver."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        driver.cuDriverGetVersion(ctypes.byref(version))
    if not version.value:
        return None
    major, rest = divmod(version.value, 1000)  # 12040 is 12.4
    return f"{major}.{rest // 10}"


def trial_failure(device: torch.device) -> RuntimeError | None:
    """Try a tiny operation on a device. Return its error, or None if it works."""
    try:
        with GPU_TURN:
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return error
    return None


def cuda_trouble(index: int = 0) -> str | None:
    """Why torch cannot use the CUDA device of that number, or None if it can."""
    if not torch.cuda.is_available():
        driver = driver_version()
        if driver is None:
            return "no NVIDIA driver is installed"
        if torch.version.cuda is None:
            return "torch is a CPU build"
        return f"torch for CUDA {torch.version.cuda} finds no GPU under a driver for {driver}"
    count = torch.cuda.device_count()
    if index >= count:
        return f"torch finds {count} CUDA devices, which are numbered from 0"
    error = trial_failure(torch.device("cuda", index))
    if error:
        return f"a small operation failed on the card: {one_line(error)[:_LONGEST_CAUSE]}"
    return None


def compiler_trouble(device: torch.device) -> str | None:
    """Why self-play's kernels cannot be built for a card that torch can use, or None."""
    if torch.cuda.get_device_capability(device) < _VOLTA:
        return "the card is older than Volta (sm_70), so only the learner can use it"
    if not find_spec("numba_cuda_mlir"):
        return "the CUDA compiler is not installed"
    return None


@contextlib.contextmanager
def falling_back(device: torch.device, instead: str) -> Iterator[None]:
    """If the block fails but the device is still usable, say what happens `instead`, and go on."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error) or trial_failure(device):
            raise
        log.info(f"{instead}: {one_line(error.__context__ or error)}")


@functools.cache
def stream_for(device: torch.device, purpose: str, *, urgent: bool = False) -> Any:
    """The CUDA stream for a purpose, which is always the same one. An `urgent` one goes first.

    cuBLAS keeps a large workspace for each stream, so there should be few. But two graphs that run
    at once must not share one.
    """
    return torch.cuda.Stream(device, priority=-1 if urgent else 0)  # type: ignore[no-untyped-call]


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. It has float32's range, so no loss needs scaling."""
    return torch.bfloat16 if _has_bfloat16(device) else torch.float32


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _AMPERE
    if device.type == "cpu" and hasattr(torch.cpu, "get_capabilities"):  # older releases lack it
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return False


def share_cores(device: torch.device) -> tuple[int, int]:
    """The number of threads for the learner, and the number for self-play."""
    cores = cpu_count()
    if device.type != "cpu":
        return 1, cores
    for_the_learner = max(1, min(cores // 2, _MAX_LEARNER_THREADS))
    for_self_play = max(1, cores - for_the_learner)
    return for_the_learner, for_self_play


def free_memory(device: torch.device) -> int:
    """The bytes that new tensors can take. On a CPU that is a fixed allowance."""
    if device.type != "cuda":
        return _HOST_MEMORY
    unused_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free_on_the_card, _ = torch.cuda.mem_get_info(device)
    return free_on_the_card + unused_by_torch
