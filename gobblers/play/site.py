"""The static site: the page's own files, with `offline` in place of the server."""

import contextlib
import hashlib
import json
from pathlib import Path

from gobblers.agents.ladder import Ladder
from gobblers.errors import GobblersError, expecting, prefixed, quote
from gobblers.files import check_version, check_writable, read_text, write_atomically, writing
from gobblers.play.portable import ladder_files
from gobblers.play.stored import ladder_key
from gobblers.play.texts import LANGUAGES, catalogue

VERSION = 1
RECORD = "gobblers-export.json"  # the digests of what was written, which alone may be replaced
_HERE = Path(__file__).parent


def site_files(ladder: Ladder) -> dict[str, bytes]:
    """All that a file host needs, by name."""
    folders = _HERE / "static", _HERE / "offline"
    files = {file.name: file.read_bytes() for folder in folders for file in folder.glob("[!.]*")}
    texts = {language: catalogue(language, on_page=True) for language in LANGUAGES}
    site = json.dumps({"ladder": ladder_key(ladder), "texts": texts}, ensure_ascii=False)
    return files | ladder_files(ladder) | {"site.json": site.encode()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _exported_earlier(folder: Path) -> set[Path]:
    """The files that are still as an earlier export wrote them."""
    if not (record := folder / RECORD).exists():
        return set()
    with prefixed(f"cannot use {quote(record)}: "), expecting("it is no record of an export"):
        stored = json.loads(read_text(record))
        check_version(stored["version"], VERSION)
        listed = [file for file in folder.iterdir() if file.name in stored["files"]]
        return {f for f in listed if _holds(f, stored["files"][f.name])}


def _holds(file: Path, digest: str) -> bool:
    with contextlib.suppress(OSError):
        return _digest(file.read_bytes()) == digest
    return False


def export_site(ladder: Ladder, folder: Path) -> None:
    """Write the site, or refresh one. Any file that an export did not write stays as it is."""
    files = site_files(ladder)
    digests = {name: _digest(content) for name, content in sorted(files.items())}
    check_writable(folder)
    with writing(folder):
        earlier = _exported_earlier(folder)
        for name, digest in digests.items():
            if (
                (file := folder / name).exists()
                and file not in earlier
                and not _holds(file, digest)
            ):
                raise GobblersError(
                    f"{quote(file)} is not as an export wrote it, and is kept; "
                    "move it away, or choose another folder"
                )
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_atomically(folder / name, content)
        for file in earlier - {folder / name for name in files}:
            file.unlink()
    record = json.dumps({"version": VERSION, "files": digests}, indent=1)
    write_atomically(folder / RECORD, record.encode())
