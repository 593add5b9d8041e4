"""A run's curves, in TensorBoard's files."""

from pathlib import Path
from typing import Any

import numpy as np

from gobblers.support.files import AnyPath, writing
from gobblers.training.runs.folder import RunFolder
from gobblers.training.selfplay.arrays import Totals

Scalars = dict[str, float]


def read_curves(run: AnyPath) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The steps and the values of each of a run's curves, by names such as `loss/policy`."""
    from tensorboard.backend.event_processing import event_accumulator  # noqa: PLC0415 - slow

    folder = RunFolder(run).curves
    if not folder.is_dir():
        return {}
    keep_all = {"scalars": 0}
    events = event_accumulator.EventAccumulator(str(folder), keep_all).Reload()
    curves = {}
    for name in events.Tags()["scalars"]:
        # After a kill a snapshot's scores may come twice, and the later ones count.
        points = {point.step: point.value for point in events.Scalars(name)}
        if points:
            curves[name] = np.array(list(points)), np.array(list(points.values()))
    return curves


def self_play_scalars(totals: Totals, seconds: float) -> Scalars:
    """An iteration's speed and samples, and the games that ended, by seat."""
    scalars: Scalars = {
        "samples/made": totals.samples,
        "throughput/positions": totals.positions / seconds,
        "throughput/simulations": totals.simulations / seconds,
    }
    if totals.games:
        scalars["games/length"] = totals.plies / totals.games
        scalars["games/starter_wins"] = totals.starter_wins / totals.games
        scalars["games/second_wins"] = totals.second_wins / totals.games
        scalars["games/draws"] = 1 - (totals.starter_wins + totals.second_wins) / totals.games
    return scalars


class Curves:
    """Writes points after an iteration. Any later ones that a killed run has left are dropped."""

    def __init__(self, folder: Path, iteration: int) -> None:
        from torch.utils import tensorboard  # noqa: PLC0415 - loads torch

        self._folder = folder
        summary_writer: Any = tensorboard.SummaryWriter
        with writing(folder):
            self._writer = summary_writer(folder, purge_step=iteration + 1)

    def add(self, iteration: int, scalars: Scalars) -> None:
        """Add a point to each of some curves."""
        with writing(self._folder):
            for name, value in scalars.items():
                self._writer.add_scalar(name, value, iteration)

    def flush(self) -> None:
        """Have all the points so far on the disk."""
        with writing(self._folder):
            self._writer.flush()

    def close(self) -> None:
        """Flush, and end the writer's thread."""
        self._writer.close()
