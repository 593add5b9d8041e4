"""The plot of a ladder's report. This module needs the `plot` extra."""

from gobblers.support.errors import printable, require_extra
from gobblers.training.evaluation.tier_report import LadderReport

require_extra("plot", "matplotlib")

from matplotlib import artist, ticker  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402


def plot_ladder(report: LadderReport) -> Figure:
    """The tiers' ratings and habits, and the streaks that simulated players reach."""
    figure = Figure(figsize=(12, 5), layout="constrained")
    ratings, habits, streaks = figure.subplots(1, 3)
    numbers = [tier.number for tier in report.tiers]
    ratings.plot(numbers, [tier.rating.elo for tier in report.tiers], marker="o")
    ratings.set(title="Elo, with random at 0", xlabel="Tier")
    for name in report.tiers[0].habits:
        rates = [tier.habits[name].rate for tier in report.tiers]
        habits.plot(numbers, rates, marker="o", label=name.replace("_", " "))
    habits.set(title="Habits", xlabel="Tier")
    for name, player in report.streaks.items():
        streaks.plot(player.reached, marker="o", label=name)
    streaks.set(title="Simulated runs that reach a streak", xlabel="Streak")
    for axes in (habits, streaks):
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        names = [printable(line.get_label()) for line in axes.lines]
        key = axes.legend(axes.lines, names, loc="upper left", bbox_to_anchor=(0, -0.15), ncols=2)
        artist.setp(key.get_texts(), parse_math=False)  # a player's name is text
    for axes in figure.axes:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(12, integer=True))
        axes.grid(alpha=0.3)
    return figure
