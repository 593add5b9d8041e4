"""The plot of a comparison. This module needs the `plot` extra."""

from typing import Any

import numpy as np

from gobblers.support.errors import require_extra
from gobblers.training.evaluation.statistics import Mean, mean_of

require_extra("plot", "matplotlib")

from matplotlib import ticker  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402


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
