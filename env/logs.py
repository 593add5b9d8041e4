"""Logs, the files of recorded rounds: reading them as people leave them, and adding to them."""

import codecs
import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gobblers.env.notation import BYTE_ORDER_MARK
from gobblers.env.record import Round, line_of, round_of
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import AnyPath, check_output, reading, user_path, waiting_lines, writing

SUFFIXES = (".jsonl", ".ndjson", ".json")
_MAX_LINE = 20_000  # characters: far more than 60 moves and two names need
# What may stand around a line's rounds, after files were joined or a program wrote a JSON array.
_FILLER = BYTE_ORDER_MARK + " \t[],"
_DECODER = json.JSONDecoder()


def _rounds_on(line: str) -> Iterator[Round | GobblersError]:
    """What a line holds. That is several rounds where a file without a last line end was joined
    to another, and a round may follow one that was cut short."""
    if len(line) > _MAX_LINE:
        yield GobblersError(f"it has more than {_MAX_LINE:,} characters")
        return
    is_named = False  # as a bad line, which happens once
    while line := line.strip(_FILLER):
        next_object = line.find("{", 1)
        end = next_object if next_object > 0 else len(line)  # unless it turns out to be JSON
        try:
            with expecting("it is no JSON object"):
                entry, end = _DECODER.raw_decode(line)
                recorded = round_of(dict(entry.items()))
            yield recorded
        except GobblersError as error:
            if not is_named:
                yield error
            is_named = True
        line = line[end:]


def read_rounds(path: Path) -> Iterator[Round | GobblersError]:
    """The rounds in a file. A bad line gives its error instead, so that it hides no later one."""
    with prefixed(f"cannot read {quote(path)}: "), reading(path) as file:
        lines = itertools.chain.from_iterable(waiting_lines(file, _MAX_LINE))
        for number, line in enumerate(lines, 1):
            for found in _rounds_on(line):
                if isinstance(found, GobblersError):
                    yield GobblersError(f"{quote(path)}, line {number}: {found}")
                else:
                    yield found


def is_log(given: object) -> bool:
    """Whether something is the path of a log: by its suffix, or as it begins with a round."""
    if not isinstance(given, str | os.PathLike):
        return False
    path = user_path(given)
    return path.suffix.lower() in SUFFIXES or begins_with_a_round(path)


def begins_with_a_round(path: Path) -> bool:
    """Whether there is a file whose first line is a round."""
    return os.path.isfile(path) and isinstance(next(read_rounds(path), None), Round)


def _check_appendable(path: Path) -> None:
    """Refuse an existing file that is no record of rounds, or that our lines would spoil."""
    first = next(read_rounds(path), None)
    if isinstance(first, GobblersError):
        raise GobblersError(f"the file is no record of rounds, so it is kept: {first}")
    with writing(path), path.open("r+b") as file:
        beginning = file.read(_MAX_LINE)
    if b"\0" in beginning:  # as half of a character of UTF-16
        raise GobblersError(f"save {quote(path)} as UTF-8 to add rounds to it")
    if beginning.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
        raise GobblersError(f"{quote(path)} is a JSON array, which lines would spoil; it is kept")


def _append_lines(file: io.FileIO, lines: bytes) -> None:
    """Add whole lines to an unbuffered file. If that fails, the file is left as it was."""
    size = file.tell()
    file.seek(max(size - 1, 0))
    last_byte = file.read()
    if last_byte not in {b"", b"\n"}:  # an editor left the last line without its end
        lines = b"\n" + lines
    try:
        while lines:
            written = file.write(lines)
            lines = lines[written:]
    except OSError:
        file.truncate(size)
        raise


class Recorder:
    """Adds rounds to the end of a file, which must be new or hold rounds already."""

    def __init__(self, path: AnyPath) -> None:
        self._path = check_output(path)
        if self._path.is_file():
            _check_appendable(self._path)

    def add(self, rounds: Iterable[Round]) -> None:
        """Append some finished rounds: all of them, or none if the disk is full."""
        lines = "".join(line_of(recorded) for recorded in rounds).encode()
        with writing(self._path), self._path.open("a+b", buffering=0) as file:
            _append_lines(file, lines)

    def has(self, round_id: str) -> bool:
        """Whether a recorder has added a round with this id, even in an earlier process."""
        as_written = f'"id": {json.dumps(round_id)}'.encode()
        with writing(self._path):
            return self._path.is_file() and as_written in self._path.read_bytes()
