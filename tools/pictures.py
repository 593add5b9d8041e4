"""Draws the manual's pictures into `docs/pictures/`, from the results that `tools.results` kept.

`make docs` calls it. It trains and measures nothing.
"""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gobblers.agents import SearchPlayer, load_player
from gobblers.agents.mcts.inspection import tree_picture
from gobblers.agents.players import NetPlayer, evaluator_of
from gobblers.env import parse_position
from gobblers.training import PRESETS
from tools.results import RESULTS

PICTURES = Path(__file__).resolve().parent.parent / "docs/pictures"
_MEASURES = {"exam": "The exam", "deep": "The deep census"}
_BLUE, _ORANGE, _GREY = "#1f63c4", "#d9730d", "#777777"
_TRAINERS = {"ours-1": ("Gobblers", _BLUE), "mctx-5": ("Gumbel AlphaZero on mctx", _ORANGE)}
_CURVE_POINTS = 24
_LEAST_RATE = 0.0002  # where a rate of 0 is drawn on a logarithmic axis
_ABLATIONS = {
    "default": "The default",
    "no-restarts": "Every game from the empty board",
    "no-walkers": "No walkers",
    "no-scatter": "No scattered pieces, and so no walkers",
    "no-random-boards": "No random boards",
    "no-end-at-proof": "Games go on after a proof",
    "no-inner-nodes": "Only roots are samples",
    "no-canonical": "All eight orientations",
    "no-random-moves": "No random safe moves",
    "no-blunders": "No blunders",
    "keep-all": "Unsurprising positions are kept too",
    "td-lambda": "TD(0.8) as the value target",
    "no-look-ahead": "No look-ahead by the rules",
    "no-proofs": "No proofs",
    "puct-root": "PUCT at the root",
    "adamw": "AdamW instead of Muon",
    "no-ema": "No moving average of the weights",
    "alphazero": "The textbook method (preset alphazero)",
}
_SEARCHED = ".,.,./M,.,./l,L,Sl light 5"


def _results(name: str) -> Any:
    return json.loads((RESULTS / name).read_text())


def _in_percent(axis: Any, subs: tuple[int, ...] = (1, 3)) -> None:
    """Label a logarithmic axis of rates."""
    axis.set(major_locator=ticker.LogLocator(subs=subs), minor_formatter="")
    axis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")


def _draw_trainer(axes: Axes, seeds: list[Any], measure: str, label: str, colour: str) -> None:
    """The mean of some seeds' curves, in a band from the least to the most."""
    first = max(curve[0]["seconds"] for curve in seeds)
    last = min(curve[-1]["seconds"] for curve in seeds)
    times = np.geomspace(first, last, _CURVE_POINTS)
    rates = np.array(
        [
            np.interp(times, [p["seconds"] for p in each], [p[measure] for p in each])
            for each in seeds
        ]
    ).clip(_LEAST_RATE)
    axes.fill_between(times, rates.min(axis=0), rates.max(axis=0), color=colour, alpha=0.2, lw=0)
    axes.plot(times, rates.mean(axis=0), color=colour, label=label, linewidth=2)


def learning_curves() -> Figure:
    """Our mistakes and the peer's against the time of training."""
    curves = _results("curves.json")
    untrained = _results("untrained.json")["default"]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(1, 2), _MEASURES.items(), strict=True):
        for arm, (label, colour) in _TRAINERS.items():
            _draw_trainer(axes, curves[arm], measure, label, colour)
        axes.axhline(untrained[measure], color=_GREY, linestyle=":", label="Random weights")
        axes.set(title=title, xscale="log", yscale="log", xlim=(0.5, 320))
        axes.set_xlabel("Seconds of training on two cores")
        axes.set_xticks([1, 3, 10, 30, 60, 300], ["1", "3", "10", "30", "60", "300"])
        _in_percent(axes.yaxis)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Won positions thrown away")
    figure.legend(handles=figure.axes[0].lines, loc="outside upper center", ncols=3, frameon=False)
    return figure


def ablations() -> Figure:
    """The mistakes after a minute, with one choice of the default changed in each row."""
    with (RESULTS / "ablations.csv").open() as file:
        arms = {row["arm"]: row for row in csv.DictReader(file)}
    names = sorted(arms, key=lambda name: (name != "default", float(arms[name]["deep"])))
    untrained = _results("untrained.json")["alphazero"]
    labels = [*(_ABLATIONS.get(name, name) for name in names), "Its search with random weights"]

    figure = Figure(figsize=(10, 5.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
        rates = np.array([float(arms[name][measure]) for name in names]) / 100
        errors = np.array([float(arms[name][f"{measure}_error"]) for name in names]) / 100
        below = rates - (rates - errors).clip(_LEAST_RATE)
        axes.axvline(rates[0], color=_GREY, linestyle=":")
        axes.errorbar(rates, range(len(names)), xerr=[below, errors], fmt="o", color=_BLUE)
        axes.plot(untrained[measure], len(names), "o", color=_GREY)
        for row, rate in enumerate([*rates, untrained[measure]]):
            text = f"{rate:.2%}" if rate < 0.1 else f"{rate:.0%}"
            axes.annotate(text, (1.01, row), xycoords=("axes fraction", "data"), va="center")
        axes.set(title=title, xscale="log", xlabel="Won positions thrown away, with 95% intervals")
        _in_percent(axes.xaxis, subs=(1,))
        axes.grid(alpha=0.3)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].invert_yaxis()
    return figure


def ladder() -> Figure:
    """Simulated players' chances against the default ladder, and its tiers' habits."""
    results = _results("ladder.json")
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name in ("perfect", "lookahead:4", "lookahead:2", "casual"):
        left.plot(results["chances"][name], marker="o", label=name)
    left.set(title="Rounds won by simulated players")
    left.set_xlabel("Streak (the player starts at even ones)")
    for name in ("takes_wins", "punishes", "defends", "takes_centre"):
        rates = results["habits"][name]
        right.plot(range(1, len(rates) + 1), rates, marker="s", label=name.replace("_", " "))
    right.set(title="How often a tier has each habit", xlabel="Tier")
    for axes in (left, right):
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(xmax=1))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.grid(alpha=0.3)
    return figure


def loop() -> Figure:
    """The diagram of the training loop."""
    steps = {  # each at its corner, with what it hands to the next
        (0, 1): ("The net", "guesses the good moves,\nand who is ahead"),
        (1, 1): ("The search", "looks ahead, and so\nfinds better moves"),
        (1, 0): ("Self-play", "plays games with the search,\nand keeps them in the replay"),
        (0, 0): ("The learner", "moves the net's guesses towards\nwhat the search found"),
    }
    handed_on = ["priors, values", "a policy for\neach position", "samples", "new weights"]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(-0.4, 1.4), ylim=(-0.35, 1.35))
    axes.set_axis_off()
    frame = {"boxstyle": "round,pad=0.7", "facecolor": "#e6eefb", "edgecolor": _BLUE}
    boxes = []
    for (x, y), (title, words) in steps.items():
        boxes.append(axes.text(x, y, f"\n{words}", ha="center", va="center", bbox=frame))
        axes.annotate(title, (0.5, 1), xycoords=boxes[-1], ha="center", va="top", weight="bold")
    corners = list(steps)
    for number, words in enumerate(handed_on):
        following = (number + 1) % len(corners)
        ends = {
            "patchA": boxes[number].get_bbox_patch(),
            "patchB": boxes[following].get_bbox_patch(),
        }
        arrow = {"arrowstyle": "-|>", "color": _BLUE, "linewidth": 2, **ends}
        axes.annotate("", corners[following], corners[number], arrowprops=arrow)
        middle = np.mean([corners[number], corners[following]], axis=0)
        is_level = number % 2 == 0
        offset, align = ((0, 12), "center") if is_level else ((8, 0), "left")
        axes.annotate(
            words, tuple(middle), offset, textcoords="offset points", ha=align, va="center"
        )
    return figure


def search() -> str:
    """SVG of the textbook's search of one position, with a net that has learned a little."""
    net = load_player("tier:1")
    assert isinstance(net, NetPlayer)
    player = SearchPlayer(evaluator_of(net.checkpoint), 64, search=PRESETS["alphazero"].search)
    return tree_picture(player.tree(parse_position(_SEARCHED)), exact={})


def draw_all(folder: Path = PICTURES) -> None:
    """Write every picture into a folder."""
    for draw in (learning_curves, ablations, ladder, loop):
        name = draw.__name__.replace("_", "-")
        draw().savefig(folder / f"{name}.png", dpi=110, metadata={"Software": None})
    (folder / "search.svg").write_text(search())


if __name__ == "__main__":
    draw_all()
