"""Reading the files that people write, and writing files so that a kill loses nothing."""

import codecs
import contextlib
import io
import itertools
import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import filelock
import webencodings
from boltons.fileutils import atomic_save
from pydantic import Field

from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import validated

UNFINISHED = ".unfinished"  # the suffix of a file that is still being written
LOCK = ".lock"
MAX_LINE = 1000  # characters, and so the longest position or move
_MAX_TEXT_BYTES = 1 << 20
# tomllib's memory grows with the square of a key's parts.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")

AnyPath = str | os.PathLike[str]
_Version = Annotated[int, Field(ge=1, lt=10**6)]


def user_path(path: AnyPath) -> Path:
    return Path(os.path.expanduser(path))


def home(default: Path) -> Path:
    return user_path(os.environ.get("GOBBLERS_HOME", "").strip() or default)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file. An error names only the cause, so that the caller can say what the file is."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise GobblersError(error.strerror or "it cannot be read") from error


def read_text(path: Path) -> str:
    """A small text file: in UTF-8, or in the encoding that its byte order mark names."""
    with reading(path) as file:
        content = file.read(_MAX_TEXT_BYTES + 1)
    if len(content) > _MAX_TEXT_BYTES:
        raise GobblersError(f"it is larger than {_MAX_TEXT_BYTES >> 20} MiB")
    return io.StringIO(webencodings.decode(content, "utf-8")[0], newline=None).read()


def read_toml(path: Path) -> dict[str, Any]:
    """A small TOML file. Fractions stay text, so that 20.000 can be told from 20."""
    if _LONG_KEY.search(text := read_text(path).replace("\u00a0", " ")):
        raise GobblersError("it has a key of more than 16 dotted parts")
    try:
        return tomllib.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise GobblersError(f"it is not valid TOML: {str(error)[:100]}") from None


def waiting_lines(file: Any = None, limit: int = MAX_LINE) -> Iterator[list[str]]:
    """Batches of the lines that have arrived so far in a binary file, by default standard input.

    A line that is too long is handed over at once, cut just past the limit.
    """
    file, partial, dropping = file or getattr(sys.stdin, "buffer", io.BytesIO()), "", False
    chunks, newlines = iter(file.read1, b""), io.IncrementalNewlineDecoder(None, translate=True)
    encoding = webencodings.decode(first := next(chunks, b""), "utf-8")[1].name
    for text in codecs.iterdecode(itertools.chain([first], chunks), encoding, "replace"):
        *lines, partial = (partial + newlines.decode(text.removeprefix("\ufeff"))).split("\n")
        if dropping:
            lines, partial, dropping = lines[1:], partial if lines else "", not lines
        if len(partial) > limit:
            lines, partial, dropping = [*lines, partial[: limit + 1]], "", True
        if lines:
            yield lines
    if partial:
        yield [partial]


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report an `OSError` inside the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise GobblersError(f"cannot write {quote(path)}: {error.strerror}") from error


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or filled, before the work that would fill it."""
    with writing(folder):
        nearest = next(above for above in (folder, *folder.parents) if os.path.lexists(above))
        tempfile.TemporaryFile(dir=nearest).close()


def check_output(given: AnyPath, suffix: str | None = None) -> Path:
    """Refuse a file that cannot be written, or that exists and lacks the expected suffix."""
    with writing(path := user_path(given)):
        if path.is_dir():
            raise GobblersError(f"cannot write {quote(path)}: it is a folder")
        if suffix and path.exists() and path.suffix.lower() != suffix:
            raise GobblersError(f"{quote(path)} exists and is no {suffix} file; it is kept")
        tempfile.TemporaryFile(dir=path.parent).close()
    return path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path`, or the target of that link, only once it is complete."""
    part, target = f".{path.name[:60]}.{os.getpid()}{UNFINISHED}", Path(os.path.realpath(path))
    with writing(path):
        try:
            with atomic_save(target, part_file=part, overwrite_part=True) as file:
                yield file
        finally:
            target.with_name(part).unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def remove_unfinished(folder: Path, name: str = "*") -> None:
    """Delete what killed writers left in a folder. Call it only while holding the files' lock."""
    for leftover in folder.rglob(f".{name}.*{UNFINISHED}"):
        leftover.unlink(missing_ok=True)


@contextlib.contextmanager
def claimed(folder: Path, rival: str) -> Iterator[None]:
    """Make a folder and lock it against a `rival`. The system drops the lock if we are killed."""
    with writing(folder):
        os.makedirs(os.path.realpath(folder), exist_ok=True)
        try:
            lock = filelock.FileLock(folder / LOCK, timeout=0).acquire()
        except filelock.Timeout:
            advice = f"if none is, delete {quote(folder / LOCK)}"
            raise GobblersError(f"{rival} is using {quote(folder)}; {advice}") from None
    with lock:
        yield


def check_version(version: Any, newest: int) -> int:
    number: int = validated("its format version", version, _Version)
    if number > newest:
        newer = f"it has format version {number}, newer than the {newest} that this release reads"
        raise GobblersError(f"{newer}; upgrade Gobblers")
    return number
