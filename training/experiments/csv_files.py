"""`results.csv` and `differences.csv`. They are written for spreadsheets, and never read again."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Iterable
from typing import Any

from gobblers.training.experiments.card import MEASURES, Conditions, Costs
from gobblers.training.experiments.comparison import FINAL_KEYS, Arm, as_columns, shortened
from gobblers.training.experiments.pooling import Entry, origin_of
from gobblers.training.runs.provenance import distinct

Columns = dict[str, Any]
RESULTS = "results.csv"
DIFFERENCES = "differences.csv"
COST_COLUMNS = tuple(field.name for field in dataclasses.fields(Costs))
_AFTER_THE_GRID = (
    *("seed", *COST_COLUMNS, "budget", "search", "exam_size", *MEASURES),
    *("failure", "code", "own_code", "cores"),
)
_DIFFERENCE_COLUMNS = "arm baseline measure seeds difference low high search"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def result_rows(entry: Entry) -> list[Columns]:
    """A run's rows, or the one with its failure."""
    card = entry.card
    which = {"arm": entry.arm, **card.point, "seed": entry.seed}
    made = {
        "code": shortened(distinct(card.made_by, "trainer")),
        "own_code": origin_of(card).own_code.removeprefix("own code ") if card.code else "",
        "cores": shortened(distinct(card.made_by, "cores")),
    }
    if card.failure is not None:
        return [which | {"failure": card.failure} | made]
    return [which | as_columns(row) | made for row in card.rows]


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def as_csv(columns: Iterable[str], rows: list[Columns]) -> bytes:
    """A file's content."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode(errors="replace")


def results_csv(entries: list[Entry]) -> bytes:
    """Every row of some runs."""
    grid = dict.fromkeys(itertools.chain.from_iterable(entry.card.point for entry in entries))
    rows = [row for entry in entries for row in result_rows(entry)]
    return as_csv(["arm", *grid, *_AFTER_THE_GRID], rows)


def differences_csv(arms: dict[str, Arm], entries: list[Entry], wanted: Conditions) -> bytes:
    """Each arm minus the first, on each measure."""
    searches = {entry.arm: entry.rows(wanted)[-1].conditions.search for entry in entries}
    rows = []
    for name, arm in arms.items():
        for measure, key in FINAL_KEYS.items():
            if gap := arm.differences.get(key):
                rows.append(
                    {
                        "arm": name,
                        "baseline": next(iter(arms)),
                        "measure": measure,
                        "seeds": len(gap.values),
                        "difference": gap.mean,
                        "low": gap.low,
                        "high": gap.high,
                        "search": searches.get(name.partition(" [")[0]),
                    }
                )
    return as_csv(_DIFFERENCE_COLUMNS.split(), rows)
