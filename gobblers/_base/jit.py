"""The decorators that compile every kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from gobblers._base.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: bool) -> Function:
    # Without the runtime (`_nrt`) no reference is counted, which costs more than most of these
    # kernels do. The price: a kernel cannot allocate, so callers pass arrays to fill.
    jit: Any = numba.njit
    compiled = jit(nogil=True, error_model="numpy", _nrt=False, **options)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and must not allocate."""
    return _compile(function)


def inline(function: Function) -> Function:
    """A `kernel` that is always inlined into the kernels that call it."""
    return _compile(function, forceinline=True)
