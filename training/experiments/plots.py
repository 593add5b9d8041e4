"""The plot of a comparison. This module needs the `plot` extra."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from gobblers.support.errors import GobblersError, require_extra
from gobblers.support.settings import validated
from gobblers.training.evaluation.statistics import mean_of
from gobblers.training.experiments.card import Measure
from gobblers.training.experiments.comparison import Arm, Comparison

require_extra("plot", "matplotlib")

from matplotlib import ticker  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Cost = Literal["seconds", "simulations", "flops"]
_COST_LABELS = {
    "seconds": "Seconds of training",
    "simulations": "Simulations in self-play",
    "flops": "Floating-point operations in training",
}
_MEASURE_LABELS: dict[Measure, str] = {
    "exam_mistakes": "Exam mistakes at {} simulations",
    "deep_mistakes": "Deep census mistakes at {} simulations",
    "drawn_mistakes": "Drawn census mistakes at {} simulations",
    "bare_mistakes": "Exam mistakes without search",
    "bare_takes_wins": "Wins on the spot taken without search",
}
_LABEL_WIDTH = 36  # characters
_TITLE_WIDTH = 70  # characters
_POINTS = 40  # on a mean curve
_MARGIN = 1.5  # a factor, since the axes are logarithmic
_COLOURS = 10  # that matplotlib has; after those the dashes change
_DASHES = ("-", "--", ":")


def _curves(arm: Arm, measure: str, cost: str) -> list[np.ndarray]:
    """Each seed's costs and rates as `[2, points]`, where it has both."""
    curves = []
    for points in arm.curves:
        known = [point for point in points if getattr(point, cost) and measure in point.rates]
        if known:
            curves.append(np.array([(getattr(p, cost), p.rates[measure]) for p in known]).T)
    return curves


def _draw_arm(axes: "Axes", curves: list[np.ndarray], number: int, floor: float) -> "Line2D":
    """The mean rate at equal costs, with its interval. Each seed's curve is read off between its
    snapshots, and stays level after its last, so the mean ends at that of the last nets."""
    first = max(costs[0] for costs, _ in curves)
    last = max(costs[-1] for costs, _ in curves)
    grid = np.geomspace(first, last, _POINTS)
    by_seed = [np.interp(np.log(grid), np.log(costs), rates) for costs, rates in curves]
    means = [mean_of(rates) for rates in np.transpose(by_seed)]
    colour = f"C{number % _COLOURS}"
    if len(curves) > 1:
        low, high = np.array([(mean.low, mean.high) for mean in means]).T.clip(floor)
        axes.fill_between(grid, low, high, color=colour, alpha=0.15, linewidth=0)
        if first == last:  # a band of no width would not show
            axes.vlines(last, low[-1], high[-1], color=colour, alpha=0.4)
    dashes = _DASHES[number // _COLOURS % len(_DASHES)]
    line = [max(mean.mean, floor) for mean in means]
    return axes.plot(grid, line, color=colour, linestyle=dashes, marker="o", markevery=[-1])[0]


def _format_axes(axes: "Axes", cost: str, lowest: float, highest: float) -> None:
    axes.set(xscale="log", yscale="log", xlabel=_COST_LABELS[cost], ylim=(lowest, highest))
    if cost != "flops":  # which is clearer in powers of ten
        axes.xaxis.set(major_locator=ticker.LogLocator(subs=(1, 3)), minor_formatter="")
        axes.xaxis.set_major_formatter("{x:g}" if cost == "seconds" else ticker.EngFormatter())
    axes.yaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 5)), minor_formatter="")
    axes.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    axes.grid(alpha=0.3)


def plot_comparison(comparison: Comparison, measure_name: str, against: Sequence[str]) -> Figure:
    """A measure of each arm against some costs, with a panel for each."""
    measure: Measure = validated("measure", measure_name, Measure)
    costs: list[str] = validated("against", list(against), list[Cost])
    arms = list(comparison.arms.values())
    panels = {cost: [_curves(arm, measure, cost) for arm in arms] for cost in costs}
    panels = {cost: by_arm for cost, by_arm in panels.items() if any(by_arm)}
    if not panels:
        raise GobblersError(f"no run has both {measure} and its {' or '.join(costs)} to plot")
    drawn = [curve for by_arm in panels.values() for curves in by_arm for curve in curves]
    rates = np.concatenate([curve[1] for curve in drawn])
    floor = max(rates.min(), 1 / max(comparison.positions, 1)) / _MARGIN  # where 0 is drawn

    figure = Figure(figsize=(3 + 4.5 * len(panels), 4.4), layout="constrained")
    lines = {}
    for place, (cost, by_arm) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        for number, curves in enumerate(by_arm):
            if curves:
                lines[number] = _draw_arm(axes, curves, number, floor)
        _format_axes(axes, cost, floor, _MARGIN * max(rates.max(), floor))
    figure.axes[0].set_ylabel(_MEASURE_LABELS[measure].format(comparison.simulations))

    numbers = sorted(lines)
    labels = [textwrap.fill(arms[number].label, _LABEL_WIDTH) for number in numbers]
    legend = figure.legend([lines[n] for n in numbers], labels, loc="outside right center")
    for text in legend.get_texts():
        text.set_parse_math(False)
    title = "Means over the seeds, with 95% intervals"
    if comparison.seeds == 1:
        title = "One seed, so no intervals"
    if unsearched := [arms[n].label for n in numbers if not arms[n].has_our_search]:
        title += "\n" + textwrap.fill(f"Without our search: {', '.join(unsearched)}", _TITLE_WIDTH)
    if missing := [arm.label for number, arm in enumerate(arms) if number not in lines]:
        title += f"\nWithout such figures: {', '.join(missing)}"
    figure.suptitle(title, parse_math=False)
    return figure
