"""Actors play an iteration's games while the learner learns. These ones are threads."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from gobblers.agents._nets import Checkpoint
from gobblers.agents._search import Evaluator
from gobblers.env._game import States
from gobblers.training._selfplay.games import Rollout, self_play
from gobblers.training._selfplay.settings import SelfPlaySettings


class Job(NamedTuple):
    """One actor's share of an iteration. With the weights, it determines the result."""

    games: States
    settings: SelfPlaySettings
    seed: tuple[int, ...]

    def play(self, evaluator: Evaluator) -> Rollout:
        """Play its games."""
        return self_play(evaluator, self.games, self.settings, np.random.default_rng(self.seed))


class Actors(Protocol):
    """Some actors. Each iteration gives them new weights, so theirs are never older than that."""

    count: int

    def start(self, checkpoint: Checkpoint, jobs: list[Job]) -> None:
        """Start one job on each actor."""

    def finished(self) -> bool:
        """Whether `collect` would return at once."""

    def collect(self) -> list[Rollout]:
        """Wait for the results, in the order of the jobs."""

    def close(self) -> None:
        """Stop the actors."""


class ThreadActors:
    """`Actors` in this process. The kernels release the GIL, and a kill leaves no worker."""

    def __init__(self, count: int, evaluator: Callable[[Checkpoint], Evaluator]) -> None:
        self.count, self._evaluator = count, evaluator
        self._pool = ThreadPoolExecutor(count, "self-play")
        self._running: list[Future[Rollout]] = []

    def start(self, checkpoint: Checkpoint, jobs: list[Job]) -> None:
        """See `Actors`."""
        self._running = [
            self._pool.submit(lambda job: job.play(self._evaluator(checkpoint)), job)
            for job in jobs
        ]

    def finished(self) -> bool:
        """See `Actors`."""
        return all(future.done() for future in self._running)

    def collect(self) -> list[Rollout]:
        """See `Actors`."""
        return [future.result() for future in self._running]

    def close(self) -> None:
        """See `Actors`."""
        self._pool.shutdown()
