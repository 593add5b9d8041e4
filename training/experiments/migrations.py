"""Turns the comparisons of earlier releases into scorecards, without examining anything again.

They kept their rates in two ways. Up to 0.1.0, `ARM/seed-N.json` had them, in version 1 or 2, and
the costs were in the snapshots or in a `results.csv`. In 0.2.0 that CSV alone had everything.
"""

import contextlib
import csv
import dataclasses
import io
import json
import os
from pathlib import Path
from typing import Any

from gobblers.agents.checkpoint import Checkpoint
from gobblers.support import files
from gobblers.support.errors import GobblersError, expecting, log, quote
from gobblers.support.settings import validated
from gobblers.training.experiments.admission import settings_to_keep
from gobblers.training.experiments.card import (
    MEASURES,
    Card,
    Conditions,
    Costs,
    Measure,
    Row,
    arm_and_seed,
)
from gobblers.training.experiments.csv_files import (
    COST_COLUMNS,
    DIFFERENCES,
    RESULTS,
    Columns,
    as_csv,
)
from gobblers.training.experiments.measures import search_name
from gobblers.training.runs.folder import SCORECARD, RunFolder
from gobblers.training.runs.provenance import UNKNOWN

ORIGINALS = "before-scorecards"  # the folder that keeps the files of an earlier release
_USUAL = Conditions(exam_size=20_000, budget=32, search=None)
# Version 1's names for a rate, in the form of version 2. The gap is for the budget.
_FIRST_NAMES = {
    "mistakes": "exam@{}",
    "deep_mistakes": "deep@{}",
    "bare_mistakes": "exam@0",
    "bare_takes_wins": "takes_wins@0",
}


def _read_table(path: Path) -> tuple[list[Columns], bool]:
    """The rows of a `results.csv`, and whether it is still laid out as a release wrote it."""
    if not path.is_file():
        return [], False
    with files.reading(path) as file:
        content = file.read()
    text = content.decode("utf-8-sig", "replace")
    has_semicolons = text.startswith("arm;")  # as spreadsheets save it where commas are decimal
    reader = csv.DictReader(io.StringIO(text), delimiter=";" if has_semicolons else ",", restval="")
    try:
        rows = list(reader)
    except csv.Error:
        return [], False
    columns = list(reader.fieldnames or [])
    if not {"arm", "seed"} <= set(columns) or "code" in columns or any(None in r for r in rows):
        return [], False  # it is someone else's, or of this release
    ends_as_ours = columns[-1] in {*MEASURES, "failure"}
    return rows, ends_as_ours and as_csv(columns, rows) == content


def _number(cell: str) -> int | float | None:
    if not cell.strip():
        return None
    number = float(cell.replace(",", "."))
    return int(number) if number.is_integer() else number


def _costs_in(line: Columns) -> Costs:
    costs: dict[str, Any] = {name: _number(line.get(name, "")) for name in COST_COLUMNS}
    return Costs(**costs)


def _row_from(line: Columns, own_search: str) -> Row:
    """A line of the CSV. One of 0.1.0 does not say how large its exam was."""
    search = line.get("search") or own_search
    conditions = {
        "exam_size": _number(line.get("exam_size", "")),
        "budget": _number(line["budget"]),
        "search": search,
    }
    rates = {name: _number(line[name]) for name in MEASURES if line.get(name)}
    if "exam_mistakes" not in rates:
        raise GobblersError("it has no exam")
    row = {"costs": _costs_in(line), "conditions": conditions, "rates": rates}
    checked: Row = validated("a row", row | {"has_own_search": search == own_search}, Row)
    return checked


def _costs_at(iteration: int, run: RunFolder, known: list[Row]) -> Costs:
    for row in known:
        if row.costs.iteration == iteration:
            return row.costs
    try:
        history = Checkpoint.load(run.snapshot(iteration)).training
    except GobblersError:
        return Costs(iteration)
    return Costs(iteration, history["seconds"], history["positions"], history["simulations"])


def _rows_from_json(run: RunFolder, own_search: str, known: list[Row]) -> list[Row]:
    """The rows in a run's `seed-N.json`, with the costs that the `known` rows have."""
    stored = json.loads(files.read_text(run.path.with_suffix(".json")))
    rows = []
    for net, named in stored["nets"].items():
        budget = stored.get("simulations")
        found = {_FIRST_NAMES.get(name, name).format(budget): rate for name, rate in named.items()}
        costs = _costs_at(int(net.partition("-")[0]), run, known)
        is_last = "takes_wins@0" in found
        budgets = {int(name.partition("@")[2]) for name in found if name.startswith("exam@")}
        if is_last and "deep@0" not in found and len(budgets) > 1:  # 0 was only the bare exam
            budgets.discard(0)
        for budget in sorted(budgets):
            names: dict[Measure, str] = {
                "exam_mistakes": f"exam@{budget}",
                "deep_mistakes": f"deep@{budget}",
                "drawn_mistakes": f"drawn@{budget}",
            }
            if is_last:
                names |= {"bare_mistakes": "exam@0", "bare_takes_wins": "takes_wins@0"}
            rates = {measure: found[name] for measure, name in names.items() if name in found}
            rows.append(Row(costs, Conditions(stored["positions"], budget, own_search), rates))
    return rows


def _merged(of_table: list[Row], of_json: list[Row]) -> list[Row]:
    """Both files' rows, each once. The JSON's replace those of the table that lack a size."""
    rows = {(row.costs.iteration, row.conditions): row for row in of_table}
    for row in of_json:
        without_size = dataclasses.replace(row.conditions, exam_size=None)
        rows.pop((row.costs.iteration, without_size), None)
        rows.setdefault((row.costs.iteration, row.conditions), row)
    return sorted(rows.values(), key=lambda row: row.costs.iteration or 0)


def _usual(rows: list[Row]) -> Conditions:
    """The conditions to show by default: the usual budget if it was among them."""
    if not rows:
        return _USUAL
    last = max(reversed(rows), key=lambda row: (row.has_own_search, row.conditions.budget == 32))
    return (
        dataclasses.replace(last.conditions, search=None)
        if last.has_own_search
        else last.conditions
    )


def _card_of(run: RunFolder, lines: list[Columns]) -> Card | None:
    """The scorecard of an earlier release's run, or None if nothing was measured of it."""
    record = run.read_record()
    if record.made_by[0] != UNKNOWN:
        return None
    own_search = search_name(record.settings.search)
    rows = []
    for line in lines:
        try:
            if not line.get("failure"):
                with expecting("it holds something else than numbers"):
                    rows.append(_row_from(line, own_search))
        except GobblersError as error:
            log.warning(f"WARNING: a row of {quote(run.path)} in {RESULTS} is left out: {error}")
    with contextlib.suppress(GobblersError), expecting("it is damaged"):
        rows = _merged(rows, _rows_from_json(run, own_search, rows))
    failure = next(filter(None, (line.get("failure") for line in lines)), None)
    if not rows and failure is None:
        return None

    settings = settings_to_keep(record.settings)
    grid = [name for name in (lines[0] if lines else ()) if name in settings and lines[0][name]]
    return Card(
        usual=_usual(rows),
        rows=rows,
        is_finished=any("bare_takes_wins" in row.rates for row in rows),
        failure=failure,
        made_by=record.made_by,
        code=record.code,
        edited=record.edited,
        settings=settings,
        point={name: settings[name] for name in grid if name != "seed"},
    )


def _keep_originals(out: Path) -> None:
    """Move the files that an earlier release wrote out of the way of today's."""
    (out / ORIGINALS).mkdir(exist_ok=True)
    for name in (DIFFERENCES, "compare.png", RESULTS):
        if (out / name).is_file() and not (out / ORIGINALS / name).exists():
            os.rename(out / name, out / ORIGINALS / name)
    log.info(f"The earlier files are kept in {quote(out / ORIGINALS)}.")


def migrate(out: Path) -> None:
    """Give a scorecard to each run of an earlier release in `out/ARM/seed-N` that lacks one."""
    lines, is_as_written = _read_table(out / RESULTS)
    arms = list(dict.fromkeys(line["arm"] for line in lines))
    cards = {}
    for record in sorted(out.glob("[!.]*/seed-*/settings.json")):
        arm, seed = arm_and_seed(record.parent)
        if (record.parent / SCORECARD).exists():
            continue
        own = [line for line in lines if (line["arm"], line["seed"]) == (arm.name, str(seed))]
        has_rates = own or record.parent.with_suffix(".json").exists()
        if has_rates and (card := _card_of(RunFolder(record.parent), own)):
            card.order = (0, arms.index(arm.name) if arm.name in arms else len(arms))
            cards[record.parent] = card
    if not cards:
        return
    with files.writing(out), files.locked(out / files.LOCK):
        for folder, card in cards.items():
            if not (folder / SCORECARD).exists():
                card.save(folder)
        log.info(f"The runs of an earlier release in {quote(out)} now have scorecards.")
        if is_as_written:
            _keep_originals(out)
