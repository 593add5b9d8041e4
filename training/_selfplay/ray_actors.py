"""Self-play actors on Ray, on this machine or across a cluster."""

import logging
import os
from typing import Any
from unittest import mock

from gobblers._base import GobblersError, notice, quote
from gobblers.agents._nets import Checkpoint, Int8Evaluator
from gobblers.training._selfplay.actors import Job
from gobblers.training._selfplay.games import Rollout
from gobblers.training._selfplay.watchdog import dying_with_us

_MAX_DEATHS = 5  # of one actor within one iteration


def connect(address: str | None, cpus: int) -> Any:
    """Join a cluster, or start a Ray of our own on loopback. Returns the `ray` module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: loopback only
    import ray  # noqa: PLC0415 - it reads those variables as it is imported

    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if ray.is_initialized():
        raise GobblersError("Ray is already running in this process; call ray.shutdown() first")
    if address is not None:
        try:
            ray.init(address, **quiet)
        except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
            cause = quote(error)
            raise GobblersError(f"cannot join Ray at {quote(address)[:60]}: {cause}") from error
        return ray
    # Without a dashboard, Ray's API server does nothing but gather usage data, and it asks the
    # cloud providers' metadata services for some even with reporting off. So it is not started.
    with dying_with_us(), mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=256 << 20,
            **quiet,
        )
    return ray


class _Worker:
    """Holds nothing that matters: a replacement given the same job returns the same games."""

    def play(self, checkpoint: Checkpoint, job: Job) -> Rollout:
        return job.play(Int8Evaluator(checkpoint))


class RayActors:
    """`Actors` in processes of their own. One that dies is replaced, and its job run again."""

    def __init__(self, count: int, address: str | None) -> None:
        self.count = count
        self._ray = connect(address, count)
        if (cpus := int(self._ray.cluster_resources().get("CPU", 0))) < count:
            notice(f"The cluster has {cpus} CPUs; waiting until it has room for {count} actors.")
        self._worker = self._ray.remote(num_cpus=1)(_Worker)
        self._workers = [self._worker.remote() for _ in range(count)]
        self._weights: Any = None
        self._jobs: list[Job] = []
        self._running: list[Any] = []

    def _submit(self, index: int) -> Any:
        return self._workers[index].play.remote(self._weights, self._jobs[index])

    def start(self, checkpoint: Checkpoint, jobs: list[Job]) -> None:
        """See `Actors`. The weights go into the object store once, for all."""
        self._weights, self._jobs = self._ray.put(checkpoint), jobs
        self._running = [self._submit(index) for index in range(self.count)]

    def finished(self) -> bool:
        """See `Actors`."""
        return not self._ray.wait(self._running, num_returns=self.count, timeout=0)[1]

    def _result(self, index: int) -> Rollout:
        errors = self._ray.exceptions
        for _ in range(_MAX_DEATHS):
            try:
                rollout: Rollout = self._ray.get(self._running[index])
            except errors.RayTaskError as error:
                raise GobblersError(f"actor {index} failed: {quote(error.cause)}") from error
            except errors.RayError:
                notice(f"Actor {index} died; a new one takes its place.")
                self._ray.kill(self._workers[index])
                self._workers[index] = self._worker.remote()
                self._running[index] = self._submit(index)
            else:
                return rollout
        raise GobblersError(f"actor {index} died {_MAX_DEATHS} times in a row")

    def collect(self) -> list[Rollout]:
        """See `Actors`."""
        return [self._result(index) for index in range(self.count)]

    def close(self) -> None:
        """See `Actors`."""
        self._ray.shutdown()
