"""A small versioned file of the player's, which is never overwritten unless it was understood."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from gobblers._base import GobblersError, home, read_text, write_atomically
from gobblers._play.texts import Message, cause_of

VERSION = 1
T = TypeVar("T")
_DAMAGE = (ValueError, LookupError, TypeError, OverflowError, RecursionError)


def data_folder() -> Path:
    """Where the best streaks and the unfinished runs are kept."""
    return home(platformdirs.user_data_path("gobblers"))


class StoredFile:
    """Trouble with it never stops play: it becomes a notice whose key starts with `kind`."""

    def __init__(self, name: str, kind: str) -> None:
        self.path, self._kind = data_folder() / name, kind
        self._notices: list[Message] = []
        self._is_newer = False

    def _note(self, what: str, **fields: object) -> None:
        self._notices.append(Message(f"{self._kind}_{what}", **fields))

    def take_notices(self) -> list[Message]:
        """What the player has yet to be told."""
        notices, self._notices = self._notices, []
        return notices

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Where the file is read or written."""
        try:
            yield
        except (OSError, GobblersError) as error:
            self._note("unsaved", path=self.path, cause=cause_of(error))

    def read(self, understand: Callable[[dict[str, Any]], T]) -> T | None:
        """What `understand` makes of the file. If that raises, the file is set aside."""
        if self._is_newer or not self.path.exists():
            return None
        with contextlib.suppress(*_DAMAGE):
            stored = json.loads(read_text(self.path))
            if stored["version"] == VERSION:
                return understand(stored)
            self._is_newer = type(stored["version"]) is int and stored["version"] > VERSION
        if self._is_newer:
            self._note("newer", path=self.path)
        else:
            names = (self.path.with_suffix(f".damaged-{n}.json") for n in itertools.count(1))
            self._note("damaged", path=self.path.rename(next(n for n in names if not n.exists())))
        return None

    def write(self, content: dict[str, Any]) -> None:
        """Replace the file, unless it is from a newer release."""
        if not self._is_newer:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps({"version": VERSION} | content)
            write_atomically(self.path, text.encode() + b"\n")

    def delete(self) -> None:
        """Likewise."""
        if not self._is_newer:
            with self.noting_failure():
                self.path.unlink(missing_ok=True)


def count_in(stored: dict[str, Any], key: str) -> int:
    """A stored whole number from 0 up."""
    number = stored[key]
    if type(number) is not int or number < 0:
        raise ValueError(key)
    return number
