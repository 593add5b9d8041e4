"""Reading the files that people write, and writing files so that a kill loses nothing."""

import codecs
import contextlib
import io
import itertools
import os
import re
import signal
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

from gobblers.support import signals
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import validated

UNFINISHED = ".unfinished"  # the suffix of a file that is still being written
LOCK = ".lock"  # the file by which a folder is `claimed`
_SECONDS_FOR_A_TURN = 30.0
MAX_LINE = 1000  # characters, and so the longest position or move
_MAX_TEXT_BYTES = 1 << 20  # far more than any settings or ladder need
_LONGEST_CAUSE = 100  # characters of the TOML parser's error in a message
_LONGEST_NAME_PART = 60  # characters of a file's name in its unfinished one, which must stay legal
_BYTE_ORDER_MARK = "\ufeff"
_NO_BREAK_SPACE = "\u00a0"  # which comes with text that is copied from a web page

# tomllib's memory grows with the square of the number of a key's dotted parts.
_MAX_KEY_PARTS = 16
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""  # bare, or in either kind of quotes
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{_MAX_KEY_PARTS}}}")

AnyPath = str | os.PathLike[str]
_Version = Annotated[int, Field(ge=1, lt=10**6)]


def user_path(path: AnyPath) -> Path:
    """A path as a user gave it, with a leading `~` expanded to their home folder."""
    return Path(os.path.expanduser(path))


def home(default: Path) -> Path:
    """The folder for what we keep between sessions: `GOBBLERS_HOME` if set, or else `default`."""
    chosen = os.environ.get("GOBBLERS_HOME", "").strip()
    return user_path(chosen or default)


# Reading.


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
    text, _ = webencodings.decode(content, "utf-8")
    return io.StringIO(text, newline=None).read()  # which turns every kind of line end into \n


def read_toml(path: Path) -> dict[str, Any]:
    """A small TOML file. Fractions stay text, so that 20.000 can be told from 20."""
    text = read_text(path).replace(_NO_BREAK_SPACE, " ")
    if _LONG_KEY.search(text):
        raise GobblersError(f"it has a key of more than {_MAX_KEY_PARTS} dotted parts")
    try:
        return tomllib.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise GobblersError(f"it is not valid TOML: {str(error)[:_LONGEST_CAUSE]}") from None


def _arriving_text(file: io.BufferedIOBase) -> Iterator[str]:
    """A binary file's text, piece by piece as it arrives, and decoded as `read_text` does."""
    chunks = iter(file.read1, b"")
    first = next(chunks, b"")
    _, encoding = webencodings.decode(first, "utf-8")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for text in codecs.iterdecode(itertools.chain([first], chunks), encoding.name, "replace"):
        yield newlines.decode(text.removeprefix(_BYTE_ORDER_MARK))


def waiting_lines(
    file: io.BufferedIOBase | None = None, limit: int = MAX_LINE
) -> Iterator[list[str]]:
    """Batches of the lines that have arrived so far in a binary file, by default standard input.

    A line that is too long is handed over at once, cut just past the limit.
    """
    if file is None:
        file = getattr(sys.stdin, "buffer", io.BytesIO())  # a process may have no standard input
    partial = ""  # the start of a line whose end has not arrived
    dropping = False  # the rest of a line that was too long
    for text in _arriving_text(file):
        *lines, partial = (partial + text).split("\n")
        if dropping and not lines:
            partial = ""
        elif dropping:
            del lines[0]
            dropping = False
        if len(partial) > limit:
            lines.append(partial[: limit + 1])
            partial = ""
            dropping = True
        if lines:
            yield lines
    if partial:
        yield [partial]


def check_version(version: object, newest: int) -> int:
    """A stored file's format version as a number. One above `newest` is refused by name."""
    number: int = validated("its format version", version, _Version)
    if number > newest:
        newer = f"it has format version {number}, newer than the {newest} that this release reads"
        raise GobblersError(f"{newer}; upgrade Gobblers")
    return number


# Writing.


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
        with contextlib.suppress(FileNotFoundError):
            folder.lstat()  # which fails for a name that the system does not allow
        nearest = next(above for above in (folder, *folder.parents) if os.path.lexists(above))
        tempfile.TemporaryFile(dir=nearest).close()


def check_output(given: AnyPath, suffix: str | None = None) -> Path:
    """Refuse a file that cannot be written, or that exists and lacks the expected suffix."""
    path = user_path(given)
    with writing(path):
        if path.is_dir():
            raise GobblersError(f"cannot write {quote(path)}: it is a folder")
        if suffix and path.exists() and path.suffix.lower() != suffix:
            raise GobblersError(f"{quote(path)} exists and is no {suffix} file; it is kept")
        tempfile.TemporaryFile(dir=path.parent).close()
    return path


_being_written: set[Path] = set()


def _clean_up_and_die(number: int, _frame: object) -> None:
    """Let a signal kill the process as it would have, but without leaving a file unfinished."""
    for unfinished in _being_written.copy():
        with contextlib.suppress(OSError):
            unfinished.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path`, or the target of that link, only once it is complete."""
    target = Path(os.path.realpath(path))
    unfinished = target.parent / f".{path.name[:_LONGEST_NAME_PART]}.{os.getpid()}{UNFINISHED}"
    with writing(path), signals.handling(signals.fatal(signals.STOPS), _clean_up_and_die):
        try:
            _being_written.add(unfinished)
            with atomic_save(target, part_file=unfinished.name, overwrite_part=True) as file:
                yield file
        finally:
            unfinished.unlink(missing_ok=True)
            _being_written.discard(unfinished)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a whole file, so that a reader or a kill finds either its old content or the new."""
    with replacing(path) as file:
        file.write(content)


def remove_unfinished(folder: Path, name: str = "*", *, below: bool = True) -> None:
    """Delete what killed writers left in a folder, and in those `below` it. Call it only while
    holding the files' lock."""
    search = folder.rglob if below else folder.glob
    for leftover in search(f".{name}.*{UNFINISHED}"):
        leftover.unlink(missing_ok=True)


def _acquire(
    lock_file: Path, seconds: float, refusal: str
) -> contextlib.AbstractContextManager[object]:
    """Get a lock within so many seconds, or raise the refusal. A `with` block then releases it."""
    try:
        return filelock.FileLock(lock_file, timeout=seconds).acquire()
    except filelock.Timeout:
        raise GobblersError(refusal) from None


@contextlib.contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Take turns with other processes at a brief job, and refuse if the turn never comes.

    On a file system without `flock`, a lock file that was copied there looks held for good.
    """
    refusal = f"another process holds {quote(lock_file)}; if none does, delete it"
    with _acquire(lock_file, _SECONDS_FOR_A_TURN, refusal):
        yield


@contextlib.contextmanager
def claimed(folder: Path, rival: str) -> Iterator[None]:
    """Make a folder and lock it for a block. The system drops the lock if we are killed.

    If it is locked already, the error says that `rival`, such as "another run", is using it.
    """
    with writing(folder):
        os.makedirs(os.path.realpath(folder), exist_ok=True)
        refusal = f"{rival} is using {quote(folder)}; if none is, delete {quote(folder / LOCK)}"
        lock = _acquire(folder / LOCK, 0, refusal)
    with lock:
        yield
