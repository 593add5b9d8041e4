"""The player's files, and the options that decide which of them a game uses."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import filelock
import platformdirs
from pydantic import NonNegativeInt

from gobblers.agents.ladder import Ladder
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError, expecting
from gobblers.support.files import home, read_text, write_atomically
from gobblers.support.migrations import FORMER_LADDERS
from gobblers.support.settings import validated

VERSION = 1
T = TypeVar("T")


class StoredFile:
    """Never overwritten unless understood. Trouble adds a notice whose key starts with `kind`."""

    def __init__(self, name: str, kind: str, notices: list[Message]) -> None:
        self.path = home(platformdirs.user_data_path("gobblers")) / name
        self._kind, self._notices, self._is_newer = kind, notices, False

    def _note(self, what: str, **fields: object) -> None:
        self._notices.append(Message(f"{self._kind}_{what}", **fields))

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, GobblersError) as error:
            self._note("unsaved", path=self.path, cause=cause_of(error))

    def read(self, understand: Callable[[dict[str, Any]], T]) -> T | None:
        """What `understand` makes of the file. If that raises, the file is set aside."""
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
            names = (self.path.with_suffix(f".damaged-{n}.json") for n in itertools.count(1))
            self._note("damaged", path=self.path.rename(next(n for n in names if not n.exists())))
        return None

    def write(self, content: dict[str, Any]) -> bool:
        """Replace the file, unless it is from a newer release. Return whether it was written."""
        if not self._is_newer:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, json.dumps({"version": VERSION} | content).encode() + b"\n")
        return not self._is_newer


def count_in(stored: dict[str, Any], key: str) -> int:
    return int(validated(key, stored[key], NonNegativeInt))


class BestStreak:
    """The record on the ladder with this `ladder_key`, shared by every game of this user."""

    def __init__(self, key: str = "default", notices: list[Message] | None = None) -> None:
        name = "best-streak.json" if key == "default" else f"best-streak-{key}.json"
        self._file = StoredFile(name, "best", [] if notices is None else notices)
        self.value = 0
        self.refresh()
        for former in FORMER_LADDERS.get(key, ()):
            self.record(BestStreak(former, notices).value)

    def refresh(self) -> int:
        with self._file.noting_failure():
            self.value = max(self.value, self._file.read(lambda s: count_in(s, "best")) or 0)
        return self.value

    def record(self, streak: int) -> bool:
        """Note a streak, and return whether it is a new best."""
        if streak <= self.value:
            return False
        self.value = streak
        with self._file.noting_failure():
            self._file.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._file.path.with_suffix(".lock"), timeout=5):
                self._file.write({"best": self.refresh()})
        return self.value == streak


def ladder_key(ladder: Ladder) -> str:
    """A shipped ladder's name, or a digest of all that decides how hard another is."""
    if ladder.name:
        return ladder.name
    digest = hashlib.sha256()
    for tier in ladder.tiers:
        player, weights = tier.player, tier.player.checkpoint.weights
        style = [(k, float(v)) for k, v in dataclasses.asdict(player.style).items() if v]
        figures = [tier.streaks, player.simulations, float(player.temperature), style]
        figures += ["look_ahead"] if player.look_ahead else []
        figures += [] if player.attention is None else [float(player.attention)]
        digest.update(repr(tuple(figures)).encode())
        digest.update(b"".join(weights[name].tobytes() for name in sorted(weights)))
    return digest.hexdigest()[:16]
