"""The decorators that compile the kernels, and the cache of their machine code on disk.

A *kernel* is a function that numba compiles. Most readers need only `kernel`, `inline` and
`internal`, which come first here, and the helpers for kernels, which come last.

numba's own cache checks only the file that defines a function, and numbers its entries in an index
that two processes can write at once. Here the folder is named after the compiler and the CPU, and
each entry is a file of its own, named after the kernel's `fingerprint`, with a checksum:

    gobblers-DIGEST/MODULE.NAME-FINGERPRINT-KEY

The key stands for the types of the arguments. Whatever cannot be read or written is a miss. The
folder lies in the user's cache, so a read-only install works.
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
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from gobblers.support.errors import GobblersError
from gobblers.support.files import write_atomically

_KEPT_SECONDS = 30 * 24 * 3600  # a new entry replaces those of its kernel that are older
_CHECKSUM_BYTES = 32  # at the start of an entry
_DIGEST_LENGTH = 16  # hexadecimal digits, in a name
_OPTIONS_DIGEST_LENGTH = 4  # there are only three sets of options to tell apart

Function = TypeVar("Function", bound=Callable[..., Any])


# Compiling.


def _compile(function: Function, **options: bool) -> Function:
    """A kernel that uses our cache, with some of numba's options beside those that all share."""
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
    """Compile a kernel for exactly the examples' types, which calls then no longer check.

    That makes a call faster. An argument of another type is misread, and not refused.
    """
    dispatcher: Dispatcher = function
    signature = tuple(numba.typeof(example) for example in examples)
    if signature not in dispatcher.overloads:  # `compile` would wait for any thread that compiles
        dispatcher.compile(signature)
    return cast(Function, dispatcher.get_overload(signature))


# A kernel's fingerprint. The solver's table is named after one too, so a change to what goes into
# it makes every user solve the game again.


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:_DIGEST_LENGTH]


def _names_in(code: types.CodeType) -> list[str]:
    """The globals and attributes that some code names, and that any function inside it does."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names_in(constant)
    return names


def _named(scope: dict[str, Any], names: list[str]) -> list[tuple[str, Any]]:
    """The values of some names in a scope, and in any module of ours that they name."""
    in_scope = [(name, scope[name]) for name in names if name in scope]
    in_modules = []
    for name, value in in_scope:
        if isinstance(value, types.ModuleType) and value.__name__.startswith("gobblers"):
            other_names = [other for other in names if other != name]
            in_modules += _named(vars(value), other_names)
    return in_scope + in_modules


def _parts(value: object) -> object:
    """`value` as something whose `repr` tells all of it, and is the same in every process."""
    # numba keeps the Python function of a kernel under one name, and of an intrinsic under another.
    source = getattr(value, "py_func", None) or getattr(value, "_defn", None)
    if source:
        return fingerprint(source), str(getattr(value, "targetoptions", ""))
    if isinstance(value, types.FunctionType):
        return fingerprint(value) if value.__module__.startswith("gobblers") else value.__name__
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, value.co_varnames, _parts(value.co_consts)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, tuple | list):
        return [_parts(item) for item in value]
    if isinstance(value, types.ModuleType):
        return value.__name__
    return str(value), type(value), getattr(value, "_fields", None)  # those of a named tuple type


@functools.cache
def fingerprint(function: Callable[..., object]) -> str:
    """A digest of a function's code and of all that it names, without comments or line numbers.

    A function may call itself, but not by way of another.
    """
    code = function.__code__
    without_itself = function.__globals__ | {function.__name__: None}
    named = _named(without_itself, _names_in(code))
    return _digest(_parts((code, function.__defaults__, named)))


def kernels_behind(kernel: Dispatcher) -> set[Dispatcher]:
    """A kernel, and all those that it calls, directly or through others."""
    found = set()
    waiting = [kernel]
    while waiting:
        caller = waiting.pop()
        found.add(caller)
        source = caller.py_func
        for _, value in _named(source.__globals__, _names_in(source.__code__)):
            if isinstance(value, Dispatcher) and value not in found:
                waiting.append(value)
    return found


# The entries on disk.


@functools.cache
def _folder() -> Path:
    """The folder for the entries of this CPU, and these versions of Python and of the compiler."""
    cpu = registry.cpu_target.target_context.codegen().magic_tuple()  # platform, name, features
    key = (cpu, sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("gobblers") / "kernels"
    return Path(root, f"gobblers-{_digest(key)}")


def _stem(kernel: Dispatcher) -> str:
    """How the name of every entry for a kernel begins, as its code is now."""
    source = kernel.py_func
    options = _digest(kernel.targetoptions)[:_OPTIONS_DIGEST_LENGTH]
    return f"{source.__module__}.{source.__name__}-{fingerprint(source)}{options}"


def _path(kernel: Dispatcher, key: object) -> Path:
    return _folder() / f"{_stem(kernel)}-{_digest(key)}"


def _checksum(path: Path, payload: bytes) -> bytes:
    """The checksum covers the entry's name too, so that a misplaced entry is a miss."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _read(path: Path) -> bytes | None:
    """What an entry holds, or None if it is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum = content[:_CHECKSUM_BYTES]
    payload = content[_CHECKSUM_BYTES:]
    return payload if checksum == _checksum(path, payload) else None


def _write(path: Path, payload: bytes) -> None:
    """Store an entry if that is possible, and delete the old entries of the same kernel."""
    with contextlib.suppress(OSError, GobblersError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _checksum(path, payload) + payload)
        kernel_name, _, _ = path.name.partition("-")
        for other in path.parent.glob(f"{kernel_name}-*"):
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink()


def is_cached(kernel: Dispatcher) -> bool:
    """Whether an earlier process left this kernel's machine code on disk."""
    return bool(glob.glob(f"{_stem(kernel)}-*", root_dir=_folder()))


def cached(kernel: Dispatcher, key: object, build: Callable[[], bytes]) -> bytes:
    """The result of `build()` for a kernel, from the cache if it is there.

    `key` must hold all that the result depends on besides the kernel's own code.
    """
    path = _path(kernel, key)
    payload = _read(path)
    if payload is None:
        payload = build()
        _write(path, payload)
    return payload


def _layout(kind: Any) -> object:
    """Arguments' types as a key. numba's text for a named tuple omits its module and fields."""
    if not isinstance(kind, tuple | numba.types.BaseTuple):
        return str(kind)
    fields = getattr(kind, "fields", 0)  # a plain tuple has neither
    tuple_class = getattr(kind, "instance_class", 0)
    items = [_layout(item) for item in kind]
    return [fields, tuple_class], *items


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for numba's cache of one kernel. An *overload* is its code for one signature."""

    def __init__(self, kernel: Dispatcher) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> compiler.CompileResult | None:
        """The stored code for these types of arguments, or None, upon which numba compiles it."""
        rtsys.initialize(context)  # all that loading needs; a whole `refresh` takes 0.3 s
        payload = _read(_path(self._kernel, _layout(signature)))
        if payload is None:
            return None
        try:
            return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        except (ImportError, AttributeError):  # it names a callee or a type that has since moved
            return None

    def save_overload(self, signature: Any, result: compiler.CompileResult) -> None:
        """Store what numba has compiled, unless it holds an address that is only valid here."""
        if not result.library.has_dynamic_globals:
            _write(_path(self._kernel, _layout(signature)), serialize.dumps(result._reduce()))


# Helpers for kernels.


@internal
def widen(number: Any) -> int:
    """An array's entry as a signed 64-bit integer. `int` would keep its type."""
    return np.int64(number)  # type: ignore[return-value]


# A kernel that loops over `range(thread_index(), count, thread_count())` is one loop on a CPU and
# one thread an item on CUDA, whose binding replaces these three.


@internal
def thread_index() -> int:
    """The number of this thread among those of a launch. On a CPU that is 0."""
    return 0


@internal
def thread_count() -> int:
    """How many threads run a launch. On a CPU that is 1."""
    return 1


@internal
def atomic_add(counts: np.ndarray, index: int, amount: int) -> int:
    """Add to a count that a launch's threads share, and return its earlier value."""
    before: int = counts[index]
    counts[index] = before + amount
    return before
