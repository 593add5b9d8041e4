"""Runs that go on after a restart: a file for each player and each way to start the game."""

import contextlib
import hashlib
import time

from gobblers._play.setup import Setup
from gobblers._play.stored import StoredFile, data_folder

KEPT_SECONDS = 30 * 24 * 3600
_FOLDER = "unfinished"


def run_file(setup: Setup, token: str | None = None) -> StoredFile:
    """The terminal's file, or that of the browser which holds a token."""
    digest = hashlib.sha256(f"{setup.key()} {token}".encode(errors="replace")).hexdigest()[:32]
    return StoredFile(f"{_FOLDER}/{'browser' if token else 'terminal'}-{digest}.json", "run")


def forget_old_browsers() -> None:
    """Delete the runs whose cookies have expired."""
    for path in (data_folder() / _FOLDER).glob("browser-*.json"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()
