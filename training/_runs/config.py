"""Settings files: TOML whose keys and tables are the fields of `Settings`, and maybe a `preset`."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gobblers._base import (
    GobblersError,
    check_version,
    quote,
    quote_path,
    read_toml,
    tidy_keys,
    updated,
    user_path,
)
from gobblers.training._runs.settings import PRESETS, Settings, preset_named

VERSION = 1


class Config(NamedTuple):
    """A file's preset, and what it changes."""

    path: Path
    preset: str | None
    changes: dict[str, Any]

    def over(self, base: Settings) -> Settings:
        """`base` with the file's changes. A budget in minutes replaces one in iterations."""
        with _reading(self.path):
            return updated(
                base, ({"iterations": None} if "minutes" in self.changes else {}) | self.changes
            )


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except GobblersError as error:
        raise GobblersError(f"cannot use the settings in {quote_path(path)}: {error}") from None


def read_config(path: str | os.PathLike[str]) -> Config:
    """Read a file. Its changes are checked as they are applied."""
    path = user_path(path)
    with _reading(path):
        changes = tidy_keys(read_toml(path))
        check_version(changes.pop("version", VERSION), VERSION)
        preset = preset_named(changes.pop("preset")) if "preset" in changes else None
        for name in changes.keys() & {"model", "init"}:
            raise GobblersError(f"unknown key {quote(name)}; a file names no code, so use --{name}")
        if any(isinstance(table, dict) and "preset" in table for table in changes.values()):
            raise GobblersError("preset must stand above the first table")
        if {"minutes", "iterations"} <= changes.keys():
            raise GobblersError("give the budget in minutes or in iterations, not both")
    return Config(path, preset, changes)


def load_settings(path: str | os.PathLike[str]) -> Settings:
    """The settings in a TOML file: those of its `preset`, or the defaults, with its changes."""
    config = read_config(path)
    return config.over(PRESETS[config.preset or "default"])
