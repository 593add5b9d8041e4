"""The user's own code: telling it from a library's, and importing what a flag names."""

import importlib.machinery
import importlib.util
import os
import re
import struct
import sys
import traceback
import types
import zlib
from pathlib import Path
from typing import Any

from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.settings import unknown

_PREFIX = "py:"  # of a SPEC that names code
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# The file of a module that is built in, such as `<frozen os>`, or is standard, or was installed.
_INSTALLED = re.compile(f"^<|^{re.escape(_STANDARD_LIBRARY)}|(site|dist)-packages")
_sources: dict[Path, bytes] = {}  # of the files that were imported by their path, as they were then
_our_folders: list[str] = []  # that were added to `sys.path` here
_PYC_HEADER = struct.Struct("<4xIII")  # its flags, and its source's time and size


class RemoteTracebackError(Exception):
    """The traceback of an error in another process, as the cause of that error in this one."""

    def __init__(self, trace: str, is_from_users_code: bool) -> None:
        super().__init__(f"in the run's own process:\n{trace}")
        self.is_from_users_code = is_from_users_code


def is_users(module: str, file: str | None) -> bool:
    """Whether a module, given by its name and its file, is Python source of the user's own."""
    if file is None or not file.endswith(".py"):
        return False
    is_ours = module.partition(".")[0] == "gobblers"
    return not is_ours and not _INSTALLED.search(file)


def is_library(module: str) -> bool:
    """Whether the module of that name is ours or installed, unlike a script or a notebook."""
    scope = getattr(sys.modules.get(module), "__dict__", None)
    if scope is None or module == "__main__":
        return False
    is_bare_folder = "__path__" in scope and not scope.get("__file__")  # it has no `__init__.py`
    return not is_bare_folder and not is_users(module, scope.get("__file__"))


def came_from_users_code(error: BaseException | None) -> bool:
    """Whether an error, or one of its causes, passed through the user's own code."""
    if error is None:
        return False
    if isinstance(error, RemoteTracebackError):
        return error.is_from_users_code
    for frame, _ in traceback.walk_tb(error.__traceback__):
        scope = frame.f_globals
        if is_users(scope.get("__name__", ""), scope.get("__file__")):
            return True
    return came_from_users_code(error.__cause__)


def source_as_imported(module: types.ModuleType) -> bytes:
    """A module's source. If its file has been edited since it was imported, as its cached bytecode
    shows, that bytecode stands in for the source that is lost."""
    file = Path(module.__file__ or "")
    if file in _sources:
        return _sources[file]
    cached = Path(getattr(module, "__cached__", None) or "")
    if is_users(module.__name__, module.__file__) and cached.is_file():
        bytecode = cached.read_bytes()
        flags, seconds, size = _PYC_HEADER.unpack_from(bytecode)
        now = file.stat()
        is_outdated = flags == 0 and (seconds, size) != (int(now.st_mtime), now.st_size)
        if is_outdated and not sys.dont_write_bytecode and os.access(cached.parent, os.W_OK):
            return bytecode
    return file.read_bytes()


def is_code(spec: object) -> bool:
    """Whether something is a SPEC that names code, which is one that begins with `py:`."""
    return isinstance(spec, str) and spec.strip().lower().startswith(_PREFIX)


def _make_importable(folder: str) -> None:
    """Let `import` find the modules in a folder: after all that it finds by itself, but before
    those of the folders that were added here earlier, so that each file gets its own neighbours."""
    if folder not in sys.path:
        _our_folders.append(folder)
    if folder not in _our_folders:
        return
    others = [entry for entry in sys.path if entry in _our_folders and entry != folder]
    sys.path[:] = [*(entry for entry in sys.path if entry not in _our_folders), folder, *others]
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        if file not in _sources and _is_namesake(name, file, folder, others):
            del sys.modules[name]


def _is_namesake(name: str, file: Path, folder: str, other_folders: list[str]) -> bool:
    """Whether a module came from one of the other folders, though `folder` has one of its name."""
    top = name.partition(".")[0]
    for other in other_folders:
        if file == Path(other, f"{top}.py") or Path(other, top) in file.parents:
            return importlib.machinery.PathFinder.find_spec(top, [folder]) is not None
    return False


def _module_name(path: Path) -> str:
    """The file's own name if `import` would find it by that, or else one made from its path."""
    name = path.stem
    if name.isidentifier() and name != "__main__":
        found = importlib.util.find_spec(name)
        if found and found.origin and Path(found.origin).resolve() == path:
            return name
    return f"gobblers_user_{zlib.crc32(os.fsencode(path)):08x}"


def _run_as_module(name: str, path: Path, source: bytes) -> None:
    """Run a file's source as a new module, which is in `sys.modules` afterwards unless it fails."""
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        # The loader would use a cached .pyc, which may miss a quick edit.
        exec(compile(source, path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise


def _import_file(path: Path) -> types.ModuleType:
    """Import a file under its own name if that is free, and again only once it has been edited."""
    if not path.is_file():
        raise GobblersError(f"there is no file {quote(path)}")
    _make_importable(str(path.parent))  # so that it can import its neighbours
    source = path.read_bytes()
    name = _module_name(path)
    is_edited = path in _sources and _sources[path] != source
    if is_edited or name not in sys.modules:
        _run_as_module(name, path, source)
    _sources[path] = source
    return sys.modules[name]


def import_users(where: str) -> types.ModuleType:
    """Import a module by its name, or by the path of its `.py` file."""
    importlib.invalidate_caches()
    if where.lower().endswith(".py"):
        return _import_file(user_path(where).resolve())
    _make_importable(os.getcwd())
    try:
        return importlib.import_module(where.lstrip("."))
    except ModuleNotFoundError as error:
        if came_from_users_code(error):  # the module is there, and something that it imports is not
            raise
        raise GobblersError(f"there is no module {quote(where)}") from None


def import_named(spec: str) -> Any:
    """The object that `py:MODULE:NAME` or `py:FILE.py:NAME` names. `NAME` may have dots in it."""
    where, _, name = spec.strip()[len(_PREFIX) :].rpartition(":")  # a path may hold a colon too
    where = where.strip()
    name = name.strip()
    if not (is_code(spec) and where and name):
        raise GobblersError(f"name code as py:MODULE:NAME or py:FILE.py:NAME, not {quote(spec)}")
    found: Any = import_users(where)
    for part in name.split("."):
        if not hasattr(found, part):
            names = [known for known in dir(found) if not known.startswith("_")]
            raise GobblersError(f"in {quote(where)}: {unknown('name', part, names)}")
        found = getattr(found, part)
    return found
