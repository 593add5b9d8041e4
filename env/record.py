"""Recorded rounds, as JSON Lines with one round on each line."""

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
_MAX_LINE = 20_000


class Round(NamedTuple):
    start: int
    actions: list[int]
    dark: str
    light: str

    def states(self) -> list[int]:
        """The position before each move, and the last one."""
        states = [self.start]
        for action in self.actions:
            states.append(int(play_moves(states[-1], action)[0]))
        return states


def _parse(line: str) -> Round:
    if len(line) > _MAX_LINE:
        raise GobblersError(f"it has more than {_MAX_LINE:,} characters")
    with expecting("it is no JSON object"):
        stored = tidy_keys(json.loads(line))
    check_version(stored.get("version"), VERSION)
    moves = stored.get("moves")
    moves = moves.split() if isinstance(moves, str) else validated("moves", moves, list)
    start, actions = notation.state_of(stored.get("start", "")), [*map(notation.parse_move, moves)]
    found = Round(start, actions, *(str(stored.get(side, side)) for side in notation.COLOURS))
    result = notation.winner(found.states()[-1])
    if (told := str(stored.get("winner") or result).strip().lower()) != result:
        raise GobblersError(f"its winner is {quote(told)}, but its moves give {result or 'none'}")
    return found


def read_rounds(path: Path) -> Iterator[Round | GobblersError]:
    """The rounds in a file. A bad line gives its error instead, so that it hides no later one."""
    with prefixed(f"cannot read {quote(path)}: "), reading(path) as file:
        lines = itertools.chain.from_iterable(waiting_lines(file, _MAX_LINE))
        for number, line in enumerate(lines, 1):
            try:
                yield from [_parse(text)] if (text := line.strip("\ufeff \t")) else []
            except GobblersError as error:
                yield GobblersError(f"{quote(path)}, line {number}: {error}")


class Recorder:
    """Adds rounds to the end of a file, which must be new or hold rounds already."""

    def __init__(self, path: AnyPath) -> None:
        self._path = check_output(path)
        if self._path.is_file():
            if isinstance(first := next(read_rounds(self._path), None), GobblersError):
                raise GobblersError(f"the file is no record of rounds, so it is kept: {first}")
            with writing(self._path), self._path.open("r+b") as file:
                if b"\0" in file.read(4):
                    raise GobblersError(f"save {quote(self._path)} as UTF-8 to add rounds to it")

    def add(self, rounds: Iterable[Round]) -> None:
        """Append some finished rounds: all of them, or none if the disk is full."""
        lines = (
            {
                "version": VERSION,
                "start": notation.format_position(each.start),
                "moves": list(map(notation.format_move, each.actions)),
                "dark": each.dark,
                "light": each.light,
                "winner": notation.winner(each.states()[-1]),
            }
            for each in rounds
        )
        content = "".join(json.dumps(line) + "\n" for line in lines).encode()
        with writing(self._path), self._path.open("a+b", buffering=0) as file:
            file.seek(max((size := file.tell()) - 1, 0))
            content = content if file.read() in {b"", b"\n"} else b"\n" + content
            try:
                while content:
                    content = content[file.write(content) :]
            except OSError:
                file.truncate(size)
                raise
