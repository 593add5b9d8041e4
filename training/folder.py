"""A run's folder: its settings, saved state, nets and curves, and the lock on it.

settings.json          written first, before anything compiles
init.safetensors       the net that the run started from, if it was given one
state.safetensors      all that a resumed run needs
latest.safetensors     the newest net
snapshots/NNNNNN.safetensors   the net after that iteration
tensorboard/           the curves
"""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from gobblers import migrations
from gobblers.agents.checkpoint import LATEST, SNAPSHOTS, Checkpoint, snapshots
from gobblers.display import log
from gobblers.errors import GobblersError, expecting, prefixed, quote
from gobblers.files import (
    LOCK,
    UNFINISHED,
    AnyPath,
    Tensors,
    check_version,
    claimed,
    read_tensors,
    read_text,
    remove_unfinished,
    user_path,
    write_atomically,
    write_tensors,
)
from gobblers.settings import updated, validated
from gobblers.training.config import Settings

SETTINGS_VERSION, STATE_VERSION = 4, 2
_FIRST_SAVE = ".first-save"  # there while nets may be on disk without a state


class RunRecord(NamedTuple):
    """What `settings.json` says about a run."""

    settings: Settings
    model: str | None  # the name of a user's own model, to tell it from others; never imported
    init: bool  # it started from a trained net
    recipe: dict[str, str]  # the source of a user's loss, optimiser and schedule; never run


class RunFolder:
    """The files of one run."""

    def __init__(self, path: AnyPath) -> None:
        self.path = user_path(path)
        self.latest = self.path / LATEST
        self.curves = self.path / "tensorboard"
        self.init = self.path / "init.safetensors"
        self._settings = self.path / "settings.json"
        self._state = self.path / "state.safetensors"
        self._snapshots = self.path / SNAPSHOTS

    def has_state(self) -> bool:
        """Whether the run has been saved."""
        return self._state.exists()

    def has_results(self) -> bool:
        """Whether the run has left anything that could be lost."""
        return self.has_state() or self.latest.exists() or bool(snapshots(self.path))

    def _require_state(self) -> None:
        """Refuse to start afresh over nets, unless their very first save was cut short."""
        if self.has_state():
            (self.path / _FIRST_SAVE).unlink(missing_ok=True)  # a kill came just after that save
        elif self.has_results() and not (self.path / _FIRST_SAVE).exists():
            raise GobblersError(
                f"{quote(self.path)} has no {self._state.name}, so it cannot be resumed"
                + self._way_out()
            )

    def _way_out(self) -> str:
        if (
            net := self.latest
            if self.latest.exists()
            else next(reversed(snapshots(self.path)), None)
        ):
            return f"; to train on from its net, start a new run with --init {quote(net)}"
        return ""

    def _require_unused(self) -> None:
        if self._settings.exists() and self.has_results():
            resumable = self.has_state() or (self.path / _FIRST_SAVE).exists()
            advice = "continue it with --resume, or choose" if resumable else "choose"
            raise GobblersError(f"{quote(self.path)} already holds a run; {advice} another --out")
        names = (entry.name for entry in self.path.iterdir())
        ours = {LOCK}
        if self._settings.exists():  # of a run that came to nothing
            self.read_record()
            ours |= {self._settings.name, self.init.name, self.curves.name, _FIRST_SAVE, SNAPSHOTS}
        if any(name not in ours and not name.endswith(UNFINISHED) for name in names):
            raise GobblersError(f"{quote(self.path)} is not empty; choose another --out")

    @contextlib.contextmanager
    def claim(self, *, new: bool) -> Iterator[None]:
        """Hold the folder for one trainer."""
        if new and os.path.isdir(self.path) and not self._settings.exists():
            self._require_unused()  # before a lock file is left among someone else's files
        with claimed(self.path, "another trainer"):
            (self._require_unused if new else self._require_state)()
            remove_unfinished(self.path)
            yield

    def write_record(self, record: RunRecord, init: Checkpoint | None) -> None:
        """Write `settings.json`, and any net to start from."""
        content = {"version": SETTINGS_VERSION, **record._asdict()}
        content["settings"] = dataclasses.asdict(record.settings)
        write_atomically(self._settings, json.dumps(content, indent=2).encode() + b"\n")
        if init is not None:
            init.save(self.init)

    def read_record(self) -> RunRecord:
        """Read `settings.json`."""
        if not os.path.exists(self._settings):
            raise GobblersError(
                f"there is no run in {quote(self.path)}, which lacks settings.json"
                + self._way_out()
            )
        with (
            prefixed(f"cannot read {quote(self._settings)}: "),
            expecting("it is damaged: it must be an object with `version` and `settings`"),
        ):
            try:
                stored = json.loads(read_text(self._settings))
            except json.JSONDecodeError as error:
                raise GobblersError(f"it is not valid JSON: {error}") from None
            check_version(stored["version"], SETTINGS_VERSION)
            settings = updated(Settings(), migrations.run_settings(stored))
            recipe = dict(stored.get("recipe", {}))
            model = validated("model", stored.get("model"), str | None)
            return RunRecord(settings, model, bool(stored.get("init")), recipe)

    def save(
        self,
        nets: list[Checkpoint],
        latest: Checkpoint,
        header: dict[str, Any],
        parts: dict[str, Tensors],
    ) -> None:
        """Store new snapshots, the newest net, and last the state, so that a kill loses no net."""
        mark = self.path / _FIRST_SAVE
        if not self.has_state():
            mark.touch()
        for net in nets:
            self._snapshots.mkdir(exist_ok=True)
            net.save(self._snapshots / f"{net.training['iteration']:06}.safetensors")
        latest.save(self.latest)
        tensors = {f"{part}/{k}": v for part, state in parts.items() for k, v in state.items()}
        write_tensors(self._state, "state", STATE_VERSION, header, tensors)
        mark.unlink(missing_ok=True)

    def restore_latest(self, latest: Checkpoint) -> None:
        """Write the newest net again if its file is missing or damaged."""
        try:
            Checkpoint.load(self.latest)
        except GobblersError:
            latest.save(self.latest)
            log.info(f"{LATEST} was missing or damaged, and is written again from the saved state.")

    def read_state(self) -> tuple[dict[str, Any], dict[str, Tensors]] | None:
        """The state that `save` stored, or None if the run had not come that far."""
        if not self.has_state():
            return None
        try:
            header, tensors = read_tensors(self._state, "state", STATE_VERSION)
        except GobblersError as error:
            state = quote(self._state)
            raise GobblersError(f"cannot resume from {state}: {error}{self._way_out()}") from None
        parts: dict[str, Tensors] = {}
        for key, array in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = array
        return header, parts
