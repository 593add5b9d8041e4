"""A run's curves, in TensorBoard's files."""

import collections
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gobblers.support.files import AnyPath, writing
from gobblers.training.runs.folder import RunFolder
from gobblers.training.selfplay.arrays import Totals

Scalars = dict[str, float]
Curve = tuple[np.ndarray, np.ndarray]  # its steps, which are iterations, and its values
STRENGTH = "strength/elo"

# A record in TensorBoard's files is its length, a checksum, an event, and another checksum.
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4


def _events_in(file: Path) -> Iterator[Any]:
    """The events of a file, up to one that a kill has cut short.

    TensorBoard's own reader works out the checksums in Python, which takes seconds for a long run.
    """
    from google.protobuf.message import DecodeError  # noqa: PLC0415 - slow to import
    from tensorboard.compat.proto.event_pb2 import Event  # noqa: PLC0415

    content = file.read_bytes()
    place = 0
    while place < len(content):
        length = int.from_bytes(content[place : place + _LENGTH_BYTES], "little")
        start = place + _LENGTH_BYTES + _CHECKSUM_BYTES
        place = start + length + _CHECKSUM_BYTES
        if place > len(content):
            return
        try:
            yield Event.FromString(content[start : start + length])
        except DecodeError:
            return


def _numbers_in_name(file: Path) -> list[int]:
    """When an event file was begun, its process, and that process's count of such files."""
    return [int(part) for part in file.name.split(".") if part.isdecimal()]


def read_curves(run: AnyPath) -> dict[str, Curve]:
    """The steps and the values of each of a run's curves, by names such as `loss/policy`."""
    points: dict[str, dict[int, float]] = collections.defaultdict(dict)
    for file in sorted(RunFolder(run).curves.glob("events.out.tfevents.*"), key=_numbers_in_name):
        for event in _events_in(file):
            if event.HasField("session_log"):  # a resume, which makes the later points again
                for name, curve in points.items():
                    points[name] = {step: y for step, y in curve.items() if step < event.step}
            for scalar in event.summary.value:
                points[scalar.tag][event.step] = scalar.simple_value  # a repeated step replaces
    return {
        name: (np.array(list(curve)), np.array(list(curve.values())))
        for name, curve in points.items()
        if curve
    }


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
