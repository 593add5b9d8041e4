"""A run's folder: its record, saved state, nets and curves, and the lock on it."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.saved_nets import LATEST, SNAPSHOTS, snapshots
from gobblers.support import files, migrations
from gobblers.support.errors import GobblersError, expecting, prefixed, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import updated
from gobblers.support.tensor_files import Tensors, read_tensors, write_tensors
from gobblers.training.config import Settings, differences
from gobblers.training.runs.provenance import UNKNOWN, Provenance

SETTINGS_VERSION = 5
STATE_VERSION = 4
SCORECARD = "scorecard.json"
_HIDDEN_BY_WINDOWS = {"thumbs.db", "desktop.ini"}


@dataclasses.dataclass(frozen=True)
class Record:
    """What a run trains with, as its `settings.json` holds it."""

    settings: Settings
    code: dict[str, Any]  # the digest of each of the user's own parts
    edited: bool = False  # it has gone on after an edit to that code
    made_by: tuple[Provenance, ...] = (UNKNOWN,)  # one for each change of that in mid-run

    def changes(self, now: "Record") -> list[str]:
        """The names of the settings, and of the user's parts, that are not the same `now`."""
        code = migrations.assumed_code(self.code, now.code)
        parts = [part for part in code | now.code if code.get(part, "") != now.code.get(part, "")]
        return [*differences(self.settings, now.settings), *parts]


@dataclasses.dataclass
class Tally:
    """How far a run has come."""

    iteration: int = 0
    seconds: float = 0  # of training
    positions: int = 0  # that self-play has searched
    simulations: int = 0
    evaluations: int = 0
    last_snapshot: int = 0  # its iteration


@dataclasses.dataclass(frozen=True)
class SavedState:
    """All that a run goes on from, as its `state.safetensors` holds it.

    Every random number derives from the seed and the iteration, so no generator is saved.
    """

    tally: Tally
    origin: dict[str, Any]  # how the net that it started from was trained; empty if there was none
    unscored: list[int]  # the iterations of the snapshots whose scores are not on the curves yet
    features: str  # that our net has learned
    learner: Tensors
    replay: Tensors
    games: Tensors


def _is_hidden(path: Path) -> bool:
    """Whether a file manager would leave it out, as it does its own notes and our lock."""
    return path.name.startswith(".") or path.name.lower() in _HIDDEN_BY_WINDOWS


class RunFolder:
    """The files of one run. Making this object touches none."""

    def __init__(self, path: AnyPath) -> None:
        self.path = files.user_path(path)
        self.latest = self.path / LATEST
        self.curves = self.path / "tensorboard"
        self.picture = self.path / "curves.png"
        self.init = self.path / "init.safetensors"  # the net that the run started from, if any
        self.state = self.path / "state.safetensors"
        self._record = self.path / "settings.json"
        self._snapshots = self.path / SNAPSHOTS
        self._first_save = self.path / ".first-save"  # there while nets may precede any state

    def nets(self) -> list[Path]:
        """The snapshots and the newest net, as far as they exist."""
        return [*snapshots(self.path), *filter(Path.exists, [self.latest])]

    def snapshot(self, iteration: int) -> Path:
        """Where the snapshot of an iteration is kept."""
        return self._snapshots / f"{iteration:06}.safetensors"

    def has_results(self) -> bool:
        """Whether the run has left anything that could be lost."""
        with files.writing(self.path):
            return self.state.exists() or bool(self.nets())

    def _way_out(self) -> str:
        """The end of a message about a run that cannot go on."""
        if nets := self.nets():
            return f"; to train on from its net, start a new run with --init {quote(nets[-1])}"
        return ""

    def _check_resumable(self) -> None:
        """Refuse to begin again over the nets of a run that has lost its state."""
        if self.has_results() and not (self.state.exists() or self._first_save.exists()):
            lack = f"{quote(self.path)} has no {self.state.name} to resume from"
            raise GobblersError(lack + self._way_out())

    def _check_free(self) -> None:
        """Refuse to start over anything but hidden files and a run that came to nothing."""
        where = quote(self.path)
        if self.has_results() and self._record.exists():
            raise GobblersError(f"{where} already holds a run; add --resume, or change --out")
        in_the_way = {path for path in self.path.glob("*") if not _is_hidden(path)}
        if self._record.exists():
            self.read_record()  # which refuses someone else's file of that name
            in_the_way -= {self._record, self.init, self.curves, self._snapshots}
            in_the_way -= {self.path / SCORECARD}  # with the failure that it came to
        if in_the_way:
            first = quote(min(in_the_way).name)
            raise GobblersError(f"{where} is not empty: it holds {first}; choose another --out")

    @contextlib.contextmanager
    def claim(self, *, new: bool) -> Iterator[None]:
        """Hold the folder for one trainer, which starts a `new` run or else resumes one."""
        check = self._check_free if new else self._check_resumable
        check()  # before a lock file is left among someone else's files
        with files.claimed(self.path, "another trainer"):
            check()
            files.remove_unfinished(self.path)
            yield

    def write_record(self, record: Record) -> None:
        """Replace `settings.json`."""
        content = {"version": SETTINGS_VERSION, **dataclasses.asdict(record)}
        files.write_atomically(self._record, json.dumps(content, indent=2).encode() + b"\n")

    def has_record(self) -> bool:
        """Whether there is a `settings.json`."""
        return os.path.exists(self._record)

    def read_record(self) -> Record:
        """What `settings.json` holds. It raises if there is none, or if that is damaged."""
        if not self.has_record():
            raise GobblersError(f"there is no run in {quote(self.path)}{self._way_out()}")
        damaged = "it is not valid JSON with a `version` and `settings`"
        with prefixed(f"cannot read {quote(self._record)}: "), expecting(damaged):
            stored = json.loads(files.read_text(self._record))
            files.check_version(stored["version"], SETTINGS_VERSION)
            settings = updated(Settings(), migrations.run_settings(stored))
            return Record(
                settings,
                code=migrations.run_code(stored),
                edited=bool(stored.get("edited")),
                made_by=tuple(Provenance(**each) for each in migrations.run_made_by(stored)),
            )

    def save(self, new_snapshots: list[Checkpoint], latest: Checkpoint, state: SavedState) -> None:
        """Store snapshots, the newest net, and last the state, so that a kill loses no net."""
        with files.writing(self.path):
            if not self.state.exists():
                self._first_save.touch()
            self._snapshots.mkdir(exist_ok=True)
        for net in new_snapshots:
            net.save(self.snapshot(net.training["iteration"]))
        latest.save(self.latest)
        header = {
            "tally": dataclasses.asdict(state.tally),
            "init": state.origin,
            "unscored": state.unscored,
            "features": state.features,
        }
        parts = {"learner": state.learner, "replay": state.replay, "games": state.games}
        tensors = {f"{part}/{name}": a for part in parts for name, a in parts[part].items()}
        write_tensors(self.state, "state", STATE_VERSION, header, tensors)
        with files.writing(self.path):
            self._first_save.unlink(missing_ok=True)

    def read_state(self) -> SavedState | None:
        """What `save` stored, or None if the run had not come that far."""
        if not self.state.exists():
            return None
        try:
            header, tensors = read_tensors(self.state, "state", STATE_VERSION)
        except GobblersError as error:
            raise GobblersError(f"{quote(self.state)}: {error}{self._way_out()}") from None
        parts: dict[str, Tensors] = {}
        for key, array in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = array
        header = migrations.state_header(header)
        return SavedState(
            tally=Tally(**header["tally"]),
            origin=header["init"],
            unscored=header["unscored"],
            features=header["features"],
            learner=parts["learner"],
            replay=parts["replay"],
            games=parts["games"],
        )
