"""The thread engine: each core plays a part of the games, and a kill leaves no worker behind."""

import abc
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator, empty_answer, evaluate_int8
from gobblers.agents.mcts.evaluator import Answer, Evaluator, checked
from gobblers.agents.mcts.search import slots_for
from gobblers.agents.models import on_device
from gobblers.agents.players import evaluator_of
from gobblers.support.jit import kernel
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay import arrays
from gobblers.training.selfplay.arrays import Request, Samples, SelfPlay, Totals
from gobblers.training.selfplay.engine import Engine, Result
from gobblers.training.selfplay.step import step

_INT8_SLOTS = 64  # int8 gains nothing from a larger batch, and this many trees stay in the cache
_WEIGHTS_AT_ONCE = 1 << 27  # over the steps between which Python can cancel the work


@kernel
def _drop_finished(work: SelfPlay, count: int) -> int:
    """After a step of `count` rows, drop those of the slots that are done; return what is left."""
    slots, left = work.slots, 0
    work.totals[arrays.EVALS] += count
    for row in range(count):
        if slots.rows[row] >= 0:
            slots.rows[left], slots.leaves[left] = slots.rows[row], slots.leaves[row]
            left += 1
    return left


@kernel
def _step_with_int8(work: SelfPlay, net: Any, scratch: Any, answer: Answer) -> int:
    """Many steps, the net included, without the GIL. Returns how many rows are left."""
    count = len(answer[1])
    for _ in range(1 + _WEIGHTS_AT_ONCE // net.weights.size):
        evaluate_int8(net, scratch, work.slots.leaves[:count], answer)
        step(work, answer[0], answer[1][:count])
        count = _drop_finished(work, count)
    return count


def play(
    request: Request, evaluator: Evaluator, cancelled: threading.Event | None = None
) -> Result:
    """Advance every game by exactly `plies`, starting a new one wherever one ends."""
    settings, int8 = request.settings, evaluator if isinstance(evaluator, Int8Evaluator) else None
    batch = min(settings.batch, _INT8_SLOTS) if int8 else settings.batch
    work = arrays.allocate(request, slots_for(batch, settings.simulations))
    count = len(work.slots.rows)
    while count and not work.totals[arrays.FAULTS] and not (cancelled and cancelled.is_set()):
        leaves = work.slots.leaves[:count]
        if int8:
            count = _step_with_int8(work, *int8.arrays(), empty_answer(count))
        else:
            step(work, *checked(evaluator(leaves), leaves))
            count = _drop_finished(work, count)
    totals = Totals(*work.totals.tolist())
    return Result(work.samples.first(totals.samples), totals, arrays.pack(work.games))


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

    def start(self, learner: Any, iteration: int) -> None:
        parts = enumerate(arrays.split_games(self._request.games, self._workers))
        requests = [self._request._replace(games=g, iteration=iteration, part=n) for n, g in parts]
        self._running = self._submit(learner.checkpoint(), requests)

    def finished(self, patience: float = 0) -> bool:
        return not wait(self._running, patience).not_done

    def _result(self) -> Result:
        samples, totals, games = zip(*self._results(), strict=True)
        joined = {name: np.concatenate([part[name] for part in games]) for name in games[0]}
        self._request = self._request._replace(games=joined)
        all_samples = Samples(*map(np.concatenate, zip(*samples, strict=True)))
        return Result(all_samples, Totals(*np.sum(totals, axis=0).tolist()), joined)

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
