"""The plots of a ladder, and of the people who played it. They need the `plot` extra."""

from gobblers.support.errors import printable, require_extra
from gobblers.training.evaluation.people_reports import PeopleReport
from gobblers.training.evaluation.tier_report import LadderReport

require_extra("plot", "matplotlib")

from matplotlib import ticker  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

_MOST_TICKS = 12  # so that each tier or streak of a shipped ladder has its own
_SEAT_SHIFT = 0.05  # of a tier's two seats from its place, so that their intervals stand apart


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


def plot_people(report: PeopleReport) -> Figure:
    """The chance that was ordered against each tier, and the share that the people won."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    ordered = {each.tier: each.ordered for each in report.pairings if each.ordered is not None}
    if ordered:
        tiers, chances = zip(*ordered.items(), strict=True)
        axes.plot(tiers, chances, "_--", color="grey", markersize=22, label="ordered")
    for starts, marker, label in ((True, "o", "they start"), (False, "s", "the tier starts")):
        seat = [each for each in report.pairings if each.human_starts == starts]
        if not seat:
            continue
        places = [each.tier + (-_SEAT_SHIFT if starts else _SEAT_SHIFT) for each in seat]
        won = [each.won for each in seat]
        errors = [[each.rate - each.low for each in won], [each.high - each.rate for each in won]]
        rates = [each.rate for each in won]
        axes.errorbar(places, rates, errors, fmt=marker, capsize=3, label=f"won when {label}")
    title = f"Ordered and achieved in {report.rounds:,} rounds, with 95% intervals"
    axes.set(title=title, xlabel="Tier", ylabel="Rounds won", ylim=(-0.03, 1.03))
    axes.set_xticks(sorted({each.tier for each in report.pairings}))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(xmax=1))
    axes.grid(alpha=0.3)
    axes.legend()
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
