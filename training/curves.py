"""A run's curves in TensorBoard: self-play's figures, and the scores of the snapshots.

Nothing that is measured here reaches the learner.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.models import on_device
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.files import AnyPath
from gobblers.training.evaluation.arena import match
from gobblers.training.evaluation.exams import exam, exam_positions
from gobblers.training.folder import RunFolder
from gobblers.training.selfplay.engine import Result


def read_curves(run: AnyPath) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The steps and the values of each of a run's curves, by names such as `loss/policy`."""
    from tensorboard.backend.event_processing import event_accumulator  # noqa: PLC0415 - slow

    if not (folder := RunFolder(run).curves).is_dir():
        return {}
    events = event_accumulator.EventAccumulator(str(folder), {"scalars": 0}).Reload()
    curves = {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}
    return {
        tag: (np.array([p.step for p in points]), np.array([p.value for p in points]))
        for tag, points in curves.items()
        if points
    }


def self_play_scalars(played: Result, seconds: float) -> dict[str, float]:
    """An iteration's speed, where its time went, and the games that ended, by seat."""
    totals, scalars = played.totals, {f"seconds/{k}": v for k, v in played.seconds.items()}
    scalars["samples/made"] = totals.samples
    scalars["throughput/positions"] = totals.positions / seconds
    scalars["throughput/simulations"] = totals.simulations / seconds
    if totals.games:
        scalars["games/length"] = totals.plies / totals.games
        scalars["games/starter_wins"] = totals.starter_wins / totals.games
        scalars["games/second_wins"] = totals.second_wins / totals.games
        scalars["games/draws"] = 1 - (totals.starter_wins + totals.second_wins) / totals.games
    return scalars


_SIMULATIONS = 32
_GAMES = 100
_OPPONENTS = ("random", "lookahead:2", "tier:6")


@functools.cache
def _opponents() -> list[tuple[str, Player]]:
    return [(name, load_player(name, _SIMULATIONS)) for name in _OPPONENTS]


def strength(
    net: Checkpoint, device: str, with_exam: bool, games: int = _GAMES
) -> dict[str, float]:
    """A snapshot's scores against fixed opponents, and its exam if that is wanted."""
    player = NetPlayer(on_device(net, device), _SIMULATIONS)
    unsearched = player.with_simulations(0)
    scalars = {f"score/{name}": match(player, other, games).score for name, other in _opponents()}
    scalars["score/bare_lookahead:2"] = match(unsearched, "lookahead:2", games).score
    if with_exam:
        for name, examined in (("mistakes", player), ("bare_mistakes", unsearched)):
            scalars[f"exam/{name}"] = exam(examined, baseline=False).mistakes.rate
    return scalars


class Examiner:
    """Measures each snapshot: at once, or `beside` training on a thread of its own."""

    def __init__(self, first: Checkpoint, device: str, with_exam: bool, *, beside: bool) -> None:
        self._strength = functools.partial(strength, device=device, with_exam=with_exam)
        self._beside = beside
        self._pool = ThreadPoolExecutor(1, "examiner")
        self._waiting: dict[int, Future[dict[str, float]]] = {}
        if with_exam:
            exam_positions()  # builds the table before the progress bar starts
        if beside:
            strength(first, device, False, 2)  # compiles now: later, that would hog the GIL

    def measure(self, iteration: int, net: Checkpoint) -> dict[str, float]:
        """The snapshot's points, or none if they are to come from `results`."""
        if not self._beside:
            return self._strength(net)
        self._waiting[iteration] = self._pool.submit(self._strength, net)
        return {}

    def results(self) -> Iterator[tuple[int, dict[str, float]]]:
        """The iterations measured since the last call, in order, with their points."""
        while self._waiting and self._waiting[iteration := min(self._waiting)].done():
            yield iteration, self._waiting.pop(iteration).result()

    def catch_up(self, stopped: Callable[[], bool]) -> None:
        """Wait until all are measured, or a stop is asked for."""
        while not stopped() and wait(self._waiting.values(), 0.1).not_done:
            pass

    def close(self) -> None:
        """Drop the snapshots that still wait."""
        self._pool.shutdown(cancel_futures=True)
