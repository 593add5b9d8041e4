"""A run's folder: its settings, saved state, nets and curves, and the lock on it.

settings.json          written first, before anything compiles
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
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from gobblers._base import (
    UNFINISHED,
    GobblersError,
    Tensors,
    check_version,
    quote_path,
    read_tensors,
    read_text,
    remove_unfinished,
    write_atomically,
    write_tensors,
)
from gobblers.agents._nets import LATEST, SNAPSHOTS, Checkpoint
from gobblers.training._runs.settings import Settings, settings_from_dict

VERSION = 1
_LOCK = ".lock"


class RunFolder:
    """The files of one run."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.latest = self.path / LATEST
        self.curves = self.path / "tensorboard"
        self._settings = self.path / "settings.json"
        self._state = self.path / "state.safetensors"
        self._snapshots = self.path / SNAPSHOTS

    def _require_unused(self) -> None:
        if self._settings.exists():
            raise GobblersError(
                f"{quote_path(self.path)} already holds a run; continue it with --resume, "
                "or choose another --out"
            )
        names = (entry.name for entry in self.path.iterdir())
        if any(name != _LOCK and not name.endswith(UNFINISHED) for name in names):
            raise GobblersError(f"{quote_path(self.path)} is not empty; choose another --out")

    @contextlib.contextmanager
    def claim(self, *, new: bool) -> Iterator[None]:
        """Hold the folder for one trainer. The system drops the lock when the process dies."""
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if new and not self._settings.exists():
                self._require_unused()  # before a lock file is left among someone else's files
            lock.acquire()
        except filelock.Timeout:
            raise GobblersError(f"another trainer is using {quote_path(self.path)}") from None
        except OSError as error:
            raise GobblersError(f"cannot use {quote_path(self.path)}: {error.strerror}") from error
        try:
            if new:
                self._require_unused()
            remove_unfinished(self.path)
            yield
        finally:
            lock.release()

    def write_settings(self, settings: Settings) -> None:
        """Store the settings."""
        stored = {"version": VERSION, "settings": dataclasses.asdict(settings)}
        write_atomically(self._settings, json.dumps(stored, indent=2).encode() + b"\n")

    def read_settings(self) -> Settings:
        """The stored settings."""
        if not os.path.exists(self._settings):
            raise GobblersError(f"there is no run in {quote_path(self.path)}")
        try:
            stored = json.loads(read_text(self._settings))
            check_version(stored["version"], VERSION)
            return settings_from_dict(stored["settings"])
        except GobblersError as error:
            cause = str(error)
        except (KeyError, TypeError, ValueError):
            cause = "it is damaged"
        raise GobblersError(f"cannot read {quote_path(self._settings)}: {cause}")

    def write_state(self, header: dict[str, Any], parts: dict[str, Tensors]) -> None:
        """Store the state of each part of the trainer, all or nothing."""
        tensors = {f"{part}/{k}": v for part, state in parts.items() for k, v in state.items()}
        write_tensors(self._state, "state", VERSION, header, tensors)

    def read_state(self) -> tuple[dict[str, Any], dict[str, Tensors]] | None:
        """What `write_state` stored, or None if the run had not come that far."""
        if not self._state.exists():
            return None
        try:
            header, tensors = read_tensors(self._state, "state", VERSION)
        except GobblersError as error:
            raise GobblersError(f"cannot resume from {quote_path(self._state)}: {error}") from None
        parts: dict[str, Tensors] = {}
        for key, array in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = array
        return header, parts

    def write_snapshot(self, checkpoint: Checkpoint) -> None:
        """Keep a net under the number of its iteration."""
        self._snapshots.mkdir(exist_ok=True)
        checkpoint.save(self._snapshots / f"{checkpoint.training['iteration']:06}.safetensors")


def read_curves(run: str | os.PathLike[str]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The steps and values of each of a run's curves, such as `loss/policy`."""
    from tensorboard.backend.event_processing import event_file_loader  # noqa: PLC0415 - slow

    points: dict[str, list[tuple[int, float]]] = {}
    for path in sorted(RunFolder(run).curves.glob("events.*")):
        for event in event_file_loader.LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                points.setdefault(value.tag, []).append((event.step, value.simple_value))
    return {
        tag: (np.array([step for step, _ in pairs]), np.array([value for _, value in pairs]))
        for tag, pairs in points.items()
    }
