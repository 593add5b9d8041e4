"""The file that keeps the solver's table: a header in JSON, and then a signed byte for each entry.

It is only a cache, so a file that is not exactly right counts as missing.
"""

import errno
import json
import os
import shutil
import zlib
from pathlib import Path

import numpy as np

from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import remove_unfinished, replacing

STEM = "exact-values"  # how the name of every such file begins
VERSION = 2
_HEADER_BYTES = 4096  # a page of memory, so that the table starts on one
_MEGABYTE = 10**6


def _header(table: np.ndarray) -> bytes:
    described = {"format": "gobblers.table", "version": VERSION, "crc32": zlib.crc32(table.data)}
    return json.dumps(described).encode().ljust(_HEADER_BYTES)


def read(path: Path, entries: int) -> np.ndarray | None:
    """The table, mapped into memory, or None if it is missing, cut short, damaged or outdated."""
    try:
        if path.stat().st_size != _HEADER_BYTES + entries:
            return None
        mapped = np.asarray(np.memmap(path, np.int8, "r"))
    except OSError:
        return None
    header = mapped[:_HEADER_BYTES].tobytes()
    table = mapped[_HEADER_BYTES:]
    return table if header == _header(table) else None


def make_room(path: Path, entries: int) -> None:
    """Delete the tables that are of no more use, and refuse a disk that is still too full.

    Call it only while holding the tables' lock.
    """
    folder = path.parent
    remove_unfinished(folder, f"{STEM}*")
    path.unlink(missing_ok=True)
    oldest_first = sorted(folder.glob(f"{STEM}*.bin"), key=os.path.getmtime)
    for other in oldest_first[:-1]:
        other.unlink()  # the newest stays, for whoever goes back from a variant of the rules
    free = shutil.disk_usage(folder).free
    if free < _HEADER_BYTES + entries:
        raise GobblersError(
            f"the disk is too full: the table of exact values needs {entries // _MEGABYTE + 1} MB "
            f"in {quote(folder)} and {free // _MEGABYTE} MB are free; "
            "GOBBLERS_HOME chooses another folder"
        ) from OSError(errno.ENOSPC, "")  # by which the game words it in other languages


def write(path: Path, table: np.ndarray) -> None:
    """Store a table, which appears under its name only once it is complete."""
    with replacing(path) as file:
        file.write(_header(table))
        file.write(table.data)
