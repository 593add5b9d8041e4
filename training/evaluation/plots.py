"""Plots of a ladder's report and of a comparison. This module needs the `plot` extra."""

from typing import Any

import numpy as np

from gobblers.errors import printable, require_extra
from gobblers.training.evaluation.statistics import Mean, mean_of
from gobblers.training.evaluation.tiers import LadderReport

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


def _over_seeds(curves: list[list[Any]], cost: str) -> tuple[np.ndarray, list[Mean]]:
    """The mean mistakes at equal costs. Each seed's curve is read off between its snapshots, and
    stays level after its last, so the mean ends at that of the last nets."""
    spent = [np.log([max(getattr(p, cost), 1e-3) for p in points]) for points in curves]
    grid = np.linspace(max(costs[0] for costs in spent), max(costs[-1] for costs in spent), 40)
    mistakes = ([p.mistakes for p in points] for points in curves)
    rates = [np.interp(grid, x, y) for x, y in zip(spent, mistakes, strict=True)]
    return np.exp(grid), [mean_of(column) for column in np.transpose(rates)]


def plot_comparison(arms: dict[str, list[list[Any]]], positions: int, simulations: int) -> Figure:
    """Mistakes against time and simulations. Each arm has a list of points for each seed."""
    figure, seeds = Figure(figsize=(11, 4.4), layout="constrained"), max(map(len, arms.values()))
    rates = [p.mistakes for curves in arms.values() for c in curves for p in c]
    floor = max(min(rates), 1 / positions) / 1.5
    labels = {"seconds": "Seconds of training", "simulations": "Simulations in self-play"}
    for axes, (cost, label) in zip(figure.subplots(1, 2, sharey=True), labels.items(), strict=True):
        for number, curves in enumerate(arms.values()):
            grid, means = _over_seeds(curves, cost)
            style = {"color": f"C{number % 10}", "linestyle": ("-", "--", ":")[number // 10 % 3]}
            line = [max(m.mean, floor) for m in means]
            axes.loglog(grid, line, marker=".", markevery=[-1], **style)
            if seeds > 1:
                low, high = np.array([(m.low, m.high) for m in means]).T.clip(floor)
                axes.fill_between(grid, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xlabel=label, ylim=(floor, 1.5 * max(*rates, floor)))
        axes.xaxis.set_major_formatter(ticker.EngFormatter() if cost != "seconds" else "{x:g}")
        axes.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        for axis, ticks in ((axes.xaxis, (1, 3)), (axes.yaxis, (1, 2, 5))):
            axis.set(major_locator=ticker.LogLocator(subs=ticks), minor_formatter="")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(f"Exam mistakes at {simulations} simulations")
    figure.legend(figure.axes[0].lines, list(arms), loc="outside right upper")
    several = f"Means over {seeds} seeds, with 95% intervals"
    figure.suptitle(several if seeds > 1 else "One seed, so no intervals")
    return figure
