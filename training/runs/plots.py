"""The picture of a run's curves. This module needs the `plot` extra."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gobblers.training.runs.curves import STRENGTH, Curve

_CLOCK = "seconds/trained"


def _against_time(curves: dict[str, Curve], name: str) -> Curve:
    """A curve with the seconds of training in place of its iterations."""
    iterations, values = curves[name]
    return np.interp(iterations, *curves[_CLOCK]), values


def _draw_strength(axes: Axes, curves: dict[str, Curve], tier_elos: list[float]) -> None:
    for elo in tier_elos:
        axes.axhline(elo, color="grey", linewidth=0.6, linestyle=":")
    names = [f"tier {number}" for number in range(1, len(tier_elos) + 1)]
    axes.secondary_yaxis("right").set_ticks(tier_elos, names, color="grey")
    axes.plot(*_against_time(curves, STRENGTH), marker=".")
    axes.set(title="Strength of the net without search", ylabel="Elo, with random play at 0")


def _draw_losses(axes: Axes, curves: dict[str, Curve]) -> None:
    names = [name for name in curves if name.startswith("loss/")]
    lines = [axes.plot(*_against_time(curves, name), linewidth=1)[0] for name in names]
    legend = axes.legend(lines, [name.removeprefix("loss/") for name in names], loc="upper right")
    for text in legend.get_texts():
        text.set_parse_math(False)  # a user names the terms of their own loss
    axes.set(title="Terms of the loss")


def plot_curves(curves: dict[str, Curve], tier_elos: list[float]) -> Figure:
    """A run's strength beside that of some tiers, and its losses, against its training time."""
    figure = Figure(figsize=(10, 3.8))
    left, right = figure.subplots(1, 2)
    # Fixed margins, since a layout engine would draw everything twice.
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.14, top=0.91, wspace=0.3)
    _draw_strength(left, curves, tier_elos)
    _draw_losses(right, curves)
    for axes in (left, right):
        axes.set_xlabel("Seconds of training")
    return figure
