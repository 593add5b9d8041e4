"""The user's own code: importing what a flag or an argument names, and noticing an edit."""

import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
import types
import zlib
from pathlib import Path
from typing import Any

from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.settings import unknown

_INSTALLED = re.compile(f"^<|^{re.escape(os.path.dirname(os.__file__))}|(site|dist)-packages")
_sources: dict[Path, bytes] = {}  # of the files that were imported by their path


def is_users(module: str, file: str | None) -> bool:
    ours = module.partition(".")[0] == "gobblers"
    return file is not None and file.endswith(".py") and not (ours or _INSTALLED.search(file))


def is_library(module: str) -> bool:
    """Whether the module of that name is ours or installed, unlike a script or a notebook."""
    found = getattr(sys.modules.get(module), "__dict__", None)
    if found is None or module == "__main__" or ("__path__" in found and not found.get("__file__")):
        return False
    return not is_users(module, found.get("__file__"))


def came_from_users_code(error: BaseException | None) -> bool:
    """Whether an error, or one of its causes, passed through the user's own code."""
    if error is None:
        return False
    modules = (frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__))
    passed = any(is_users(each.get("__name__", ""), each.get("__file__")) for each in modules)
    return passed or came_from_users_code(error.__cause__)


def is_code(spec: object) -> bool:
    return isinstance(spec, str) and spec.strip().lower().startswith("py:")


def _import_file(path: Path) -> types.ModuleType:
    """Import a file under its own name if that is free, and again only once it has been edited."""
    if not path.is_file():
        raise GobblersError(f"there is no file {quote(path)}")
    sys.path += [] if str(path.parent) in sys.path else [str(path.parent)]  # for its neighbours
    name, source = path.stem, path.read_bytes()
    found = name.isidentifier() and name != "__main__" and importlib.util.find_spec(name)
    if not (found and found.origin and Path(found.origin).resolve() == path):
        name = f"gobblers_user_{zlib.crc32(os.fsencode(path)):08x}"
    if _sources.get(path, source) != source or name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec: Any = importlib.util.spec_from_loader(name, loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(module))  # a cached .pyc may miss a quick edit
        except BaseException:
            del sys.modules[name]
            raise
    _sources[path] = source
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
