"""Launching our kernels on a GPU. Their machine code is built once and kept in the kernel cache."""

import ctypes
import functools
import math
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cuda.bindings import driver
from torch import Tensor

from gobblers.support.errors import log
from gobblers.support.jit import cached
from gobblers.training.selfplay.arrays import map_arrays

BLOCK = 64  # threads; few, so that some thousands of games reach every multiprocessor
_SCALARS = {
    bool: ctypes.c_bool,
    int: ctypes.c_int64,
    float: ctypes.c_double,
    np.float32: ctypes.c_float,
}


def flattened(argument: Any) -> list[Any]:
    """An argument as the words that the compiler's kernels take.

    An array is an MLIR memref: its allocation, its data, an offset, its shape and its strides.
    """
    if isinstance(argument, tuple):
        return [word for part in argument for word in flattened(part)]
    if isinstance(argument, Tensor):
        words = (argument.data_ptr(), argument.data_ptr(), 0, *argument.shape, *argument.stride())
        return [ctypes.c_int64(word) for word in words]
    return [_SCALARS[type(argument)](argument)]


def example_of(argument: Any) -> Any:
    """All that the machine code depends on: the types and the dimensions of contiguous arrays."""
    if isinstance(argument, tuple):
        make = getattr(argument, "_make", tuple)  # a named tuple keeps its type
        return make(map(example_of, argument))
    if not isinstance(argument, Tensor):
        return type(argument)(0)
    return torch.zeros([2] * argument.ndim, dtype=argument.dtype).numpy()


@functools.cache
def _toolchain() -> list[tuple[str, str]]:
    """The names and versions of the installed CUDA packages."""
    found = ((package.name or "", package.version) for package in metadata.distributions())
    return sorted((name, v) for name, v in found if "cuda" in name or name.startswith("nvidia"))


def machine_code(
    kernel: Any, tensors: tuple[Any, ...], capability: tuple[int, int]
) -> tuple[bytes, bytes]:
    """A kernel's name and its cubin, from the disk if they are there."""
    examples = example_of(tensors)

    def build() -> bytes:
        from gobblers.training.selfplay import cuda_build  # noqa: PLC0415 - slow

        log.info(f"Compiling {kernel.__name__} for the GPU; later starts find it in the cache.")
        found = cuda_build.build(kernel, examples, capability).metadata
        return b"\0".join([found["func_name"].encode(), found["cubin"]])

    kinds = map_arrays(lambda array: f"{array.dtype}{array.strides}", examples)
    builder = Path(__file__).with_name("cuda_build.py").read_bytes()
    key = (kinds, capability, torch.version.cuda, _toolchain(), builder)
    name, _, cubin = cached(kernel, key, build).partition(b"\0")
    return name, cubin


def _checked(status: Any, result: Any = None) -> Any:
    """The result of a call to the driver, which returns a status first."""
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(status.name)
    return result


@functools.cache
def _load(name: bytes, cubin: bytes, device: torch.device) -> Any:
    """Load machine code onto a card, and return the handle of its kernel."""
    torch.cuda.synchronize(device)  # which makes torch's context this thread's
    module = _checked(*driver.cuModuleLoadData(cubin))
    return _checked(*driver.cuModuleGetFunction(module, name))


def bind(kernel: Any, device: torch.device, threads: int, *tensors: Any) -> Callable[[], None]:
    """A launch of `kernel` on the current stream of `device`, which must be torch's current one."""
    capability = torch.cuda.get_device_capability(device)
    name, cubin = machine_code(kernel, tensors, capability)
    function = _load(name, cubin, device)
    words = flattened(tensors)
    pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
    grid = (math.ceil(threads / BLOCK), 1, 1)
    block = (BLOCK, 1, 1)

    # The driver gets only addresses, so the default argument holds on to what they point at.
    def launch(_kept_alive: object = (tensors, words)) -> None:
        stream = torch.cuda.current_stream(device).cuda_stream
        arguments = ctypes.addressof(pointers)
        _checked(*driver.cuLaunchKernel(function, *grid, *block, 0, stream, arguments, 0))

    return launch
