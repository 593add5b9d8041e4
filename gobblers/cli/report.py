"""`gobblers report`: the tables, CSV files and plot of some scorecards."""

import dataclasses
import io
from importlib.util import find_spec
from typing import Annotated, Literal

from cyclopts import Parameter

from gobblers.cli.flags import SEVERAL, Folder, Reporting, Spec, listed, positional
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import GobblersError, log
from gobblers.support.outputs import write_output
from gobblers.support.settings import validated
from gobblers.training.experiments.card import Measure
from gobblers.training.experiments.comparison import TABLE_WIDTH, Comparison
from gobblers.training.experiments.report import report

JSON_VERSION = 1
_PLOT_DPI = 120


class ShowsComparison(Reporting):
    """A command that ends with the tables and the plot of a comparison."""

    measure: Measure = "exam_mistakes"
    """The measure that the plot shows."""
    against: Annotated[tuple[str, ...], SEVERAL, Parameter(metavar="COST")] = ()
    """The costs that the plot has a panel for: seconds, simulations or flops. By default it has the
    first two."""

    def costs(self) -> list[str]:
        """The checked words of `--against`."""
        words = listed(" ".join(self.against)) or ["seconds", "simulations"]
        costs: list[str] = validated(
            "--against", words, list[Literal["seconds", "simulations", "flops"]]
        )
        return costs

    def show(self, comparison: Comparison, plot_name: str) -> None:
        """Write the plot beside the CSV files, and then print the results."""
        try:
            self._write_plot(comparison, plot_name)
        except GobblersError as error:  # which must not cost the tables
            log.warning(f"WARNING: there is no plot: {error}")
        if self.json:
            results = dataclasses.asdict(comparison) | {"folder": str(comparison.folder)}
            print_json({"version": JSON_VERSION, **results})
        else:
            for table in comparison.tables():
                print_table(*table, most_width=TABLE_WIDTH)

    def _write_plot(self, comparison: Comparison, name: str) -> None:
        if not find_spec("matplotlib"):
            log.info('For a plot, run pip install ".[plot]" and this again.')
            return
        picture = io.BytesIO()
        comparison.plot(self.measure, self.costs()).savefig(picture, format="png", dpi=_PLOT_DPI)
        log.info(f"The plot is {write_output(comparison.folder / name, picture.getvalue())}.")


class Report(ShowsComparison):
    """Show the scorecards under some folders as tables, CSV files and a plot. It trains nothing.

    Example: `gobblers report runs/roots --against flops`

    Usual flags: --measure and --against choose the plot's axes, and --out the folder for its files.

    Runs are pooled only if they share their arm's folder, settings, code and cores.
    """

    folders: tuple[Folder, ...] = positional()
    """Folders that compare or a Scorecard has filled. All below them is read."""
    out: Folder | None = None
    """The folder for results.csv, differences.csv and report.png; by default the first."""
    baseline: Annotated[str | None, Parameter(metavar="ARM")] = None
    """The arm that the others' differences are from; by default the first."""
    positions: int | None = None
    """Show the exams of this size; by default the size that most runs last took."""
    simulations: int | None = None
    """Show the rows at this search budget; by default the one that most runs last had."""
    search: Spec | None = None
    """Show the rows that were examined with this net's search settings."""

    def run(self) -> None:
        """Read the scorecards, write the files, and print the results."""
        self.costs()
        comparison = report(
            self.folders,
            out=self.out,
            baseline=self.baseline,
            positions=self.positions,
            simulations=self.simulations,
            search=self.search,
        )
        self.show(comparison, "report.png")
