"""A digest of what some objects do, by which a run notices an edit of the user's code.

Code in a file counts by that file's syntax tree, and by those of the user's files that it imports;
`syntax.py` reads them. A library's code counts by its name. What lives in the running script or
notebook counts by its compiled code and the globals which that reads, since the rest of a script,
such as its list of arms, changes all the time. Any other object counts by what pickle would store.
"""

import contextlib
import dis
import hashlib
import sys
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gobblers.support.syntax import program_digest
from gobblers.support.user_code import is_library, is_users

_LENGTH = 16  # hexadecimal digits
_PLAIN = {str, bytes, int, float, complex, bool, type(None)}
_CHUNK = 1 << 20  # the numbers of a tensor that are copied at a time
_CLASS_BOOKKEEPING = {"_abc_impl"}  # beside the names in double underscores


def _used_by(code: types.CodeType, names: dict[str, Any]) -> Iterator[Any]:
    """The global values that some code reads, and what it imports."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in {"LOAD_GLOBAL", "LOAD_NAME"}:
            yield names.get(step.argval)
        elif step.opname == "IMPORT_NAME":  # which follows its level and the names that it takes
            level, taken = (earlier.argval for earlier in steps[place - 2 : place])
            with contextlib.suppress(ImportError, AttributeError):
                module = __import__(step.argval, names, None, taken or ["__name__"], level)
                yield module
                yield [getattr(module, name) for name in taken or ()]
        elif isinstance(step.argval, types.CodeType):
            yield from _used_by(step.argval, names)


def _instructions(code: types.CodeType) -> list[Any]:
    """Compiled code with its names and constants in place, which leaves its docstring out."""
    steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [arguments, code.co_exceptiontable, *steps]


def _numbers_of(array: Any) -> bytes:
    """A digest of a numpy array's or a tensor's numbers, which are never copied all at once."""
    digest = hashlib.sha256()
    numbers = array.reshape(-1)
    for first in range(0, len(numbers), _CHUNK):
        chunk = numbers[first : first + _CHUNK]
        if not isinstance(chunk, np.ndarray):  # as bytes, since numpy lacks some of torch's types
            chunk = chunk.cpu().contiguous().view(sys.modules["torch"].uint8).numpy()
        digest.update(chunk.tobytes())
    return digest.digest()


class _Walk:
    """Takes objects apart. The files in `scripts` are read as if they were the running script."""

    def __init__(self, scripts: Collection[str]) -> None:
        self._scripts = scripts
        self._programs: dict[str, bytes] = {}

    def _file_of(self, scope: dict[str, Any]) -> bytes | None:
        """The digest of the user's file whose globals these are; None for a script or notebook."""
        name = scope.get("__name__", "")
        file = scope.get("__file__")
        if name == "__main__" or file is None or not is_users(name, file) or file in self._scripts:
            return None
        if file not in self._programs:
            try:
                self._programs[file] = program_digest(name, Path(file))
            except OSError:  # it has been deleted since, and lives on only in memory
                return None
        return self._programs[file]

    def _function(self, function: types.FunctionType) -> list[Any]:
        scope = function.__globals__
        if is_library(scope.get("__name__", "")):
            inner = vars(function).get("__wrapped__", function.__closure__)
            return [scope["__name__"], function.__name__, inner]
        given = function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function)
        code = function.__code__
        file = self._file_of(scope)
        if file is None:
            return [code, given, *_used_by(code, scope)]
        has_a_name_of_its_own = "<" not in code.co_qualname  # unlike a lambda or an inner function
        return [file, code.co_qualname if has_a_name_of_its_own else code, given]

    def _class(self, kind: type) -> list[Any]:
        if is_library(kind.__module__):
            return [kind.__module__, kind.__name__]
        scope = getattr(sys.modules.get(kind.__module__), "__dict__", {})
        if scope.get(kind.__qualname__) is kind and (file := self._file_of(scope)):
            return [file, kind.__qualname__]
        return [kind.__bases__, *_members(kind)]

    def _module(self, module: types.ModuleType) -> list[Any]:
        if is_library(module.__name__):
            return [module.__name__]
        file = self._file_of(vars(module))
        return _members(module) if file is None else [file]

    def parts(self, thing: Any) -> list[Any]:
        """What an object's behaviour rests on."""
        match thing:
            case types.CodeType():
                return _instructions(thing)
            case types.FunctionType():
                return self._function(thing)
            case type():
                return self._class(thing)
            case types.ModuleType():
                return self._module(thing)
            case types.CellType():
                return [thing.cell_contents]
            case property():
                return [thing.fget, thing.fset]
            case set() | frozenset():
                return sorted(thing, key=repr)
            case np.ndarray() if not thing.dtype.hasobject:
                return [thing.shape, str(thing.dtype), _numbers_of(thing)]
            case _ if type(thing) in {tuple, list, dict}:
                return [*thing.items()] if isinstance(thing, dict) else [*thing]
            case _ if "torch" in sys.modules and sys.modules["torch"].is_tensor(thing):
                numbers = None if thing.requires_grad else _numbers_of(thing)
                return [tuple(thing.shape), str(thing.dtype), numbers]
            case _ if "__wrapped__" in dir(thing):  # such as a static method or a cached function
                return [thing.__wrapped__]
        pickled = thing.__reduce_ex__(4)  # which takes it apart, or names it
        if isinstance(pickled, str):
            return [pickled]
        return [pickled[:3], *(list(items or ()) for items in pickled[3:5])]


def _members(owner: Any) -> list[Any]:
    """What a class or a module defines, with its names, and without what Python adds."""
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if callable(value) or not (name.startswith("__") or name in _CLASS_BOOKKEEPING)
    ]


def digest_of(*things: object, scripts: Collection[str] = ()) -> str:
    """A digest of what some objects do. Comments, docstrings, the names of files and the values of
    tensors that learn are no part of it.

    With some files as `scripts`, it is the digest that they would have given as the running script.
    """
    walk = _Walk(scripts)
    digest = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # by id: its number, and itself, so that the id stays its
    waiting = list[Any](things)
    while waiting:
        thing = waiting.pop()
        if type(thing) in _PLAIN:
            digest.update(thing if isinstance(thing, bytes) else ascii(thing).encode() + b",")
        elif id(thing) in seen:
            number, _ = seen[id(thing)]
            waiting.append(f"number {number} again")
        else:
            if not isinstance(thing, tuple | frozenset | types.CodeType):  # compilers share those
                seen[id(thing)] = len(seen), thing
            with contextlib.suppress(Exception):  # an open file or a lock has no parts
                parts = walk.parts(thing)
                waiting += [*parts, len(parts)]
    return digest.hexdigest()[:_LENGTH]
