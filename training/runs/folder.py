"""A run's folder: its record, saved state, nets and curves, and the lock on it."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.models import NEEDS_MODEL
from gobblers.agents.saved_nets import LATEST, SNAPSHOTS, snapshots
from gobblers.support import files, migrations
from gobblers.support.errors import GobblersError, expecting, log, prefixed, quote
from gobblers.support.files import AnyPath
from gobblers.support.settings import flag_of, updated
from gobblers.support.tensor_files import Tensors, read_tensors, write_tensors
from gobblers.training.config import Settings, differences

SETTINGS_VERSION, STATE_VERSION = 4, 3
_MAY_CHANGE = {"minutes", "iterations", "device", "engine", "exam", "actors", "ray_address"}


@dataclasses.dataclass(frozen=True)
class Record:
    settings: Settings
    code: dict[str, Any]  # the digest of each of the user's own parts; None in an earlier release
    edited: bool = False  # it has gone on after an edit to that code

    def changes(self, now: "Record") -> list[str]:
        """The settings and the parts of the user's code that are not the same `now`."""
        parts = [k for k in self.code | now.code if self.code.get(k, "") != now.code.get(k, "")]
        unknown = {part for part in now.code if self.code.get(part, "") is None}
        return [*differences(self.settings, now.settings), *(p for p in parts if p not in unknown)]


class RunFolder:
    def __init__(self, path: AnyPath) -> None:
        self.path = files.user_path(path)
        self.latest = self.path / LATEST
        self.curves = self.path / "tensorboard"
        self.init = self.path / "init.safetensors"  # the net that the run started from, if any
        self.state = self.path / "state.safetensors"
        self._record, self._snapshots = self.path / "settings.json", self.path / SNAPSHOTS
        self._first_save = self.path / ".first-save"  # there while nets may precede any state

    def nets(self) -> list[Path]:
        """The snapshots and the newest net, as far as they exist."""
        return [*snapshots(self.path), *filter(Path.exists, [self.latest])]

    def has_results(self) -> bool:
        """Whether the run has left anything that could be lost."""
        with files.writing(self.path):
            return self.state.exists() or bool(self.nets())

    def _way_out(self) -> str:
        advice = "; to train on from its net, start a new run with --init {}"
        return "".join(advice.format(quote(net)) for net in self.nets()[-1:])

    def _check(self, new: bool) -> None:
        """Refuse to start over anything but a run that came to nothing, or to resume over nets."""
        where, used = quote(self.path), self.has_results()
        if used and not (new or self.state.exists() or self._first_save.exists()):
            raise GobblersError(f"{where} has no {self.state.name} to resume from{self._way_out()}")
        if new and used and self._record.exists():
            raise GobblersError(f"{where} already holds a run; add --resume, or change --out")
        others = set(self.path.glob("*"))
        if self._record.exists() and self.read_record():
            others -= {self._record, self.init, self.curves, self._first_save, self._snapshots}
        if new and any(not each.name.endswith((files.LOCK, files.UNFINISHED)) for each in others):
            raise GobblersError(f"{where} is not empty; choose another --out")

    @contextlib.contextmanager
    def claim(self, *, new: bool) -> Iterator[None]:
        """Hold the folder for one trainer."""
        self._check(new)  # before a lock file is left among someone else's files
        with files.claimed(self.path, "another trainer"):
            self._check(new)
            files.remove_unfinished(self.path)
            yield

    def write_record(self, record: Record) -> None:
        content = {"version": SETTINGS_VERSION, **dataclasses.asdict(record)}
        files.write_atomically(self._record, json.dumps(content, indent=2).encode() + b"\n")

    def read_record(self) -> Record:
        if not os.path.exists(self._record):
            raise GobblersError(f"there is no run in {quote(self.path)}{self._way_out()}")
        damaged = "it is not valid JSON with a `version` and `settings`"
        with prefixed(f"cannot read {quote(self._record)}: "), expecting(damaged):
            stored = json.loads(files.read_text(self._record))
            files.check_version(stored["version"], SETTINGS_VERSION)
            settings = updated(Settings(), migrations.run_settings(stored))
            return Record(settings, migrations.run_code(stored), bool(stored.get("edited")))

    def continued(self, now: Record, *, on_purpose: bool) -> Record:
        """The record of this run if it may go on as `now`. Edited code needs `on_purpose`."""
        before, where = self.read_record(), quote(self.path)
        for part in before.code.keys() - now.code.keys():
            advice = f"learns with its own {part}; give {part}= or --recipe again"
            raise GobblersError(f"{where} {NEEDS_MODEL if part == 'model' else advice}")
        for name in before.changes(now) if self.has_results() else ():
            if name in before.code:
                change = f"the code of the {name} has changed since {where} was saved"
                if not on_purpose:
                    raise GobblersError(f"{change}; to go on with it, give --resume or resume=True")
                log.warning(f"WARNING: {change}, and the run goes on with the new code.")
                before = dataclasses.replace(before, edited=True)
            elif name in now.code:
                raise GobblersError(f"{where} learns with our own {name}; leave yours out")
            elif name not in {*_MAY_CHANGE, "learner.graph_own_code"}:
                raise GobblersError(f"{flag_of(name)} cannot change when a run is resumed")
        return dataclasses.replace(now, edited=before.edited)

    def save(
        self, nets: list[Checkpoint], latest: Checkpoint, header: Any, parts: dict[str, Tensors]
    ) -> None:
        """Store new snapshots, the newest net, and last the state, so that a kill loses no net."""
        if not self.state.exists():
            self._first_save.touch()
        self._snapshots.mkdir(exist_ok=True)
        for net in nets:
            net.save(self._snapshots / f"{net.training['iteration']:06}.safetensors")
        latest.save(self.latest)
        tensors = {f"{part}/{k}": v for part, state in parts.items() for k, v in state.items()}
        write_tensors(self.state, "state", STATE_VERSION, header, tensors)
        self._first_save.unlink(missing_ok=True)

    def read_state(self) -> tuple[dict[str, Any], dict[str, Tensors]] | None:
        """The header and the parts that `save` stored, or None if the run had not come that far."""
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
        return header, parts
