"""`report`: the table and the CSV files of the scorecards under some folders."""

import collections
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.support import files
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath
from gobblers.support.outputs import write_output
from gobblers.support.settings import unknown
from gobblers.training.evaluation.positions import check_count
from gobblers.training.experiments import csv_files
from gobblers.training.experiments.card import Card, Conditions, arm_and_seed, read_card
from gobblers.training.experiments.comparison import Comparison
from gobblers.training.experiments.measures import as_search, search_name
from gobblers.training.experiments.migrations import migrate
from gobblers.training.experiments.pooling import Entry, pooled, reason_to_leave_out
from gobblers.training.runs.folder import SCORECARD


def _cards_under(top: Path) -> dict[Path, Card]:
    """The scorecards in and below a folder, by their runs' folders. Older runs get theirs first."""
    if not top.is_dir():
        raise GobblersError(f"there is no folder {quote(top)}")
    records = [*top.glob("**/seed-*/settings.json"), *top.glob("settings.json")]
    for comparison in {record.parent.parent.parent for record in records}:
        migrate(comparison)
    cards = {}
    for file in top.rglob(SCORECARD):
        is_hidden = any(part.startswith(".") for part in file.relative_to(top).parts)
        try:
            if not is_hidden and (card := read_card(file.parent)):
                cards[file.parent] = card
        except GobblersError as error:  # which must not hide the other runs
            log.warning(f"WARNING: {error}")
    return cards


def _names_of(arms: list[Path]) -> dict[Path, str]:
    """Each arm's name: its folder's, with as many of the folders above as tell it from others."""

    def ending(arm: Path, parts: int) -> str:
        return "/".join(arm.parts[-parts:])

    names = {}
    for arm in arms:
        others = [other for other in arms if other.name == arm.name and other != arm]
        parts = 1
        while any(ending(other, parts) == ending(arm, parts) for other in others):
            parts += 1
        names[arm] = ending(arm, parts)
    return names


def entries_under(folders: Iterable[Path]) -> list[Entry]:
    """The runs under some folders, by those folders, by when their arms began, and by seed."""
    runs: dict[Path, dict[int | None, Card]] = {}
    for top in folders:
        cards = _cards_under(Path(os.path.abspath(top)))
        for folder in sorted(cards, key=lambda folder: (cards[folder].order, folder)):
            arm, seed = arm_and_seed(folder)
            runs.setdefault(arm, {})[seed] = cards[folder]
    names = _names_of(list(runs))
    return [
        Entry(names[arm], seed, cards[seed])
        for arm, cards in runs.items()
        for seed in sorted(cards, key=lambda seed: seed or 0)
    ]


def summed_up(
    shown: list[Entry],
    everything: list[Entry],
    wanted: Conditions,
    out: Path,
    baseline: str | None = None,
) -> Comparison:
    """The comparison of the `shown` runs. It writes their differences, and the rows of all.

    A `baseline` names the arm whose runs are shown first. It is an error if all are left out.
    """
    reasons = [reason_to_leave_out(entry, wanted, shown) for entry in shown]
    usable = [entry for entry, reason in zip(shown, reasons, strict=True) if reason is None]
    left_out = [
        (entry.arm, entry.seed, reason)
        for entry, reason in zip(shown, reasons, strict=True)
        if reason is not None
    ]
    if baseline is not None and not any(entry.arm == baseline for entry in usable):
        raise GobblersError(f"the baseline {quote(baseline)} is left out: {reasons[0]}")
    arms = pooled(usable, wanted)
    with files.writing(out):
        out.mkdir(parents=True, exist_ok=True)
    results = write_output(out / csv_files.RESULTS, csv_files.results_csv(everything))
    write_output(out / csv_files.DIFFERENCES, csv_files.differences_csv(arms, usable, wanted))
    log.info(f"The rows are in {results}.")
    if not arms:
        have_failed = all(entry.card.failure for entry in shown)
        lack = "every run has failed" if have_failed else "no run can be shown"
        raise GobblersError(f"{lack}; the first, because {left_out[0][2]}")
    return Comparison(
        seeds=max(len(arm.seeds) for arm in arms.values()),
        positions=wanted.exam_size or 0,
        simulations=wanted.budget or 0,
        arms=arms,
        rows=[row for entry in shown for row in csv_files.result_rows(entry)],
        left_out=left_out,
        folder=out,
    )


def _most_usual(entries: list[Entry]) -> Conditions:
    """The conditions that most of the runs were last examined under."""
    examined = [entry for entry in entries if entry.card.rows] or entries
    return collections.Counter(entry.card.usual for entry in examined).most_common(1)[0][0]


def report(
    folders: AnyPath | Iterable[AnyPath],
    *more_folders: AnyPath,
    out: AnyPath | None = None,
    baseline: str | None = None,
    positions: int | None = None,
    simulations: int | None = None,
    search: SearchSettings | AnyPath | None = None,
) -> Comparison:
    """Sum up the scorecards under some folders. It trains and examines nothing.

    It writes `results.csv` and `differences.csv` into `out`, by default the first folder. The
    differences are from the arm named `baseline`, by default the first. Runs are pooled only if
    they share their arm's folder, settings, code and cores; else each kind is an arm with a label.

    `positions`, `simulations` and `search` pick the rows that were examined in that way, by default
    as most runs last were. A run that has no such row is listed as left out.
    """
    given = [folders] if isinstance(folders, str | os.PathLike) else list(folders)
    tops = [files.user_path(folder) for folder in (*given, *more_folders)]
    if not tops:
        raise GobblersError("report needs a folder with scorecards")
    picked: dict[str, object] = {}
    if positions is not None:
        picked["exam_size"] = check_count(positions)
    if simulations is not None:
        picked["budget"] = check_simulations(simulations)
    if common := as_search(search):
        picked["search"] = search_name(common)

    entries = entries_under(tops)
    if not entries:
        where = " or ".join(map(quote, tops[:3]))
        raise GobblersError(f"there is no scorecard under {where}; compare and Scorecard make them")
    names = dict.fromkeys(entry.arm for entry in entries)
    if baseline is not None and baseline not in names:
        raise unknown("arm", baseline, names)
    shown = sorted(entries, key=lambda entry: entry.arm != baseline)
    wanted = dataclasses.replace(_most_usual(entries), **picked)  # type: ignore[arg-type]
    folder = tops[0] if out is None else files.user_path(out)
    return summed_up(shown, entries, wanted, folder, baseline)
