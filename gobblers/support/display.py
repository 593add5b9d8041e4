"""What people see: progress on standard error, and results as tables."""

import contextlib
import dataclasses
import html
import json
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, dataclass_transform

from gobblers.support.errors import log, printable

_SECONDS_BETWEEN_LINES = 15


@contextlib.contextmanager
def progress_bar(title: str, done: float = 0, *, quiet: bool = False) -> Iterator[Any]:
    """Gives `update(share_done, note="")`: a bar on a terminal, and else an occasional line."""
    from rich import console, progress  # noqa: PLC0415 - slow to import, and play needs no bar

    bar = progress.Progress(
        progress.TextColumn(title),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left  {task.description}", markup=False),
        console=console.Console(stderr=True),
        disable=quiet or not (sys.stderr and sys.stderr.isatty()),
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1)
    started = last_line = time.monotonic()

    def update(completed: float, note: str = "") -> None:
        nonlocal last_line
        bar.update(task, completed=completed, description=note)
        due = time.monotonic() - last_line > _SECONDS_BETWEEN_LINES
        if bar.disable and not quiet and completed > done and due:
            last_line = time.monotonic()
            left = (1 - completed) * (last_line - started) / (completed - done)
            log.info(f"{title} {completed:4.0%}  {left:.0f} s left  {note}".rstrip())

    try:
        bar.start()
        yield update
    finally:
        with contextlib.suppress(OSError):  # a terminal that has hung up must not cost a save
            bar.stop()


class Table(NamedTuple):
    """Results for people to read. Its cells are shown as plain text, whatever they hold."""

    title: str
    headings: tuple[str, ...]
    rows: list[Any]


def print_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    from rich import box, console, table  # noqa: PLC0415 - slow to import

    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        drawn.add_column(printable(heading), overflow="fold")
    for row in rows:
        drawn.add_row(*map(printable, row))
    if drawn.rows:
        width = None if sys.stdout.isatty() else 200
        print(title)
        console.Console(markup=False, emoji=False, highlight=False, width=width).print(drawn)
        print()


def print_json(results: object) -> None:
    print(json.dumps(results, default=dataclasses.asdict))


def _html_row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Tabular:
    """Each subclass is a frozen dataclass of results, shown as tables by commands and notebooks."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)

    def tables(self) -> list[Table]:
        cells = [f"{v:.3f}" if isinstance(v, float) else v for v in vars(self).values()]
        return [Table("", tuple(vars(self)), [cells])]

    def _repr_html_(self) -> str:
        return "".join(
            f"<table><caption>{html.escape(title)}</caption>{_html_row('th', headings)}"
            f"{''.join(_html_row('td', row) for row in rows)}</table>"
            for title, headings, rows in self.tables()
            if rows
        )
