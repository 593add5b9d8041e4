"""The decorators that compile the kernels, and the cache of their machine code on disk.

numba's own cache checks only the file that defines a function, and numbers its entries in an index
that two processes can write at once. Here the folder is named after the compiler and the CPU, and
each entry is a file of its own, named after the kernel's `fingerprint`, with a checksum. Whatever
cannot be read or written is a miss. It lies in the user's cache, so a read-only install works.
"""

import contextlib
import functools
import glob
import hashlib
import os
import pickle
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, registry, serialize
from numba.core.runtime import rtsys

from gobblers.support.errors import GobblersError
from gobblers.support.files import write_atomically

_KEPT_SECONDS = 30 * 24 * 3600  # a new entry replaces those of its kernel that are older
Function = TypeVar("Function", bound=Callable[..., Any])


def _names_in(code: types.CodeType) -> list[str]:
    inner = (part for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for part in inner for name in _names_in(part))]


def _named(scope: dict[str, Any], names: list[str]) -> list[tuple[str, Any]]:
    """The values of some names in a scope, and in any module of ours that they name."""
    found = [(name, scope[name]) for name in names if name in scope]
    for name, value in list(found):
        if isinstance(value, types.ModuleType) and value.__name__.startswith("gobblers"):
            found += _named(vars(value), [other for other in names if other != name])
    return found


def _parts(value: Any) -> Any:
    """`value` as something whose `repr` tells all of it, and is the same in every process."""
    if source := getattr(value, "py_func", None) or getattr(value, "_defn", None):  # by numba
        return fingerprint(source), str(getattr(value, "targetoptions", ""))
    if isinstance(value, types.FunctionType):
        return fingerprint(value) if value.__module__.startswith("gobblers") else value.__name__
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_varnames, _parts(value.co_consts)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, tuple | list):
        return list(map(_parts, value))
    if isinstance(value, types.ModuleType):
        return value.__name__
    return str(value), type(value), getattr(value, "_fields", None)


@functools.cache
def fingerprint(function: Any) -> str:
    """A digest of a function's code and of all that it names, without comments or line numbers.

    A function may call itself, but not by way of another.
    """
    code = function.__code__
    named = _named(function.__globals__ | {function.__name__: None}, _names_in(code))
    parts = (code, function.__defaults__, named)
    return hashlib.sha256(repr(_parts(parts)).encode()).hexdigest()[:16]


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


@functools.cache
def _folder() -> Path:
    cpu = registry.cpu_target.target_context.codegen().magic_tuple()  # platform, name, features
    key = (cpu, sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("gobblers") / "kernels"
    return Path(root, f"gobblers-{_digest(key)}")


def _stem(kernel: Any) -> str:
    source, options = kernel.py_func, _digest(kernel.targetoptions)[:4]
    return f"{source.__module__}.{source.__name__}-{fingerprint(source)}{options}"


def _checksum(path: Path, payload: bytes) -> bytes:
    """The checksum covers the entry's name too, so that a misplaced entry is a miss."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _path(kernel: Any, key: object) -> Path:
    return _folder() / f"{_stem(kernel)}-{_digest(key)}"


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    return content[32:] if content[:32] == _checksum(path, content[32:]) else None


def _write(path: Path, payload: bytes) -> None:
    with contextlib.suppress(OSError, GobblersError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _checksum(path, payload) + payload)
        for other in path.parent.glob(path.name.partition("-")[0] + "-*"):
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink()


def cached(kernel: Any, key: object, build: Callable[[], bytes]) -> bytes:
    """The result of `build()` for a kernel, from the cache if it is there.

    `key` must hold all that the result depends on besides the kernel's own code.
    """
    if (payload := _read(_path(kernel, key))) is None:
        _write(_path(kernel, key), payload := build())
    return payload


def _layout(kind: Any) -> Any:
    """Arguments' types as a key. numba's text for a named tuple omits its module and fields."""
    if isinstance(kind, tuple | numba.types.BaseTuple):
        return [getattr(kind, key, 0) for key in ("fields", "instance_class")], *map(_layout, kind)
    return str(kind)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that loading needs; a whole `refresh` takes 0.3 s
        payload = _read(_path(self._kernel, _layout(signature)))
        if payload is None:
            return None
        try:
            return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        except (ImportError, AttributeError):  # it names a callee or a type that has since moved
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            _write(_path(self._kernel, _layout(signature)), serialize.dumps(result._reduce()))


def is_cached(kernel: Any) -> bool:
    """Whether an earlier process left this kernel's machine code on disk."""
    return bool(glob.glob(f"{_stem(kernel)}-*", root_dir=_folder()))


def _compile(function: Function, **options: bool) -> Function:
    # Without the runtime (`_nrt`) no reference is counted, which costs more than most of these
    # kernels do. The price: a kernel cannot allocate, so callers pass arrays to fill.
    options |= {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
    compiled = numba.njit(error_model="numpy", **options)(function)
    compiled._cache = KernelCache(compiled)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and must not allocate."""
    return _compile(function)


def inline(function: Function) -> Function:
    """A `kernel` that is always inlined into the kernels that call it."""
    return _compile(function, forceinline=True)


def internal(function: Function) -> Function:
    """An `inline` kernel that only other kernels may call, which therefore compiles sooner."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def specialised(function: Function, *examples: Any) -> Function:
    """Compile a kernel for exactly the examples' types, which calls then no longer check."""
    dispatcher: Any = function
    types = tuple(map(numba.typeof, examples))
    if types not in dispatcher.overloads:  # `compile` would wait for any thread that is compiling
        dispatcher.compile(types)
    return cast(Function, dispatcher.get_overload(types))


@internal
def widen(number: Any) -> int:
    """An array's entry as a signed 64-bit integer. `int` would keep its type."""
    return np.int64(number)  # type: ignore[return-value]


# A kernel that loops over `range(thread_index(), count, thread_count())` is one loop on a CPU and
# one thread an item on CUDA, whose binding replaces these three.


@internal
def thread_index() -> int:
    return 0


@internal
def thread_count() -> int:
    return 1


@internal
def atomic_add(counts: np.ndarray, index: int, amount: int) -> int:
    """Add to a count that a launch's threads share, and return its earlier value."""
    before: int = counts[index]
    counts[index] = before + amount
    return before
