"""The thread engine's work in Ray actors, on this machine or across a cluster."""

import contextlib
import dataclasses
import inspect
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from types import ModuleType
from typing import Any
from unittest import mock

import psutil

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.players import evaluator_of
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.user_code import is_users
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.engine import Played
from gobblers.training.selfplay.threads import WorkerEngine, play

_RETRIES = 4  # of one request, whose actor has died
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_watchdogs: list[subprocess.Popen[bytes]] = []  # their pipes stay open for as long as we live


@contextlib.contextmanager
def _dying_with_us() -> Iterator[None]:
    """Have the processes that this block starts end with ours, however that ends. Most of a local
    Ray does so by itself, but after a SIGKILL its agents would linger for a minute."""
    before = set(psutil.Process().children(recursive=True))
    yield
    started = set(psutil.Process().children(recursive=True)) - before
    command = [sys.executable, "-Pm", __name__, *(str(process.pid) for process in started)]
    _watchdogs.append(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))


def _start_local_ray(ray: Any, cpus: int, stack: contextlib.ExitStack) -> None:
    """Start a Ray that listens on loopback alone, and asks nobody for anything."""
    # On any system this means loopback only. Ray's processes read the variable, but this one has
    # read it already, as it imported Ray. No option of `init` does the same.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    # Without a dashboard, Ray's API server only gathers usage data, and it asks the cloud
    # providers' metadata services for some even with reporting off. No option stops it.
    with _dying_with_us(), mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=256 << 20,
            **_QUIET,
        )


def _join_cluster(ray: Any, address: str) -> None:
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
        raise GobblersError(f"cannot join Ray at {quote(address)[:60]}: {quote(error)}") from error


@contextlib.contextmanager
def connected(address: str | None, cpus: int) -> Iterator[Any]:
    """Join a cluster, or start a Ray of our own on loopback; gives the `ray` module.

    What it sets to that end is put back afterwards.
    """
    import ray  # noqa: PLC0415 - an extra

    if ray.is_initialized():
        raise GobblersError("Ray is already running in this process; call ray.shutdown() first")
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        stack.callback(ray.shutdown)
        if address is None:
            _start_local_ray(ray, cpus, stack)
        else:
            _join_cluster(ray, address)
        yield ray


def _users_python_modules(model: Any) -> set[ModuleType]:
    """The user's own Python modules that a model draws on, directly or through each other."""
    waiting = [model, getattr(model, "func", None)]  # the latter if it is a partial
    if is_module(model):
        waiting += model.modules()
    found = set()
    while waiting:
        module = inspect.getmodule(waiting.pop())
        if module is None or module in found:
            continue
        if module.__name__ == "__main__" or is_users(module.__name__, vars(module).get("__file__")):
            found.add(module)
            waiting += [v for v in vars(module).values() if callable(v) or inspect.ismodule(v)]
    return found


class _Worker:
    """Holds nothing that matters: a replacement given the same request returns the same games."""

    def play(self, checkpoint: Checkpoint, request: Request) -> Played:
        return play(request, evaluator_of(checkpoint))


class RayEngine(WorkerEngine):
    """Workers in processes of their own. Ray replaces one that dies, and repeats its request."""

    def __init__(self, request: Request, net: Checkpoint, actors: int, address: str | None) -> None:
        super().__init__(request, net, actors, "Ray actor")
        with contextlib.ExitStack() as stack:
            self._ray = stack.enter_context(connected(address, self._workers))
            cpus = int(self._ray.cluster_resources().get("CPU", 0))
            if cpus < self._workers:
                log.info(f"The cluster has {cpus} CPUs; waiting until {self._workers} actors fit.")
            as_actor = self._ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=_RETRIES)
            actor_class = as_actor(_Worker)
            self._actors = [actor_class.remote() for _ in range(self._workers)]
            self._warm_up(net)
            self._closing = stack.pop_all()

    def _put(self, net: Checkpoint) -> Any:
        """Put a net into Ray's object store. The user's code goes along, as an actor may lack the
        files."""
        if is_module(net.model):  # it may lie on a GPU, and actors have none
            from gobblers.agents.modules import load_module  # noqa: PLC0415 - loads torch

            net = dataclasses.replace(net, model=load_module(net))
        pickler = self._ray.cloudpickle
        with contextlib.ExitStack() as stack:
            for module in _users_python_modules(net.model):
                pickler.register_pickle_by_value(module)
                stack.callback(pickler.unregister_pickle_by_value, module)
            return self._ray.put(net)

    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Played]]:
        stored_net = self._put(net)  # once, for all
        pairs = zip(self._actors, requests, strict=True)
        return [actor.play.remote(stored_net, request).future() for actor, request in pairs]

    def _parts(self) -> list[Played]:
        try:
            return super()._parts()
        except self._ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, GobblersError):
                raise error.cause from None
            raise  # a bug in the user's model, with its traceback from the actor
        except self._ray.exceptions.RayError as error:
            raise GobblersError(f"a Ray actor failed: {quote(error)}") from error

    def close(self) -> None:
        """Leave the cluster, or end the Ray that was started for this engine."""
        self._closing.close()


if __name__ == "__main__":  # the watchdog: it takes process numbers, and waits for its input
    watched = [process for process in psutil.process_iter() if str(process.pid) in sys.argv]
    sys.stdin.read()
    for process in watched:
        with contextlib.suppress(psutil.Error):
            process.kill()  # psutil spares a new process that has taken the number over
