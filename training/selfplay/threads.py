"""The thread engine: each core plays a part of the games, and a kill leaves no worker behind."""

import abc
import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8 import Int8Evaluator, evaluate_int8
from gobblers.agents.mcts.evaluator import Answer, Evaluator, checked
from gobblers.agents.mcts.search import slots_for
from gobblers.agents.models import evaluator_of, on_device
from gobblers.files import Tensors
from gobblers.jit import kernel
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay import arrays
from gobblers.training.selfplay.arrays import Request, Samples, SelfPlay, Slots, Totals
from gobblers.training.selfplay.engine import Engine, Result, Weights
from gobblers.training.selfplay.step import step

_INT8_SLOTS = 64  # int8 gains nothing from a larger batch, and this many trees stay in the cache
_SECONDS_AT_ONCE = 0.05  # of the net, between which Python can cancel the work


@kernel
def _drop_finished(slots: Slots, count: int) -> int:
    """Drop the rows of the slots that are done, and return how many are left."""
    left = 0
    for row in range(count):
        if slots.rows[row] >= 0:
            slots.rows[left], slots.leaves[left] = slots.rows[row], slots.leaves[row]
            left += 1
    return left


@kernel
def _step_with_int8(
    work: SelfPlay, net: Any, scratch: Any, answer: Answer, count: int, steps: int
) -> tuple[int, int]:
    """Many steps, the net included, without the GIL. Returns the rows left, and those evaluated."""
    evaluations = 0
    for _ in range(steps):
        evaluate_int8(net, scratch, work.slots.leaves[:count], answer)
        step(work, answer[0], answer[1][:count])
        evaluations, count = evaluations + count, _drop_finished(work.slots, count)
        if not count:
            break
    return count, evaluations


def _seconds_to_evaluate(int8: Int8Evaluator, leaves: np.ndarray, answer: Answer) -> float:
    """Kernels have no clock, so a batch that is timed here stands for those within. It is the
    quickest of several, since any one may also wait for the GIL."""
    net, times = int8.arrays(), [time.perf_counter()]
    for _ in range(6):
        evaluate_int8(*net, leaves, answer)
        times.append(time.perf_counter())
    return float(np.diff(times).min())


def play(
    request: Request, evaluator: Evaluator, cancelled: threading.Event | None = None
) -> Result:
    """Advance every game by exactly `plies`, starting a new one wherever one ends."""
    started, settings = time.perf_counter(), request.settings
    int8 = evaluator if isinstance(evaluator, Int8Evaluator) else None
    batch = min(settings.batch, _INT8_SLOTS) if int8 else settings.batch
    work = arrays.allocate(request, slots_for(batch, settings.simulations))
    count, net_seconds = len(work.slots.rows), 0.0
    if int8:
        answer = int8(leaves := np.resize(work.slots.leaves, _INT8_SLOTS))
        each = _seconds_to_evaluate(int8, leaves, answer) / _INT8_SLOTS
        steps = math.ceil(_SECONDS_AT_ONCE / (each * _INT8_SLOTS))
    while count and not work.totals[arrays.FAULTS] and not (cancelled and cancelled.is_set()):
        asked = time.perf_counter()
        if int8:
            count, evaluations = _step_with_int8(work, *int8.arrays(), answer, count, steps)
            net_seconds += min(each * evaluations, time.perf_counter() - asked)
        else:
            answer = evaluator(work.slots.leaves[:count])
            evaluations, net_seconds = count, net_seconds + time.perf_counter() - asked
            step(work, *checked(answer, work.slots.leaves[:count]))
            count = _drop_finished(work.slots, count)
        work.totals[arrays.EVALS] += evaluations
    seconds = {"net": net_seconds, "tree": time.perf_counter() - started - net_seconds}
    totals = Totals(*work.totals.tolist())
    return Result(work.samples.first(totals.samples), totals, seconds, arrays.pack(work.games))


class WorkerEngine(Engine):
    """Shares each iteration out among workers. A subclass says where those run."""

    keeps_pace = True

    def __init__(self, request: Request, workers: int, kind: str) -> None:
        self._request, self._workers = request, min(workers, len(request.games["states"]))
        self.description = f"1 {kind}" if self._workers == 1 else f"{self._workers} {kind}s"
        self._running: list[Future[Result]] = []

    @abc.abstractmethod
    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Result]]: ...

    def _results(self) -> list[Result]:
        return [future.result() for future in self._running]

    def _warm_up(self, net: Checkpoint) -> None:
        """Give each worker a tiny request, which loads the kernels before the clock starts."""
        tiny = Request(arrays.new_games(2), SelfPlaySettings(plies=1, simulations=1), net.search)
        self._running = self._submit(net, [tiny] * self._workers)
        self._results()

    def start(self, weights: Weights, iteration: int) -> None:
        parts = enumerate(arrays.split_games(self._request.games, self._workers))
        requests = [self._request._replace(games=g, iteration=iteration, part=n) for n, g in parts]
        self._running = self._submit(weights.checkpoint(), requests)

    def finished(self, patience: float = 0) -> bool:
        return not wait(self._running, patience).not_done

    def _result(self) -> Result:
        samples, totals, seconds, games = zip(*self._results(), strict=True)
        self._request = self._request._replace(games=arrays.join_games(list(games)))
        return Result(
            Samples(*map(np.concatenate, zip(*samples, strict=True))),
            Totals(*np.sum(totals, axis=0).tolist()),
            {phase: sum(each[phase] for each in seconds) for phase in seconds[0]},
            self._request.games,
        )

    def games(self) -> Tensors:
        return self._request.games


class ThreadEngine(WorkerEngine):
    """Workers in threads. Our own net runs in int8, and a user's model on `device`."""

    def __init__(
        self, request: Request, net: Checkpoint, threads: int, device: str = "cpu"
    ) -> None:
        super().__init__(request, threads, "thread")
        self._device, self._cancelled = device, threading.Event()
        self._pool = ThreadPoolExecutor(self._workers, "self-play")
        self._warm_up(net)

    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Result]]:
        evaluator = evaluator_of(on_device(net, self._device))
        return [self._pool.submit(play, each, evaluator, self._cancelled) for each in requests]

    def close(self) -> None:
        self._cancelled.set()
        self._pool.shutdown()
