"""torch's devices: choosing one, its precision and streams, and CUDA graphs."""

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
_VOLTA = (7, 0)  # the oldest cards that the CUDA compiler serves
_HOST_MEMORY = 6 << 30
_MAX_LEARNER_THREADS = 8  # its matrices are too small for more; self-play gets the rest
GPU_TURN = threading.RLock()
"""Held during a capture, and by whatever another thread runs on a GPU, which could spoil that."""


def pick_device(name: str) -> torch.device:
    """The device of that name. `auto` is CUDA if that is usable, and never MPS, which has not been
    shown to be faster than a Mac's cores."""
    name = name.strip().lower()
    if name == "auto":
        return torch.device("cpu" if cuda_trouble() else "cuda:0")
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise GobblersError(f"unknown device {quote(name)}; use auto, cpu, cuda, cuda:N or mps")
    device = torch.device("cuda:0" if name == "cuda" else name)
    if device.type == "cuda" and (trouble := cuda_trouble(device.index or 0)):
        raise GobblersError(f"the device {name} is not available: {trouble}; {GPU_ADVICE}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise GobblersError("the device mps is not available: torch finds no Apple GPU")
    return device


def driver_version() -> str | None:
    """The newest CUDA that the NVIDIA driver can run, or None if there is no driver."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        driver.cuDriverGetVersion(ctypes.byref(version))
    return f"{version.value // 1000}.{version.value % 1000 // 10}" if version.value else None


def trial_failure(device: torch.device) -> RuntimeError | None:
    try:
        with GPU_TURN:
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return error
    return None


def cuda_trouble(index: int = 0) -> str | None:
    """Why torch cannot use the CUDA device of that number, or None if it can."""
    if not torch.cuda.is_available():
        if (driver := driver_version()) is None:
            return "no NVIDIA driver is installed"
        if torch.version.cuda is None:
            return "torch is a CPU build"
        return f"torch for CUDA {torch.version.cuda} finds no GPU under a driver for {driver}"
    if index >= (count := torch.cuda.device_count()):
        return f"torch finds {count} CUDA devices, which are numbered from 0"
    if error := trial_failure(torch.device("cuda", index)):
        return f"a small operation failed on the card: {one_line(error)[:160]}"
    return None


def compiler_trouble(device: torch.device) -> str | None:
    if torch.cuda.get_device_capability(device) < _VOLTA:
        return "the card is older than Volta (sm_70), so only the learner can use it"
    return None if find_spec("numba_cuda_mlir") else "the CUDA compiler is not installed"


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
    """The CUDA stream for a purpose, which is always the same one. cuBLAS keeps a large workspace
    for each stream, and two graphs that run at once must not share one."""
    return torch.cuda.Stream(device, priority=-1 if urgent else 0)  # type: ignore[no-untyped-call]


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. It has float32's range, so no loss needs scaling."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older releases lack it
        native = device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def share_cores(device: torch.device) -> tuple[int, int]:
    """The number of threads for the learner, and the number for self-play."""
    if device.type != "cpu":
        return 1, cpu_count()
    learner = max(1, min(cpu_count() // 2, _MAX_LEARNER_THREADS))
    return learner, max(1, cpu_count() - learner)


def free_memory(device: torch.device) -> int:
    """The bytes that new tensors can take. On a CPU that is a fixed allowance."""
    if device.type != "cuda":
        return _HOST_MEMORY
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused
