"""Where a user's files are kept, and how they are read and replaced."""

import codecs
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from gobblers._base.errors import GobblersError, quote, quote_path

UNFINISHED = ".unfinished"
_MAX_TEXT_BYTES = 1 << 20


def home(default: Path) -> Path:
    """`GOBBLERS_HOME` if it is set, else `default`."""
    return Path(os.environ.get("GOBBLERS_HOME", "").strip() or default).expanduser()


def read_text(path: Path) -> str:
    """A small text file as any editor saves it. Errors name the cause and leave the path out."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise GobblersError(error.strerror or "it cannot be read") from error
    if len(content) > _MAX_TEXT_BYTES:
        raise GobblersError(f"it is larger than {_MAX_TEXT_BYTES >> 20} MiB")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file beside `path` and move it there whole, or leave `path` as it was."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise GobblersError(f"cannot write {quote_path(path)}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            unfinished.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    with replacing(path) as file:
        file.write(content)


def remove_unfinished(folder: Path, name: str = "*") -> None:
    """Delete what killed writers left behind. Call it only while holding the files' lock."""
    for leftover in folder.rglob(f".{name}.*{UNFINISHED}"):
        leftover.unlink(missing_ok=True)


def check_version(version: Any, newest: int) -> None:
    """Refuse a stored format that this release cannot read."""
    if type(version) is not int or version < 1:
        raise GobblersError(f"its format version must be a whole number, not {quote(version)}")
    if version > newest:
        raise GobblersError(
            f"it has format version {version}, newer than the {newest} that this release reads; "
            "upgrade Gobblers"
        )
