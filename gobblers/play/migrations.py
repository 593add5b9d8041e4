"""Takes over the streaks that earlier releases stored. `tests/play/home-v1` has such files.

Two things have changed since version 0.1.0. It shipped a ladder that is gone, and its server kept
each browser's run in a file, whereas the page now keeps its own.
"""

import dataclasses
from collections.abc import Mapping

from gobblers.play.stored import BestStreak, Json, RunKey, StoredFile, terminal_run_file
from gobblers.play.texts import Message

# The ladders that are no longer shipped, by the one that took over their streaks.
FORMER_LADDERS = {"default": ("portable",)}


def take_over_best(best: BestStreak, ladder_key: str, notices: list[Message]) -> None:
    """Raise a ladder's best streak to that of any ladder which it replaced."""
    for former in FORMER_LADDERS.get(ladder_key, ()):
        best.record(BestStreak(former, notices).value)


def _former_keys(key: RunKey) -> list[RunKey]:
    """The same options on each ladder that this key's ladder replaced."""
    if not isinstance(key.against, str):  # a single player
        return []
    former_ladders = FORMER_LADDERS.get(key.against, ())
    return [dataclasses.replace(key, against=former) for former in former_ladders]


def former_run_files(key: RunKey, notices: list[Message]) -> list[StoredFile]:
    """The files in which the terminal may have left a run on a ladder that this one replaced."""
    return [terminal_run_file(former, notices) for former in _former_keys(key)]


def move_run(run: Json, source: StoredFile, target: StoredFile) -> None:
    """Keep a run in today's file. The former file is deleted only once that is written."""
    if target.write(run):
        source.path.unlink()


def take_browser_run(
    key: RunKey, cookies: Mapping[str, str], port: str, notices: list[Message]
) -> Json | None:
    """The run that an earlier release's server kept for the browser with these cookies, if any.

    Its file is deleted, so each run is handed over once.
    """
    cookie = cookies.get(f"gobblers-{port}")
    if not cookie:
        return None
    for each_key in (key, *_former_keys(key)):
        file = StoredFile(f"unfinished/browser-{each_key.digest(cookie)}.json", "run", notices)
        with file.noting_failure():
            run = file.read(dict)
            if run:
                file.path.unlink()
                return run
    return None
