"""Where the runs of a comparison take place: on shares of this machine, or on a Ray cluster."""

import contextlib
import os
import queue
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, Protocol, TypeVar

from loky import cpu_count

from gobblers.support.errors import GobblersError, log, quote, require_extra
from gobblers.support.launcher import Launcher, ProcessDiedError
from gobblers.support.parcels import Parcel, unpacked
from gobblers.training.experiments.jobs import count_cards, load_libraries

T = TypeVar("T")
_CORES = "LOKY_MAX_CPU_COUNT"  # the variable that limits `cpu_count`
_PATIENCE_SECONDS = 0.2  # between two looks at whether to stop


class Worker(Protocol):
    """Makes one call at a time, each in a fresh process."""

    def call(self, call: Callable[[], Any], preload: Callable[[], None], name: str = "") -> Any:
        """The result of `call()`. `preload()` may load beforehand what several calls need."""

    def stop(self) -> None:
        """Ask the call under way to stop, and refuse any other. Any thread may call this."""


def _cards_for(jobs: int, devices: set[str]) -> list[str]:
    """A card of its own for each job, or none if the runs use none."""
    if any(device.startswith("cuda:") for device in devices):
        raise GobblersError("with --jobs each run gets a card of its own; name the device as cuda")
    if devices.isdisjoint({"auto", "cuda"}) or not shutil.which("nvidia-smi"):
        return []
    with contextlib.closing(Launcher({})) as launcher:
        count = launcher.call(count_cards, load_libraries)
    if 0 < count < jobs:
        advice = "lower --jobs, or give --device cpu"
        raise GobblersError(f"each of {jobs} jobs needs a card, and there are {count}; {advice}")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (visible.split(",") if visible else [str(card) for card in range(count)])[:count]


@contextlib.contextmanager
def local_workers(jobs: int, devices: set[str]) -> Iterator[list[Worker]]:
    """Workers on this machine, each with an equal share of its cores."""
    if jobs == 1:
        with contextlib.closing(Launcher({})) as launcher:
            yield [launcher]
        return
    share = cpu_count() // jobs
    if share == 0:
        raise GobblersError(f"each of {jobs} jobs needs a core, and there are {cpu_count()}")
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    cards = _cards_for(jobs, devices)
    with contextlib.ExitStack() as stack:
        workers: list[Worker] = []
        for number in range(jobs):
            variables = {_CORES: str(share)}
            if cards:
                variables["CUDA_VISIBLE_DEVICES"] = cards[number]
            own_cores = cores[number * share : (number + 1) * share]
            launcher = Launcher(variables, own_cores, alone=False)
            workers.append(stack.enter_context(contextlib.closing(launcher)))
        yield workers


def _open_on_cores(parcel: Parcel, cores: int) -> bytes:
    os.environ[_CORES] = str(cores)
    return parcel.open()


class _RayWorker:
    """Makes each call as a task, in a process that Ray ends afterwards."""

    def __init__(self, ray: Any, cores: int, cards: int) -> None:
        self._ray = ray
        self._cores = cores
        # A task whose machine is lost is tried again, and goes on from the run's last save.
        as_task = ray.remote(num_cpus=cores, num_gpus=cards, max_calls=1, max_retries=2)
        self._task = as_task(_open_on_cores)
        self._is_stopped = False

    def call(self, call: Callable[[], Any], preload: Callable[[], None], name: str = "") -> Any:
        if self._is_stopped:
            raise KeyboardInterrupt
        task = self._task.remote(Parcel(call), self._cores)
        while not self._ray.wait([task], timeout=_PATIENCE_SECONDS)[0]:
            if self._is_stopped:
                self._ray.cancel(task)  # which interrupts it, so that it saves
                self._ray.wait([task], timeout=60)
                raise KeyboardInterrupt
        try:
            answer = self._ray.get(task)
        except self._ray.exceptions.WorkerCrashedError:
            raise ProcessDiedError("its process on the cluster ended without an answer") from None
        except self._ray.exceptions.RayError as error:
            raise GobblersError(f"a Ray task failed: {quote(error)}") from error
        return unpacked(answer)

    def stop(self) -> None:
        self._is_stopped = True


@contextlib.contextmanager
def ray_workers(jobs: int, devices: set[str], address: str) -> Iterator[list[Worker]]:
    """Workers on a cluster. All get the same number of cores, and the most with which they fit."""
    require_extra("ray", "ray", "psutil")
    from gobblers.training.selfplay.ray import connected  # noqa: PLC0415 - an extra

    with connected(address, cpus=0) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        with_cards = [node for node in nodes if node.get("GPU")]
        cards = 1 if with_cards and devices != {"cpu"} else 0

        def fitting(cores: int) -> int:
            if cards:
                return sum(
                    int(min(node.get("CPU", 0) // cores, node["GPU"])) for node in with_cards
                )
            return sum(int(node.get("CPU", 0)) // cores for node in nodes)

        most = max(int(node.get("CPU", 0)) for node in nodes)
        share = next((cores for cores in range(most, 0, -1) if fitting(cores) >= jobs), None)
        if share is None:
            raise GobblersError(f"the cluster has room for {fitting(1)} jobs, and not for {jobs}")
        log.info(f"Each run gets {share} of the cluster's cores{' and a card' if cards else ''}.")
        yield [_RayWorker(ray, share, cards) for _ in range(jobs)]


def share_out(workers: list[Worker], tasks: list[T], do: Callable[[Worker, T], None]) -> None:
    """Have each worker take the next task whenever it is free. An error or an interrupt stops them
    all, and is raised once they have stopped."""
    waiting: queue.SimpleQueue[T] = queue.SimpleQueue()
    for task in tasks:
        waiting.put(task)

    def work(worker: Worker) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                do(worker, waiting.get_nowait())

    with ThreadPoolExecutor(len(workers), "compare") as pool:
        try:
            working = [pool.submit(work, worker) for worker in workers]
            for ended in wait(working, return_when=FIRST_EXCEPTION).done:
                ended.result()
        except BaseException:
            for worker in workers:
                worker.stop()
            raise
