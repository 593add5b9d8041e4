"""The plot of a ladder's report. This module needs the `plot` extra."""

from gobblers.support.errors import printable, require_extra
from gobblers.training.evaluation.tier_report import LadderReport

require_extra("plot", "matplotlib")

from matplotlib import ticker  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

_MOST_TICKS = 12  # so that each tier or streak of a shipped ladder has its own


def plot_ladder(report: LadderReport) -> Figure:
    """The tiers' ratings and habits, and the streaks that simulated players reach."""
    figure = Figure(figsize=(12, 5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    _draw_ratings(left, report)
    _draw_habits(middle, report)
    _draw_streaks(right, report)
    for axes in figure.axes:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(_MOST_TICKS, integer=True))
        axes.grid(alpha=0.3)
    return figure


def _draw_ratings(axes: Axes, report: LadderReport) -> None:
    numbers = [tier.number for tier in report.tiers]
    elos = [tier.rating.elo for tier in report.tiers]
    axes.plot(numbers, elos, marker="o")
    axes.set(title="Elo, with random at 0", xlabel="Tier")


def _draw_habits(axes: Axes, report: LadderReport) -> None:
    numbers = [tier.number for tier in report.tiers]
    for name in report.tiers[0].habits:
        rates = [tier.habits[name].rate for tier in report.tiers]
        axes.plot(numbers, rates, marker="o", label=name.replace("_", " "))
    axes.set(title="Habits", xlabel="Tier")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(xmax=1))
    _add_legend_below(axes)


def _draw_streaks(axes: Axes, report: LadderReport) -> None:
    for name, player in report.streaks.items():
        axes.plot(player.reached, marker="o", label=name)
    axes.set(title="Simulated runs that reach a streak", xlabel="Streak")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(xmax=1))
    _add_legend_below(axes)


def _add_legend_below(axes: Axes) -> None:
    """Name each line. A player's name may hold anything, so it is shown as plain text."""
    names = [printable(line.get_label()) for line in axes.lines]
    legend = axes.legend(axes.lines, names, loc="upper left", bbox_to_anchor=(0, -0.15), ncols=2)
    for text in legend.get_texts():
        text.set_parse_math(False)
