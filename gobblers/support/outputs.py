"""A folder's generated files, of which we replace only those that are still as we wrote them."""

import hashlib
import itertools
import json
from pathlib import Path

from gobblers.support import files
from gobblers.support.errors import GobblersError, expecting, log, quote

VERSION = 1
_RECORD = ".gobblers-outputs.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_record(folder: Path) -> dict[str, list[str]]:
    """For each name, the digests that we have given that file. If that is lost, none is ours."""
    try:
        with expecting("it is damaged"):
            stored = json.loads(files.read_text(folder / _RECORD))
            files.check_version(stored["version"], VERSION)
            return {name: list(digests) for name, digests in stored["files"].items()}
    except GobblersError:
        return {}


def _write_record(folder: Path, record: dict[str, list[str]]) -> None:
    content = json.dumps({"version": VERSION, "files": record})
    files.write_atomically(folder / _RECORD, content.encode())


def _first_that_is_ours(path: Path, content: bytes, record: dict[str, list[str]]) -> Path:
    """The first of `NAME`, `NAME-2`, ... that can be given this content without loss."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))

    def is_ours(file: Path) -> bool:
        harmless = [_digest(content), *record.get(file.name, [])]
        return not file.exists() or (file.is_file() and _digest(file.read_bytes()) in harmless)

    return next(filter(is_ours, itertools.chain([path], numbered)))


def write_output(path: Path, content: bytes) -> Path:
    """Write a file, and return its path. If someone else's is there, ours gets a numbered name."""
    folder = path.parent
    with files.writing(folder), files.locked(folder / f"{_RECORD}.lock"):
        record = _read_record(folder)
        ours = _first_that_is_ours(path, content, record)
        for name in (ours.name, _RECORD):
            files.remove_unfinished(folder, name, below=False)
        # The record comes first and keeps the old digest, so that a kill disowns no file.
        digests = [*record.get(ours.name, []), _digest(content)]
        _write_record(folder, record | {ours.name: digests})
        files.write_atomically(ours, content)
        _write_record(folder, record | {ours.name: digests[-1:]})
    if ours != path:
        log.info(f"{quote(path)} is not as we wrote it, so it is kept; see {quote(ours.name)}.")
    return ours
