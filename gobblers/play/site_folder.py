"""Writing a site into a folder, so that a kill or a full disk leaves a whole release there."""

import contextlib
import hashlib
import json
from pathlib import Path

from gobblers.agents.ladder import Ladder
from gobblers.play.site import Files, site_files
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import (
    check_version,
    read_text,
    remove_unfinished,
    replacing,
    write_atomically,
    writing,
)

RECORD = "gobblers-export.json"  # the digests of what was written, which alone may be replaced
VERSION = 1  # of that record

Digests = dict[str, str]  # of files, by name


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _record(files: Files, earlier: Digests | None = None) -> bytes:
    """The record of an export. While that is under way, it also has the `earlier` one's files."""
    record = {"version": VERSION, "files": {name: _digest(files[name]) for name in sorted(files)}}
    if earlier:
        record["earlier"] = earlier
    return json.dumps(record, indent=1).encode()


def _exported_earlier(folder: Path) -> Digests:
    """The files that are still as an earlier export wrote them."""
    record = folder / RECORD
    if not record.exists():
        return {}
    unchanged = {}
    with prefixed(f"cannot use {quote(record)}: "), expecting("it is no record of an export"):
        stored = json.loads(read_text(record))
        check_version(stored["version"], VERSION)
        for digests in (stored["files"], stored.get("earlier", {})):
            for file in folder.iterdir():
                if file.name in digests and _digest(file.read_bytes()) == digests[file.name]:
                    unchanged[file.name] = digests[file.name]
    return unchanged


def _to_write(folder: Path, files: Files, earlier: Digests) -> Files:
    """The files that the folder lacks or has otherwise. It is an error if one is not ours."""
    changed = {}
    for name, content in files.items():
        path = folder / name
        if path.exists() and path.read_bytes() == content:
            continue
        if path.exists() and name not in earlier:
            raise GobblersError(
                f"{quote(path)} is not as an export wrote it, and is kept; "
                "move it away, or choose another folder"
            )
        changed[name] = content
    return changed


def _write_all_or_none(folder: Path, files: Files) -> None:
    """Write all the files under other names, and only then put each in its place, in order."""
    with contextlib.ExitStack() as replacements:  # which closes the last one first
        for name, content in reversed(files.items()):
            file = replacements.enter_context(replacing(folder / name))
            file.write(content)
            file.flush()


def export_site(ladders: dict[str, Ladder], folder: Path) -> None:
    """Write the site, or refresh one. Any file that an export did not write stays as it is."""
    files = site_files(ladders)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        earlier = _exported_earlier(folder)
        changed = _to_write(folder, files, earlier)
        remove_unfinished(folder, below=False)
        # The record comes first and knows both releases, so the next export can finish this one.
        _write_all_or_none(folder, {RECORD: _record(files, earlier)} | changed)
        for name in earlier.keys() - files.keys():
            (folder / name).unlink()
        write_atomically(folder / RECORD, _record(files))
