"""The decorator that compiles every kernel, with a disk cache that cannot go stale.

numba checks only the file that defines a cached function, so an edited rule would not reach the
kernels of other files that inlined it. Here the cache folder is named after the source of the
kernel's module and of every module of ours that it imports. It lies in the user's cache folder,
so a read-only install works; where nothing is writable, kernels compile on each start.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).resolve().parent.parent
_OUR_IMPORT = re.compile(rb"^from gobblers\.([\w.]+) import", re.MULTILINE)


@functools.cache
def _fingerprint(source: Path) -> str:
    text = source.read_bytes()
    digest = hashlib.sha256(text + f"{source} {numba.__version__} {sys.version}".encode())
    for module in _OUR_IMPORT.findall(text):
        imported = _SOURCE_ROOT.joinpath(*module.decode().split(".")).with_suffix(".py")
        if imported.is_file():
            digest.update(_fingerprint(imported).encode())
    return digest.hexdigest()[:16]


@functools.cache
def _cache_folder(source: Path) -> str | None:
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("gobblers") / "kernels"
    folder = Path(root, f"{source.stem.strip('_')}-{_fingerprint(source)}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def _compile(function: Function, **options: bool) -> Function:
    folder = _cache_folder(Path(function.__code__.co_filename))
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, folder or ""
    try:
        # Without the runtime (`_nrt`) no reference is counted, which costs more than most of
        # these kernels do. The price: a kernel cannot allocate, so callers pass arrays to fill.
        jit: Any = numba.njit
        compiler = jit(cache=bool(folder), nogil=True, error_model="numpy", _nrt=False, **options)
        return cast(Function, compiler(function))
    finally:
        config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and must not allocate."""
    return _compile(function)


def inline(function: Function) -> Function:
    """A `kernel` that is always inlined into the kernels that call it."""
    return _compile(function, forceinline=True)


def is_cached(compiled: Callable[..., Any]) -> bool:
    """Whether an earlier process left this kernel's machine code on disk."""
    source = getattr(compiled, "py_func", compiled).__code__.co_filename
    folder = _cache_folder(Path(source))
    return folder is not None and any(Path(folder).glob(f"*/*.{compiled.__name__}-*.nbc"))
