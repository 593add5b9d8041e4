"""Notices and progress bars. They go to standard error, which keeps results apart."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Protocol

_SECONDS_BETWEEN_LINES = 15


class Update(Protocol):
    """Moves a progress bar."""

    def __call__(self, completed: float, note: str = "") -> None: ...


def notice(text: str) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress_bar(title: str, done: float = 0) -> Iterator[Update]:
    """A bar from `done` to 1 with the time left on a terminal; elsewhere, a line now and then."""
    from rich import console, progress  # noqa: PLC0415 - slow to import, and play needs no bar

    bar = progress.Progress(
        progress.TextColumn(title),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left  {task.description}", markup=False),
        console=console.Console(stderr=True),
        disable=not sys.stderr.isatty(),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1)
    started = last_line = time.monotonic()

    def update(completed: float, note: str = "") -> None:
        nonlocal last_line
        bar.update(task, completed=completed, description=note)
        if (
            bar.disable
            and completed > done
            and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES
        ):
            last_line = time.monotonic()
            left = (1 - completed) * (last_line - started) / (completed - done)
            notice(f"{title} {completed:4.0%}  {left:.0f} s left  {note}".rstrip())

    with contextlib.nullcontext() if bar.disable else bar:
        yield update
