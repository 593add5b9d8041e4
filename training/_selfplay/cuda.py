"""The binding to numba-cuda-mlir: our CPU kernels, compiled for CUDA from the same source.

A kernel and all that it calls are rebuilt over other globals: each kernel among those becomes its
CUDA twin, and each look-up table a copy on the device. Left to itself the compiler would put the
tables in constant memory, which is slow when a warp's threads read different entries.
"""

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba_cuda_mlir import cuda
from torch import Tensor

from gobblers._base import atomic_add, thread_count, thread_index, widen
from gobblers.training._selfplay.arrays import map_arrays

_BLOCK = 64  # threads; few, so that some thousands of games reach every multiprocessor


def _thread_index() -> Any:
    return widen(cuda.grid(1))


def _thread_count() -> Any:
    return widen(cuda.gridsize(1))


def _atomic_add(counts: Any, index: int, amount: int) -> Any:
    return cuda.atomic.add(counts, index, widen(amount))


_ON_CUDA: dict[Any, Any] = {
    thread_index: _thread_index,
    thread_count: _thread_count,
    atomic_add: _atomic_add,
}


class DeviceArray:
    """A tensor by the CUDA array interface. It names no stream, so a launch never waits for one."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "typestr": torch.empty(0, dtype=tensor.dtype).numpy().dtype.str,
            "data": (tensor.data_ptr(), False),
            "strides": None,
            "stream": None,
        }


class Compiler:
    """Kernels for one device."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._twins: dict[int, Any] = {}

    def twin(self, original: Any, *, entry: bool = False) -> Any:
        """A kernel's or a table's counterpart on the device. An `entry` can be launched."""
        if id(original) not in self._twins:
            if isinstance(original, np.ndarray):
                table = original.view(np.uint8) if original.dtype == np.bool_ else original
                twin = DeviceArray(torch.tensor(table, device=self._device).contiguous())
            else:
                source = _ON_CUDA.get(original, original.py_func)
                used = {
                    n: v for n, v in source.__globals__.items() if n in source.__code__.co_names
                }
                for name, value in used.items():
                    if isinstance(value, np.ndarray) or hasattr(value, "py_func"):
                        used[name] = self.twin(value)
                rebuilt = types.FunctionType(source.__code__, source.__globals__ | used)
                twin = cuda.jit(rebuilt, device=not entry)
            self._twins[id(original)] = twin
        return self._twins[id(original)]

    def bind(self, kernel: Any, threads: int, *tensors: Any) -> Callable[[], None]:
        """A launch of `kernel` on torch's current stream. The first one compiles."""
        twin, blocks = self.twin(kernel, entry=True), -(-threads // _BLOCK)
        arguments = [map_arrays(DeviceArray, argument) for argument in tensors]

        def launch() -> None:
            stream = torch.cuda.current_stream(self._device).cuda_stream
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Grid size")
                twin[blocks, _BLOCK, stream](*arguments)

        return launch


@functools.cache
def compiler_for(device: torch.device) -> Compiler:
    """The compiler of a CUDA device, which must be torch's current one."""
    cuda.select_device(device.index)
    return Compiler(device)
