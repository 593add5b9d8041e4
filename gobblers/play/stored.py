"""What the command line chose, and the player's files: best and unfinished streaks.

No file is overwritten unless it was understood.
"""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import filelock
import platformdirs

from gobblers.agents.ladder import SHIPPED_LADDERS, Ladder
from gobblers.env.player import name_of
from gobblers.env.record import Recorder
from gobblers.env.streak import Opponents
from gobblers.errors import GobblersError
from gobblers.files import home, read_text, write_atomically
from gobblers.play.texts import Message, cause_of

VERSION = 1
KEPT_SECONDS = 30 * 24 * 3600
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


class BestStreak:
    """One ladder's record, shared by every game of this user."""

    def __init__(self, ladder: str = "default") -> None:
        """`ladder` is its `ladder_key`."""
        name = "best-streak.json" if ladder == "default" else f"best-streak-{ladder}.json"
        self._file = StoredFile(name, "best")
        self.take_notices = self._file.take_notices
        self.value = 0
        with self._file.noting_failure():
            self.value = self._stored()

    def _stored(self) -> int:
        return self._file.read(lambda stored: count_in(stored, "best")) or 0

    def record(self, streak: int) -> bool:
        """Note a streak, and return whether it is a new best."""
        if streak <= self.value:
            return False
        self.value = streak
        with self._file.noting_failure():
            self._file.path.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._file.path.with_suffix(".lock"), timeout=5):
                self.value = max(streak, self._stored())  # another game may have saved meanwhile
                self._file.write({"best": self.value})
        return self.value == streak


def run_file(game: str, token: str | None = None) -> StoredFile:
    """The unfinished streak of a `Setup.key`: the terminal's, or that of a browser's token."""
    digest = hashlib.sha256(f"{game} {token}".encode(errors="replace")).hexdigest()[:32]
    return StoredFile(f"unfinished/{'browser' if token else 'terminal'}-{digest}.json", "run")


def forget_old_browsers() -> None:
    """Delete the runs whose cookies have expired."""
    for path in (data_folder() / "unfinished").glob("browser-*.json"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()


def ladder_key(opponents: Opponents) -> str:
    """A shipped ladder's name, or a digest of all that decides how hard another is."""
    if not isinstance(opponents, Ladder):
        return "default"
    if opponents.name:
        return opponents.name
    digest = hashlib.sha256()
    for tier in opponents.tiers:
        player, weights = tier.player, tier.player.checkpoint.weights
        style = [(k, float(v)) for k, v in dataclasses.asdict(player.style).items() if v]
        figures = (tier.streaks, player.simulations, float(player.temperature), style)
        digest.update(repr((*figures, "look_ahead") if player.look_ahead else figures).encode())
        for name in sorted(weights):
            digest.update(weights[name].tobytes())
    return digest.hexdigest()[:16]


class Challenge(NamedTuple):
    """Who is played, and the record against them."""

    opponents: Opponents
    best: BestStreak


@dataclasses.dataclass(frozen=True)
class Setup:
    """What the command line chose."""

    opponents: Opponents
    best: BestStreak
    practice: bool = False
    seed: int | None = None
    recorder: Recorder | None = None
    _loaded: dict[str, Challenge] = dataclasses.field(default_factory=dict)

    def ladders(self) -> list[str]:
        """The names to choose from, the command line's first. Against one player there are none."""
        if not isinstance(self.opponents, Ladder):
            return []
        return list(dict.fromkeys([self.opponents.name or "custom", "default", "gentle"]))

    def challenge(self, ladder: str | None) -> Challenge:
        """One of `ladders`; by default, what the command line chose."""
        if ladder is None or self.ladders().index(ladder) == 0:
            return Challenge(self.opponents, self.best)
        if ladder not in self._loaded:
            self._loaded[ladder] = Challenge(
                Ladder.load(SHIPPED_LADDERS[ladder]), BestStreak(ladder)
            )
        return self._loaded[ladder]

    def key(self) -> str:
        """Equal for commands that start the same game, whose saved runs it can go on with."""
        single = None if self.ladders() else self.opponents.opponent(0)
        player = single and (name_of(single), getattr(single, "simulations", None))
        return repr((player or ladder_key(self.opponents), self.practice, self.seed))
