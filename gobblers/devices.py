"""torch's devices: choosing one, its precision and streams, and CUDA graphs."""

import collections
import contextlib
import ctypes
import functools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import torch
from loky import cpu_count

from gobblers.errors import GobblersError, is_out_of_memory, log, one_line, quote

GPU_ADVICE = 'see "What a GPU needs" in docs/gpu.md'
_VOLTA = (7, 0)  # the oldest cards that the CUDA compiler serves
_HOST_MEMORY = 6 << 30
_MAX_LEARNER_THREADS = 8  # its matrices are too small for more; self-play gets the rest
_QUEUE = 48  # steps that the host may be ahead of the card, which a stop has to wait for
_RANDOM_STATE = threading.RLock()  # which all of a process's threads share
_runs: dict[torch.device, object] = {}  # a token for the run on each card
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


def free_memory(device: torch.device) -> int:
    """The bytes that new tensors can take. On a CPU that is a fixed allowance."""
    if device.type != "cuda":
        return _HOST_MEMORY
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


class ReplayedStep:
    """A step that is repeated many times, and can be replayed on CUDA as a graph in one launch.

    Its `work` must keep its shapes, use the same tensors each time, and read nothing back.
    """

    def __init__(self, device: torch.device, purpose: str) -> None:
        self._device, self._queue = device, collections.deque[Any]()
        self.stream = stream_for(device, purpose) if device.type == "cuda" else None
        self.graph: Any = None

    def capture(self, work: Callable[[], None]) -> None:
        """Record `work` without doing it. It should have run before, to set its libraries up."""
        cuda: Any = torch.cuda
        graph, stream, pool = cuda.CUDAGraph(), self.stream, cuda.graph_pool_handle()
        with GPU_TURN, cuda.stream(stream):  # which a failed capture would leave as the current one
            try:
                with cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    work()
            except Exception:
                # torch's allocator and its random numbers still believe in the capture, and the
                # latter refuse all work. A capture that succeeds ends that.
                with contextlib.suppress(RuntimeError):
                    torch._C._cuda_endAllocateToPool(self._device.index, pool)
                with cuda.graph(cuda.CUDAGraph(), capture_error_mode="thread_local"):
                    torch.zeros(1, device=self._device)
                raise
        self.graph = graph

    def __call__(self, work: Callable[[], None]) -> None:
        (work if self.graph is None else self.graph.replay)()
        if self._device.type == "cuda":
            self._queue.append(torch.cuda.current_stream(self._device).record_event())
            if len(self._queue) > _QUEUE:
                self._queue.popleft().synchronize()
