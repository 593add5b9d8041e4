"""The player's files: the best streak on each ladder, and the terminal's unfinished run."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import filelock
import platformdirs
from pydantic import NonNegativeInt

from gobblers.agents.ladder import Ladder
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError, expecting
from gobblers.support.files import home, read_text, write_atomically
from gobblers.support.settings import validated

VERSION = 1
_LOCK_SECONDS = 5  # that a game waits for another to save its best streak

Json = dict[str, Any]
T = TypeVar("T")


class StoredFile:
    """A JSON file in the player's folder, which is never overwritten unless it was understood.

    Trouble with it never stops play. It adds a message to `notices` instead, whose key starts with
    `kind`, such as `best_damaged`.
    """

    def __init__(self, name: str, kind: str, notices: list[Message]) -> None:
        self.path = home(platformdirs.user_data_path("gobblers")) / name
        self._kind = kind
        self._notices = notices
        self._is_newer = False  # whether a later release wrote it

    def _note(self, what: str, **fields: object) -> None:
        self._notices.append(Message(f"{self._kind}_{what}", **fields))

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Turn a failure to read or write the file inside the block into a notice."""
        try:
            yield
        except (OSError, GobblersError) as error:
            self._note("unsaved", path=self.path, cause=cause_of(error))

    def read(self, understand: Callable[[Json], T]) -> T | None:
        """What `understand` makes of the file, or None if it is missing, newer or damaged.

        It counts as damaged if `understand` raises, and is then set aside under another name.
        """
        if self._is_newer or not self.path.exists():
            return None
        with contextlib.suppress(GobblersError), expecting("it is damaged"):
            stored = json.loads(read_text(self.path))
            if stored["version"] == VERSION:
                return understand(stored)
            self._is_newer = count_in(stored, "version") > VERSION
        if self._is_newer:
            self._note("newer", path=self.path)
        else:
            self._note("damaged", path=self._set_aside())
        return None

    def _set_aside(self) -> Path:
        """Rename the file to the first free name like `NAME.damaged-1.json`, and return that."""
        number = 1
        while self.path.with_suffix(f".damaged-{number}.json").exists():
            number += 1
        return self.path.rename(self.path.with_suffix(f".damaged-{number}.json"))

    def write(self, content: Json) -> bool:
        """Replace the file, unless it is from a newer release. Return whether it was written."""
        if self._is_newer:
            return False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"version": VERSION} | content) + "\n"
        write_atomically(self.path, text.encode())
        return True


def count_in(stored: Json, key: str) -> int:
    """The whole number from 0 up that is stored under a key. Anything else raises."""
    return int(validated(key, stored[key], NonNegativeInt))


class BestStreak:
    """The record on the ladder with this `ladder_key`, shared by every game of this user."""

    def __init__(self, key: str = "default", notices: list[Message] | None = None) -> None:
        name = "best-streak.json" if key == "default" else f"best-streak-{key}.json"
        self._file = StoredFile(name, "best", [] if notices is None else notices)
        self.value = 0
        self.is_saved = True  # or else `value` is higher than the file's, since a write failed
        self.refresh()

    def refresh(self) -> int:
        """Take in a higher record that another game may have saved, and return the record.

        If the record could not be saved earlier, that is tried again. The player knows of that
        trouble already, so they are not told again.
        """
        with self._file.noting_failure():
            self._read()
        if not self.is_saved:
            with contextlib.suppress(OSError, GobblersError), self._locked():
                self._read()
                self._write()
        return self.value

    def record(self, streak: int) -> bool:
        """Note a streak, and return whether it is a new best."""
        if streak <= self.refresh():
            return False
        is_new = True
        self.is_saved = False
        with self._file.noting_failure(), self._locked():
            self._read()  # again, as another game may have been just ahead of this one
            is_new = streak > self.value
            self.value = max(self.value, streak)
            self._write()
        self.value = max(self.value, streak)  # even if the file is out of reach
        return is_new

    def _locked(self) -> filelock.BaseFileLock:
        self._file.path.parent.mkdir(parents=True, exist_ok=True)
        return filelock.FileLock(self._file.path.with_suffix(".lock"), timeout=_LOCK_SECONDS)

    def _read(self) -> None:
        saved = self._file.read(lambda stored: count_in(stored, "best"))
        self.value = max(self.value, saved or 0)

    def _write(self) -> None:
        self._file.write({"best": self.value})
        self.is_saved = True


def ladder_key(ladder: Ladder) -> str:
    """What a ladder's streaks are kept under: a shipped one's name, or the digest of another."""
    return ladder.name or ladder.digest


@dataclasses.dataclass(frozen=True)
class RunKey:
    """The options that a saved run belongs to. A game with other options has a run of its own."""

    against: str | tuple[str, int | None]
    """A `ladder_key`, or a single player's name and its simulations."""
    practice: bool
    seed: int | None

    def digest(self, owner: str | None = None) -> str:
        """These options as part of a file's name. An `owner` keeps its runs apart from others'."""
        text = f"{(self.against, self.practice, self.seed)} {owner}"
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def terminal_run_file(key: RunKey, notices: list[Message]) -> StoredFile:
    """The file in which the terminal keeps its unfinished run with these options."""
    return StoredFile(f"unfinished/terminal-{key.digest()}.json", "run", notices)
