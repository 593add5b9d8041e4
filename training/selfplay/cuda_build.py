"""Our CPU kernels as machine code for a GPU, from the same source, by numba-cuda-mlir.

A kernel and all that it calls are rebuilt over other globals, in which each kernel is its CUDA
twin. Building needs no GPU, and the code holds no address, so it can be kept on disk.
"""

import contextlib
import functools
import re
import types
from typing import Any
from unittest import mock

import numpy as np
from numba_cuda_mlir import compiler, cuda, linker, tools
from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

from gobblers.support.jit import atomic_add, thread_count, thread_index, widen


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


def _on_cuda(scope: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """What some names are to mean on a GPU, in a scope and in the modules of ours that it holds."""
    used = {name: value for name, value in scope.items() if name in names}
    for name, value in used.items():
        if hasattr(value, "py_func"):  # a kernel
            used[name] = _twin(value)
        elif isinstance(value, np.ndarray) and value.dtype == np.bool_:
            used[name] = value.view(np.uint8)
        elif isinstance(value, types.ModuleType) and value.__name__.startswith("gobblers"):
            used[name] = types.ModuleType(value.__name__)
            vars(used[name]).update(_on_cuda(vars(value), names))
    return used


def _rebuilt(kernel: Any) -> types.FunctionType:
    """A kernel's Python function, over globals in which all that it names is for a GPU."""
    source = _ON_CUDA.get(kernel, kernel.py_func)
    scope = source.__globals__ | _on_cuda(source.__globals__, source.__code__.co_names)
    return types.FunctionType(source.__code__, scope)


@functools.cache
def _twin(kernel: Any) -> Any:
    """A kernel as a CUDA device function, for other kernels to call."""
    # The later stages inline it all the same, and much sooner than numba's own pass does.
    return cuda.jit(_rebuilt(kernel), device=True, inline="never")


def tuned(ptx: bytes) -> bytes:
    """The look-up tables go from constant memory, which is slow when a warp's threads read
    different entries, to global memory. The linker may drop the functions that were inlined."""
    ptx = re.sub(rb"\.const\b", b".global", ptx.replace(b"ld.const.", b"ld.global.nc."))
    return ptx.replace(b".visible .func", b".func")


def for_card(capability: tuple[int, int]) -> contextlib.AbstractContextManager[object]:
    """Answer the compiler's one question to the driver."""
    card = {tuple: capability, str: "sm_{}{}".format(*capability)}
    return mock.patch.object(tools, "get_gpu_compute_capability", lambda as_type=str: card[as_type])


def build(kernel: Any, examples: tuple[Any, ...], capability: tuple[int, int]) -> Any:
    """The compiler's result, for arguments like the `examples` and a generation of card."""
    add_ptx = linker.Linker.add_ptx
    with (
        for_card(capability),
        mock.patch.object(linker.Linker, "add_ptx", lambda to, ptx: add_ptx(to, tuned(ptx))),
    ):
        entry = cuda.jit(_rebuilt(kernel))
        return compiler.compile_result(entry, tuple(map(typeof, examples)))
