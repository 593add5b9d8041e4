"""The best streak, in a versioned file that is never overwritten unless it was understood."""

import itertools
import json
from pathlib import Path

import filelock
import platformdirs

from gobblers._base import GobblersError, home, read_text, write_atomically
from gobblers._play.texts import Message

VERSION = 1


class BestStreak:
    """The record, shared by every game of this user. Trouble with its file never stops play."""

    def __init__(self) -> None:
        self._path = home(platformdirs.user_data_path("gobblers")) / "best-streak.json"
        self._notices: list[Message] = []
        self._may_save = True
        self.value = 0
        if self._path.exists():
            self._update(0)

    def record(self, streak: int) -> bool:
        """Note a streak, and return whether it is a new best."""
        if streak <= self.value:
            return False
        self._update(streak)
        return self.value == streak

    def take_notices(self) -> list[Message]:
        """What the player has yet to be told."""
        notices, self._notices = self._notices, []
        return notices

    def _update(self, streak: int) -> None:
        self.value = max(self.value, streak)
        if not self._may_save:
            return
        try:
            stored = self._read()
            if self._may_save and streak > stored:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with filelock.FileLock(self._path.with_suffix(".lock"), timeout=5):
                    stored = self._read()  # another game may have saved meanwhile
                    content = {"version": VERSION, "best": max(self.value, stored)}
                    write_atomically(self._path, json.dumps(content).encode() + b"\n")
            self.value = max(self.value, stored)
        except (OSError, GobblersError) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or error
            self._notices.append(Message("best_unsaved", path=self._path, cause=cause))

    def _read(self) -> int:
        if not self._path.exists():
            return 0
        try:
            stored = json.loads(read_text(self._path))
            version, best = stored["version"], stored.get("best")
        except (ValueError, KeyError, TypeError, RecursionError):
            version = best = None
        if type(version) is int and version > VERSION:
            self._may_save = False
            self._notices.append(Message("best_newer", path=self._path))
        elif version == VERSION and type(best) is int and best >= 0:
            return best
        else:
            self._notices.append(Message("best_damaged", path=self._set_aside()))
        return 0

    def _set_aside(self) -> Path:
        names = (self._path.with_suffix(f".damaged-{n}.json") for n in itertools.count(1))
        return self._path.rename(next(name for name in names if not name.exists()))
