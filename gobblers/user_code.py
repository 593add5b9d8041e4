"""Importing the code that a user names in a flag or an argument. No stored file can name any."""

import importlib.util
import os
import sys
import sysconfig
import traceback
import types
import zlib
from pathlib import Path
from typing import Any

from gobblers.errors import GobblersError, quote
from gobblers.files import user_path
from gobblers.settings import unknown


def is_users(module: str, file: str | None) -> bool:
    """Whether the module of that name and file is the user's own: neither ours nor installed."""
    installed = ("<", sys.prefix, sys.base_prefix, sysconfig.get_path("purelib"))
    ours = module.partition(".")[0] == "gobblers"
    return file is not None and file.endswith(".py") and not (ours or file.startswith(installed))


def came_from_users_code(error: BaseException | None) -> bool:
    """Whether an error, or one of its causes, passed through the user's own code."""
    if error is None:
        return False
    modules = (frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__))
    passed = any(is_users(each.get("__name__", ""), each.get("__file__")) for each in modules)
    return passed or came_from_users_code(error.__cause__)


def users_sources() -> int:
    """A checksum of the files of all the user's modules that are loaded, or 0 if there are none."""
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in [*sys.modules.items()]}
    own = sorted({Path(str(file)) for name, file in files.items() if is_users(name, file)})
    return zlib.crc32(b"".join(file.read_bytes() for file in own if file.is_file()))


def is_code(spec: object) -> bool:
    """Whether a SPEC is of the form `py:MODULE:NAME`."""
    return isinstance(spec, str) and spec.strip().lower().startswith("py:")


def _import_file(path: Path) -> types.ModuleType:
    """Import a file once, under its own name if that is free, and with its neighbours in reach."""
    if not path.is_file():
        raise GobblersError(f"there is no file {quote(path)}")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = path.stem
    found = name.isidentifier() and name != "__main__" and importlib.util.find_spec(name)
    if found and found.origin and Path(found.origin).resolve() == path:
        return importlib.import_module(name)
    name = f"gobblers_user_{zlib.crc32(os.fsencode(path)):08x}"
    if name not in sys.modules:
        module = types.ModuleType(name)
        module.__file__, sys.modules[name] = str(path), module
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def import_users(where: str) -> types.ModuleType:
    """Import a module by its name, or by the path of its `.py` file."""
    importlib.invalidate_caches()
    if where.lower().endswith(".py"):
        return _import_file(user_path(where).resolve())
    sys.path += [] if os.getcwd() in sys.path else [os.getcwd()]
    try:
        return importlib.import_module(where.lstrip("."))
    except ModuleNotFoundError as error:
        if came_from_users_code(error):  # the module is there, and something that it imports is not
            raise
        raise GobblersError(f"there is no module {quote(where)}") from None


def import_named(spec: str) -> Any:
    """The object that `py:MODULE:NAME` or `py:FILE.py:NAME` names."""
    where, _, name = (part.strip() for part in spec.strip()[3:].rpartition(":"))
    if not (is_code(spec) and where and name):
        raise GobblersError(f"name code as py:MODULE:NAME or py:FILE.py:NAME, not {quote(spec)}")
    found: Any = import_users(where)
    for part in name.split("."):
        if not hasattr(found, part):
            names = [known for known in dir(found) if not known.startswith("_")]
            raise GobblersError(f"in {quote(where)}: {unknown('name', part, names)}")
        found = getattr(found, part)
    return found
