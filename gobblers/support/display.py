"""What people see: progress on standard error, and results as tables."""

import contextlib
import dataclasses
import html
import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, dataclass_transform

from gobblers.support.errors import log, printable

_SECONDS_BETWEEN_LINES = 15  # of progress, where there is no terminal to draw a bar on
_WIDTH_IN_A_FILE = 200  # columns of a table that goes to no terminal: enough that no row folds
_COLUMN_GAP = "  "


class ShowProgress(Protocol):
    """The function that `progress_bar` gives."""

    def __call__(self, completed: float, note: str = "") -> None:
        """Show that a share of the work, from 0 to 1, is `completed`, with a note beside it."""


@contextlib.contextmanager
def progress_bar(
    title: str,
    done: float = 0,
    *,
    quiet: bool = False,
    seconds_between_lines: float = _SECONDS_BETWEEN_LINES,
) -> Iterator[ShowProgress]:
    """Show a block's progress on standard error: a bar on a terminal, and else an occasional line.

    `done` is the share of the work that was done before the block began. `quiet` shows nothing.
    """
    from rich import console, progress  # noqa: PLC0415 - slow to import, and play needs no bar

    on_a_terminal = sys.stderr is not None and sys.stderr.isatty()
    bar = progress.Progress(
        progress.TextColumn(title),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left  {task.description}", markup=False),
        console=console.Console(stderr=True),
        disable=quiet or not on_a_terminal,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1)
    started = time.monotonic()
    last_line = started

    def update(completed: float, note: str = "") -> None:
        nonlocal last_line
        bar.update(task, completed=completed, description=note)
        if quiet or on_a_terminal:
            return
        now = time.monotonic()
        if completed > done and now - last_line > seconds_between_lines:
            last_line = now
            seconds_left = (1 - completed) * (now - started) / (completed - done)
            log.info(f"{title} {completed:4.0%}  {seconds_left:.0f} s left  {note}".rstrip())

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
    rows: list[Any]  # each is a sequence of cells, one for each heading


def print_table(
    title: str,
    headings: Iterable[str],
    rows: Iterable[Iterable[object]],
    most_width: int = _WIDTH_IN_A_FILE,
) -> None:
    """Print a `Table`'s parts to standard output, or nothing at all if it has no rows. Its cells
    are folded if it is wider than the terminal, or elsewhere than `most_width` columns."""
    from rich.cells import cell_len, set_cell_size  # noqa: PLC0415 - slow to import

    head, *body = ([printable(cell) for cell in row] for row in (headings, *rows))
    if not body:
        return
    widths = [max(map(cell_len, column)) for column in zip(head, *body, strict=True)]
    width = sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1)
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else most_width

    print(title)
    if width > room:
        _print_folded(head, body, room)
    else:
        first, *others = (
            _COLUMN_GAP.join(map(set_cell_size, row, widths)) for row in (head, *body)
        )
        print("\n".join([first, "─" * width, *others]))
    print()


def _print_folded(headings: list[str], rows: list[list[str]], room: int) -> None:
    """Have rich fold a table's cells to fit. It takes far too long for tables that fit anyway."""
    from rich import box, console, table  # noqa: PLC0415 - slow to import

    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        drawn.add_column(heading, overflow="fold")
    for row in rows:
        drawn.add_row(*row)
    console.Console(markup=False, emoji=False, highlight=False, width=room).print(drawn)


def print_json(results: object) -> None:
    """Print results to standard output as one line of JSON, with dataclasses as objects."""
    print(json.dumps(results, default=dataclasses.asdict))


def _html_row(tag: str, cells: Iterable[object]) -> str:
    content = "".join(f"<{tag}>{html.escape(str(cell))}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"


def _html_table(table: Table) -> str:
    caption = f"<caption>{html.escape(table.title)}</caption>"
    head = _html_row("th", table.headings)
    body = "".join(_html_row("td", row) for row in table.rows)
    return f"<table>{caption}{head}{body}</table>"


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Tabular:
    """Each subclass is a frozen dataclass of results, shown as tables by commands and notebooks."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)

    def tables(self) -> list[Table]:
        """The results as tables for people to read."""
        # Unless a subclass knows better, that is one row with a column for each field.
        fields = vars(self)
        row = [f"{value:.3f}" if isinstance(value, float) else value for value in fields.values()]
        return [Table(title="", headings=tuple(fields), rows=[row])]

    def _repr_html_(self) -> str:
        return "".join(_html_table(table) for table in self.tables() if table.rows)
