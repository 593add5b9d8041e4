"""A run's curves in TensorBoard. Nothing that is measured here reaches the learner."""

import functools
import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, cast

import numpy as np

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.models import on_device
from gobblers.agents.players import SearchPlayer, evaluator_of
from gobblers.agents.specs import load_player
from gobblers.env.checks import States
from gobblers.support.files import AnyPath, writing
from gobblers.training.evaluation.arena import match
from gobblers.training.evaluation.exams import exam
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.stop import StopRequest
from gobblers.training.selfplay.engine import Result

Scalars = dict[str, float]
_SIMULATIONS = 32
_GAMES = 100
_opponent = functools.cache(functools.partial(load_player, simulations=_SIMULATIONS))


def read_curves(run: AnyPath) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The steps and the values of each of a run's curves, by names such as `loss/policy`."""
    from tensorboard.backend.event_processing import event_accumulator  # noqa: PLC0415 - slow

    if not (folder := RunFolder(run).curves).is_dir():
        return {}
    events = event_accumulator.EventAccumulator(str(folder), {"scalars": 0}).Reload()
    # A snapshot's scores come late, and after a kill they may come twice.
    tags = events.Tags()["scalars"]
    curves = {tag: {point.step: point.value for point in events.Scalars(tag)} for tag in tags}
    return {tag: (np.array([*c]), np.array([*c.values()])) for tag, c in curves.items() if c}


def self_play_scalars(played: Result, seconds: float) -> dict[str, float]:
    """An iteration's speed and samples, and the games that ended, by seat."""
    totals = played.totals
    scalars: Scalars = {"samples/made": totals.samples}
    scalars["throughput/positions"] = totals.positions / seconds
    scalars["throughput/simulations"] = totals.simulations / seconds
    if totals.games:
        scalars["games/length"] = totals.plies / totals.games
        scalars["games/starter_wins"] = totals.starter_wins / totals.games
        scalars["games/second_wins"] = totals.second_wins / totals.games
        scalars["games/draws"] = 1 - (totals.starter_wins + totals.second_wins) / totals.games
    return scalars


class Curves:
    """Writes a run's points, and measures its snapshots on a thread of its own."""

    def __init__(self, folder: Path, iteration: int, device: str, with_exam: bool) -> None:
        from torch.utils import tensorboard  # noqa: PLC0415 - loads torch

        self._folder, self._device, self._with_exam = folder, device, with_exam
        self._pool, self._ended = ThreadPoolExecutor(1, "examiner"), threading.Event()
        self.waiting: dict[int, Future[Scalars]] = {}
        with writing(folder):  # what a kill left after the saved state is purged
            self._writer = cast(Any, tensorboard.SummaryWriter)(folder, purge_step=iteration + 1)
        self.flush = self._writer.flush

    def strength(self, net: Checkpoint, with_exam: bool, games: int = _GAMES) -> Scalars:
        """A snapshot's scores against fixed opponents, and its exam if that is wanted."""

        def evaluate(states: States) -> Any:
            if self._ended.is_set():
                raise CancelledError
            return evaluator(states)

        evaluator, scalars = evaluator_of(on_device(net, self._device)), {}
        searched, bare = (SearchPlayer(evaluate, n, search=net.search) for n in (_SIMULATIONS, 0))
        for name in ("random", "lookahead:2", "tier:6"):
            scalars[f"score/{name}"] = match(searched, _opponent(name), games).score
        scalars["score/bare_lookahead:2"] = match(bare, "lookahead:2", games).score
        if with_exam:
            scalars["exam/mistakes"] = exam(searched, baseline=False).mistakes.rate
            scalars["exam/bare_mistakes"] = exam(bare, baseline=False).mistakes.rate
        return scalars

    def measure(self, net: Checkpoint) -> None:
        """Have a snapshot measured. It is `waiting` until `add` has written its scores."""
        scores = self._pool.submit(self.strength, net, self._with_exam)
        self.waiting[net.training["iteration"]] = scores

    def add(self, iteration: int, scalars: Scalars, wait_for: StopRequest | None) -> Scalars:
        """Write an iteration's points and the scores that are ready, and return all its points.
        Given a request to `wait_for`, it first waits until that comes or all scores are ready."""
        while wait_for and not wait_for.heard and wait(self.waiting.values(), 0.1).not_done:
            pass
        points = {}
        while self.waiting and self.waiting[oldest := min(self.waiting)].done():
            points[oldest] = self.waiting[oldest].result()
            del self.waiting[oldest]
        points[iteration] = scalars | points.get(iteration, {})
        with writing(self._folder):
            for step, named in points.items():
                for name, value in named.items():
                    self._writer.add_scalar(name, value, step)
        return points[iteration]

    def close(self) -> None:
        self._ended.set()
        self._pool.shutdown(cancel_futures=True)
        self._writer.close()
