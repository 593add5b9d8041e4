"""How a run ends: its net's strength before and after, and a picture of its curves.

The *strength* is the Elo of the net alone, with no search, on the scale of the shipped tiers. A
search wins most games even with random weights, and so would hide what was learned.
"""

import io
from importlib.util import find_spec

from gobblers.agents.ladder import Ladder
from gobblers.support.errors import GobblersError, log
from gobblers.support.outputs import write_output
from gobblers.training.evaluation.rating_scale import RATING_GAMES, elo_of
from gobblers.training.runs.curves import STRENGTH, read_curves
from gobblers.training.runs.folder import RunFolder


def _shipped_elos() -> list[float]:
    """The Elo of each default tier. There are none after a change of the net's features."""
    try:
        return [elo_of(tier, RATING_GAMES) for tier in Ladder.load().tiers]
    except GobblersError:
        return []


def show_outcome(folder: RunFolder) -> None:
    """Say what a run has learned, and draw its curves into its folder. It needs no solver."""
    curves = read_curves(folder.path)
    if STRENGTH not in curves:
        return
    iterations, elos = curves[STRENGTH]
    # The first iteration takes no gradient step. A run of an earlier release has no such point.
    before = f"went from {elos[0]:z.0f} to" if iterations[0] == 1 else "is"
    log.info(f"Without search, the net's strength {before} {elos[-1]:z.0f} Elo (random play is 0).")
    tiers = _shipped_elos()
    if tiers:
        nearest = min(tiers, key=lambda elo: abs(elo - elos[-1]))
        place = f"tier {tiers.index(nearest) + 1} of {len(tiers)}"
        log.info(f"Of the shipped tiers it is nearest to {place}, which has {nearest:.0f}.")

    if find_spec("matplotlib") is None:
        log.info('For a picture of the curves, install the plot extra: pip install ".[plot]"')
        return
    from gobblers.training.runs.plots import plot_curves  # noqa: PLC0415 - an extra

    picture = io.BytesIO()
    plot_curves(curves, tiers).savefig(picture, format="png")
    try:
        log.info(f"Its curves: {write_output(folder.picture, picture.getvalue())}")
    except GobblersError as error:  # the run itself is saved
        log.warning(f"There is no picture of the curves: {error}")
