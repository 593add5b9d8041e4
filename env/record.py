"""Recorded rounds, as JSON Lines with one round on each line."""

import io
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gobblers.env import notation
from gobblers.env.batch import play_moves
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import (
    AnyPath,
    check_output,
    check_version,
    reading,
    waiting_lines,
    writing,
)
from gobblers.support.settings import tidy_keys, validated

VERSION = 1
_MAX_LINE = 20_000  # characters: far more than 60 moves and two names need


class Round(NamedTuple):
    """One round: the state that it started from, the actions played, and the players' names."""

    start: int
    actions: list[int]
    dark: str
    light: str

    def states(self) -> list[int]:
        """The state before each move, and the one after the last. An illegal move is an error."""
        states = [self.start]
        for action in self.actions:
            states.append(int(play_moves(states[-1], action)[0]))
        return states

    def winner(self) -> str:
        """Who won by the moves: `"dark"`, `"light"`, `"draw"`, or `""` if it is unfinished."""
        return notation.winner(self.states()[-1])


def _parse_round(line: str) -> Round:
    """The round on a line. Its moves must be legal, and give its winner if it names one."""
    if len(line) > _MAX_LINE:
        raise GobblersError(f"it has more than {_MAX_LINE:,} characters")
    with expecting("it is no JSON object"):
        stored = tidy_keys(json.loads(line))
    check_version(stored.get("version"), VERSION)
    moves = stored.get("moves")
    moves = moves.split() if isinstance(moves, str) else validated("moves", moves, list)
    recorded = Round(
        start=notation.state_of(stored.get("start", "")),
        actions=[notation.parse_move(move) for move in moves],
        dark=str(stored.get("dark", "dark")),
        light=str(stored.get("light", "light")),
    )
    result = recorded.winner()
    claimed = str(stored.get("winner") or result).strip().lower()
    if claimed != result:
        raise GobblersError(
            f"its winner is {quote(claimed)}, but its moves give {result or 'none'}"
        )
    return recorded


def _format_round(recorded: Round) -> str:
    """A round as a line of the file, with its line end."""
    stored = {
        "version": VERSION,
        "start": notation.format_position(recorded.start),
        "moves": [notation.format_move(action) for action in recorded.actions],
        "dark": recorded.dark,
        "light": recorded.light,
        "winner": recorded.winner(),
    }
    return json.dumps(stored) + "\n"


def read_rounds(path: Path) -> Iterator[Round | GobblersError]:
    """The rounds in a file. A bad line gives its error instead, so that it hides no later one."""
    with prefixed(f"cannot read {quote(path)}: "), reading(path) as file:
        lines = itertools.chain.from_iterable(waiting_lines(file, _MAX_LINE))
        for number, line in enumerate(lines, 1):
            text = line.strip(notation.BYTE_ORDER_MARK + " \t")
            if not text:
                continue
            try:
                yield _parse_round(text)
            except GobblersError as error:
                yield GobblersError(f"{quote(path)}, line {number}: {error}")


def _check_appendable(path: Path) -> None:
    """Refuse an existing file that is no record of rounds, or that our lines would spoil."""
    first = next(read_rounds(path), None)
    if isinstance(first, GobblersError):
        raise GobblersError(f"the file is no record of rounds, so it is kept: {first}")
    with writing(path), path.open("r+b") as file:
        is_utf16 = b"\0" in file.read(4)  # its byte-order mark, and then a character of two bytes
        if is_utf16:
            raise GobblersError(f"save {quote(path)} as UTF-8 to add rounds to it")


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
        lines = "".join(_format_round(recorded) for recorded in rounds).encode()
        with writing(self._path), self._path.open("a+b", buffering=0) as file:
            _append_lines(file, lines)
