"""The results of `compare` and `report`, and their tables."""

import dataclasses
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.statistics import Mean, half_width_of
from gobblers.training.experiments.card import MEASURES, Measure, Row
from gobblers.training.runs.provenance import Provenance, distinct

TABLE_WIDTH = 100  # columns
HEADINGS: dict[Measure, str] = {
    "exam_mistakes": "Exam",
    "deep_mistakes": "Deep census",
    "drawn_mistakes": "Drawn census",
    "bare_mistakes": "Bare exam",
    "bare_takes_wins": "Bare wins",
}
FINAL_KEYS = {measure: measure.removeprefix("exam_") for measure in MEASURES}  # in `Arm.final`
COSTS = ("seconds", "simulations", "flops")
_SHORT_DIGEST = 7  # characters, as git shows a commit


def as_columns(row: Row) -> dict[str, Any]:
    """A row by the columns of `results.csv`, without those that it has nothing for."""
    conditions = row.conditions
    columns = dataclasses.asdict(row.costs) | {
        "budget": conditions.budget,
        "search": conditions.search,
        "exam_size": conditions.exam_size,
    }
    columns |= {name: row.rates.get(name) for name in MEASURES}
    return {name: value for name, value in columns.items() if value is not None}


def shortened(digests: Sequence[object]) -> str:
    """Some digests or versions for people to read, each of which may be unknown."""
    return ", then ".join(str(each or "unknown")[:_SHORT_DIGEST] for each in digests)


@dataclasses.dataclass(frozen=True)
class Point:
    """A snapshot's measures, and the training that it had had. A cost that is unknown is None."""

    iteration: int | None
    seconds: float | None
    simulations: float | None
    mistakes: float
    """On the exam."""
    flops: float | None
    rates: dict[str, float]
    """All its measures, by their columns in `results.csv`."""


@dataclasses.dataclass(frozen=True)
class Arm:
    """Some runs that differ only in their seeds, without those that failed."""

    final: dict[str, Mean]
    """Of the last nets, as far as all have them: `mistakes` on the exam, `deep_mistakes` and
    `drawn_mistakes` on samples of those censuses, `bare_mistakes` and `bare_takes_wins` with no
    search, and the `seconds`, `simulations` and `flops` of training."""
    curves: list[list[Point]]
    """For each seed, its snapshots."""
    differences: dict[str, Mean]
    """Each of those rates minus the baseline's, seed by seed. The baseline has none."""
    seeds: list[int | None]
    """The seed of each curve. A run has none unless its folder is named `seed-N`."""
    label: str
    """Its name, and in brackets whatever else sets it apart, such as other code."""
    has_our_search: bool
    """Whether its players were examined at the report's budget. If not, they played as they are."""
    made_by: list[Provenance]
    """The versions, digests and cores of its runs, each once."""


def _with_error(figure: Mean | None, sign: str = "") -> str:
    """A mean rate in percent, with half the width of its interval."""
    if figure is None:
        return ""
    mean = f"{100 * figure.mean:{sign}z.2f}"
    if len(figure.values) == 1:
        return mean
    error = 100 * half_width_of(figure.values)
    return f"{mean} ±{error:.2f}" if error < 10 else f"{mean} ±{error:.0f}"


def _cost(arm: Arm, name: str) -> str:
    if name not in arm.final:
        return ""
    mean = arm.final[name].mean
    return {"seconds": f"{mean:.1f}", "simulations": f"{mean:,.0f}", "flops": f"{mean:.1e}"}[name]


class Comparison(Tabular):
    """The results of `compare` or of `report`."""

    seeds: int
    """The most that an arm has."""
    positions: int
    """The size of the exam."""
    simulations: int
    """The budget at which the nets were examined."""
    arms: dict[str, Arm]
    """The arms by name, with the baseline first. Runs of one name that cannot be pooled are
    several arms, by their labels."""
    rows: list[dict[str, Any]] = dataclasses.field(repr=False)
    """These arms' rows of `results.csv`. The one row of a run that failed has its `failure`."""
    left_out: list[tuple[str, int | None, str]]
    """The arm, the seed and the reason, for each run that is in no mean."""
    folder: Path = dataclasses.field(compare=False)
    """Where the CSV files are."""

    def plot(
        self,
        measure: str = "exam_mistakes",
        against: str | Sequence[str] = ("seconds", "simulations"),
    ) -> Any:
        """A matplotlib figure of a measure, named as its column, with bands over the seeds. It has
        a panel for each cost that it is `against`: `seconds`, `simulations` or `flops`."""
        from gobblers.training.experiments.plots import plot_comparison  # noqa: PLC0415 - an extra

        return plot_comparison(self, measure, [against] if isinstance(against, str) else against)

    def tables(self) -> list[Table]:
        """The arms' means, their differences, their costs and code, and the runs left out."""
        keys = FINAL_KEYS.values()
        arms = list(self.arms.values())
        means = [(arm.label, *(_with_error(arm.final.get(key)) for key in keys)) for arm in arms]
        gaps = [
            (arm.label, *(_with_error(arm.differences.get(key), "+") for key in keys))
            for arm in arms[1:]
        ]
        costs = [
            (
                arm.label,
                len(arm.seeds),
                *(_cost(arm, name) for name in COSTS),
                shortened(distinct(arm.made_by, "cores")),
                shortened(distinct(arm.made_by, "trainer")),
            )
            for arm in arms
        ]
        title = f"Mistakes of the last nets at {self.simulations} simulations, in percent"
        if self.seeds > 1:
            title += ", with 95% intervals"
        title += "\nBare means without search. Bare wins are the wins on the spot that a net takes."
        if unsearched := [arm.label for arm in arms if not arm.has_our_search]:
            remark = f"These play as they are, without our search: {', '.join(unsearched)}"
            title += "\n" + textwrap.fill(remark, TABLE_WIDTH)
        headings = ("Arm", *HEADINGS.values())
        cost_headings = ("Arm", "Seeds", "Seconds", "Simulations", "FLOPs", "Cores", "Our code")
        left_out = [(arm, "" if seed is None else seed, why) for arm, seed, why in self.left_out]
        return [
            Table(title, headings, means),
            Table("Each arm minus the first, in points, paired by seed", headings, gaps),
            Table("Training", cost_headings, costs),
            Table("Runs that failed or are left out", ("Arm", "Seed", "Cause"), left_out),
        ]
