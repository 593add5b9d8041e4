"""Pictures of reports. This module needs the `plot` extra."""

import numpy as np

from gobblers._base import require_extra
from gobblers.training.evaluation._tiers import LadderReport

require_extra("plot", "matplotlib")

from matplotlib.figure import Figure  # noqa: E402
from matplotlib.ticker import PercentFormatter  # noqa: E402

__all__ = ["plot_ladder"]


def plot_ladder(report: LadderReport) -> Figure:
    """The tiers' ratings and habits, and the streaks that simulated players reach."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    ratings, habits, streaks = figure.subplots(1, 3)
    numbers = [tier.number for tier in report.tiers]
    low, elo, high = np.transpose(
        [(t.rating.low, t.rating.elo, t.rating.high) for t in report.tiers]
    )
    ratings.errorbar(numbers, elo, np.abs([elo - low, high - elo]), marker="o", capsize=3)
    ratings.set(title="Elo, with random at 0", xlabel="Tier", xticks=numbers)
    for name in report.tiers[0].habits:
        rates = [tier.habits[name].rate for tier in report.tiers]
        habits.plot(numbers, rates, marker="o", label=name.replace("_", " "))
    habits.set(title="Habits", xlabel="Tier", xticks=numbers)
    for name, player in report.streaks.items():
        streaks.plot(player.reached, marker="o", label=name)
    streaks.set(title="Simulated players' runs that reach a streak", xlabel="Streak")
    for axes in (habits, streaks):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    return figure
