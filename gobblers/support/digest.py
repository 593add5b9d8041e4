"""A digest of what the user's code does, by which a run notices an edit."""

import contextlib
import dis
import hashlib
import sys
import types
from collections.abc import Iterator
from typing import Any

from gobblers.support.user_code import is_library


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
                yield [getattr(module, name) for name in taken] if taken else module
        elif isinstance(step.argval, types.CodeType):
            yield from _used_by(step.argval, names)


def _parts(thing: Any) -> list[Any]:
    """What an object's behaviour rests on. A library's code counts by its name alone."""
    match thing:
        case types.CodeType():
            return [thing.co_code, thing.co_names, thing.co_consts]
        case types.FunctionType() if not is_library(thing.__globals__.get("__name__", "")):
            given = thing.__defaults__, thing.__kwdefaults__, thing.__closure__, vars(thing)
            return [thing.__code__, given, *_used_by(thing.__code__, thing.__globals__)]
        case type() | types.ModuleType():
            if is_library(home := thing.__module__ if isinstance(thing, type) else thing.__name__):
                return [home, thing.__name__]
            own = [(k, v) for k, v in vars(thing).items() if callable(v) or k[:2] != "__"]
            return [getattr(thing, "__bases__", ()), *own]
        case types.FunctionType():
            inner = vars(thing).get("__wrapped__", thing.__closure__)
            return [thing.__globals__["__name__"], thing.__name__, inner]
        case types.CellType():
            return [thing.cell_contents]
        case property():
            return [thing.fget]
        case set() | frozenset():
            return sorted(thing, key=repr)
        case _ if type(thing) in {tuple, list, dict}:
            return [*thing.items()] if isinstance(thing, dict) else [*thing]
        case _ if "torch" in sys.modules and sys.modules["torch"].is_tensor(thing):
            return [thing.shape, None if thing.requires_grad else thing.cpu().double().numpy()]
        case _ if "__wrapped__" in dir(thing):  # such as a static method or a cached function
            return [thing.__wrapped__]
    if isinstance(pickled := thing.__reduce_ex__(4), str):  # which takes it apart, or names it
        return [pickled]
    return [pickled[:3], *(list(items or ()) for items in pickled[3:5])]


def digest_of(*things: object) -> str:
    """A digest of what some objects do: their compiled code, and every value that it can reach.

    Comments, file names and the values of tensors that learn are no part of it.
    """
    digest, waiting, seen = hashlib.sha256(), list[Any](things), dict[int, tuple[int, Any]]()
    while waiting:
        if type(thing := waiting.pop()) in {str, bytes, int, float, complex, bool, type(None)}:
            digest.update(thing if isinstance(thing, bytes) else ascii(thing).encode() + b",")
        elif id(thing) in seen:
            waiting.append(f"number {seen[id(thing)][0]} again")
        else:
            if not isinstance(thing, tuple | frozenset | types.CodeType):  # compilers share those
                seen[id(thing)] = len(seen), thing
            with contextlib.suppress(Exception):  # an open file or a lock has no parts
                waiting += [*(parts := _parts(thing)), len(parts)]
    return digest.hexdigest()[:16]
