"""Carrying a call to another process, and its result or its error back.

What a script or a notebook defines travels by value. What a file defines travels by name, so the
other process imports that file afresh.
"""

import contextlib
import dataclasses
import functools
import importlib.machinery
import importlib.util
import io
import linecache
import marshal
import os
import pickle
import sys
import threading
import traceback
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.user_code import RemoteTracebackError, came_from_users_code, is_users

_CACHED_FUNCTION = type(functools.cache(len))
_LOCK = type(threading.Lock())


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _new_lock() -> Any:
    return threading.Lock()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also takes two things that scripts often hold: a cached function, and a lock."""

    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is _CACHED_FUNCTION and thing.__module__ == "__main__":
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        if isinstance(thing, types.CodeType):  # cloudpickle drops the file that tracebacks name
            return marshal.loads, (marshal.dumps(thing),)
        if type(thing) is _LOCK:
            return _new_lock, ()
        return super().reducer_override(thing)


def packed(what: str, thing: object) -> bytes:
    """An object of the user's as bytes, which `pickle.loads` reads inside a `Parcel`'s call."""
    try:
        content = io.BytesIO()
        _Pickler(content).dump(thing)
        return content.getvalue()
    except (TypeError, pickle.PicklingError, RuntimeError) as error:
        cause = f"{what} cannot be sent to a process of its own: {quote(error)}"
        raise GobblersError(f"{cause}; define it in a file, and import it from there") from None


def _users_modules() -> dict[str, str]:
    """The files of the user's modules that are imported, by name."""
    found: dict[str, Any] = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # which wakes no lazy module
        if name != "__main__" and is_users(name, file):
            found[name] = file
    return found


def _notebook_cells() -> dict[str, Any]:
    """The source that tracebacks show for code without a file. Its entries have no time."""
    return {name: kept for name, kept in linecache.cache.copy().items() if kept[1:2] == (None,)}


class _ByPath:
    """Finds the modules that the sender had imported by their paths, as a last resort."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name in self._files:
            return importlib.util.spec_from_file_location(name, self._files[name])
        if any(known.startswith(f"{name}.") for known in self._files):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A call of one of our functions, with the surroundings that the user's code may rely on."""

    call: Callable[[], Any]
    folder: str = dataclasses.field(default_factory=os.getcwd)
    path: list[str] = dataclasses.field(default_factory=lambda: list(sys.path))
    modules: dict[str, str] = dataclasses.field(default_factory=_users_modules)
    cells: dict[str, Any] = dataclasses.field(default_factory=_notebook_cells)
    log_level: int = dataclasses.field(default_factory=lambda: log.level)

    def open(self) -> bytes:
        """Make the call in this process, which must be a fresh one. `unpacked` reads the answer."""
        with contextlib.suppress(OSError):  # another machine may lack it
            os.chdir(self.folder)
        sys.path += [entry for entry in self.path if entry not in sys.path]
        sys.meta_path.append(_ByPath(self.modules))
        linecache.cache.update(self.cells)
        log.setLevel(self.log_level)
        try:
            return pickle.dumps(_Answer(result=self.call()))
        except BaseException as error:
            return pickle.dumps(_failure(error))


@dataclasses.dataclass(frozen=True)
class _Answer:
    result: Any = None
    error: bytes | None = None
    trace: str = ""
    is_from_users_code: bool = False


def _failure(error: BaseException) -> _Answer:
    try:
        content = cloudpickle.dumps(error)
    except Exception:  # it may hold anything
        content = b""
    trace = "".join(traceback.format_exception(error))
    return _Answer(error=content, trace=trace, is_from_users_code=came_from_users_code(error))


def unpacked(answer: bytes) -> Any:
    """The result of a parcel's call. Its error is raised here, with its traceback as the cause."""
    found: _Answer = pickle.loads(answer)
    if found.error is None:
        return found.result
    cause = RemoteTracebackError(found.trace, found.is_from_users_code)
    try:
        error = pickle.loads(found.error)
    except Exception:  # such as one whose class only that process had imported
        raise cause from None
    raise error from cause
