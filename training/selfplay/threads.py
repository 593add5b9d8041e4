"""The thread engine: each core plays a part of the games, and a kill leaves no worker behind."""

import abc
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

import numpy as np

from gobblers.agents.checkpoint import Checkpoint, with_symmetry
from gobblers.agents.int8.evaluator import Int8Evaluator, empty_answer, evaluate_int8
from gobblers.agents.mcts.evaluator import Answer, Evaluator, checked
from gobblers.agents.mcts.lock_step import slots_for
from gobblers.agents.models import on_device
from gobblers.agents.players import evaluator_of
from gobblers.support.jit import kernel
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay import arrays
from gobblers.training.selfplay.arrays import Request, SampleArrays, Totals, Work
from gobblers.training.selfplay.engine import Engine, Played
from gobblers.training.selfplay.games import join_games, new_games, pack, split_games
from gobblers.training.selfplay.step import step

if TYPE_CHECKING:
    from gobblers.agents.modules import LiveNet

_INT8_SLOTS = 64  # int8 gains nothing from a larger batch, and this many trees stay in the cache
_WEIGHTS_AT_ONCE = 1 << 27  # over the steps between which Python can cancel the work


@kernel
def _drop_finished(work: Work, count: int) -> int:
    """After a step of `count` rows, drop those of the slots that are done; return what is left."""
    slots = work.slots
    work.totals[arrays.EVALS] += count
    left = 0
    for row in range(count):
        if slots.rows[row] != arrays.DONE:
            slots.rows[left] = slots.rows[row]
            slots.leaves[left] = slots.leaves[row]
            left += 1
    return left


@kernel
def _steps_with_int8(work: Work, net: Any, scratch: Any, answer: Answer) -> int:
    """Many steps, the net included, without the GIL. Returns how many rows are left."""
    logits, values = answer
    count = len(values)
    for _ in range(1 + _WEIGHTS_AT_ONCE // net.weights.size):
        evaluate_int8(net, scratch, work.slots.leaves[:count], answer)
        step(work, logits, values[:count])
        count = _drop_finished(work, count)
    return count


def _play_on(work: Work, evaluator: Evaluator, count: int) -> int:
    """Ask the net about `count` rows and step them, at least once. Returns how many are left."""
    if isinstance(evaluator, Int8Evaluator):
        net, scratch = evaluator.arrays()
        return _steps_with_int8(work, net, scratch, empty_answer(count))
    leaves = work.slots.leaves[:count]
    logits, values = checked(evaluator(leaves), leaves)
    step(work, logits, values)
    return _drop_finished(work, count)


def play(
    request: Request, evaluator: Evaluator, cancelled: threading.Event | None = None
) -> Played:
    """One worker's iteration: advance each of its games by exactly `plies`."""
    batch = request.settings.batch
    if isinstance(evaluator, Int8Evaluator):
        batch = min(batch, _INT8_SLOTS)
    work = arrays.allocate(request, slots_for(batch, request.settings.simulations))
    count = len(work.slots.rows)
    while count and not work.totals[arrays.FAULTS] and not (cancelled and cancelled.is_set()):
        count = _play_on(work, evaluator, count)
    totals = Totals(*work.totals.tolist())
    return Played(work.samples.first(totals.samples), totals, pack(work.games))


class WorkerEngine(Engine):
    """Shares each iteration out among workers. A subclass says where those run."""

    is_on_cores = True

    def __init__(self, request: Request, net: Checkpoint, workers: int, kind: str) -> None:
        self._request = request
        self._is_for_our_net = net.shape is not None
        self._workers = min(workers, len(request.games["states"]))
        self._running: list[Future[Played]] = []
        self.description = f"1 {kind}" if self._workers == 1 else f"{self._workers} {kind}s"

    @abc.abstractmethod
    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Played]]:
        """Have each worker `play` one of the requests."""

    def _parts(self) -> list[Played]:
        """Wait for what each worker produces."""
        return [future.result() for future in self._running]

    def _warm_up(self, net: Checkpoint) -> None:
        """Give each worker a tiny request, which loads the kernels before the clock starts."""
        tiny = Request(new_games(2), SelfPlaySettings(plies=1, simulations=1), net.search)
        self._running = self._submit(with_symmetry(net, "none"), [tiny] * self._workers)
        self._parts()

    def can_play(self, net: Checkpoint) -> bool:
        """Each iteration builds its net anew, so only its kind and orientation must stay."""
        is_our_net = net.shape is not None
        is_alike = is_our_net == self._is_for_our_net
        return is_alike and net.canonical == self._request.settings.canonical

    def start(self, net: "LiveNet", iteration: int) -> None:
        """Give each worker its share of the games."""
        requests = [
            self._request._replace(games=games, iteration=iteration, part=part)
            for part, games in enumerate(split_games(self._request.games, self._workers))
        ]
        self._running = self._submit(with_symmetry(net.checkpoint(), "none"), requests)

    def finished(self, patience: float = 0) -> bool:
        """Whether all the workers are done, after waiting at most so many seconds."""
        return not wait(self._running, patience).not_done

    def _played(self) -> Played:
        parts = self._parts()
        games = join_games([part.games for part in parts])
        self._request = self._request._replace(games=games)
        columns = zip(*(part.samples for part in parts), strict=True)
        totals = np.sum([part.totals for part in parts], axis=0)
        return Played(SampleArrays(*map(np.concatenate, columns)), Totals(*totals.tolist()), games)

    def games(self) -> Tensors:
        """The games as the last iteration that was collected left them."""
        return self._request.games


class ThreadEngine(WorkerEngine):
    """Workers in threads. Our own net runs in int8, and a user's model on `device`."""

    def __init__(
        self, request: Request, net: Checkpoint, threads: int, device: str = "cpu"
    ) -> None:
        super().__init__(request, net, threads, "thread")
        self._device = device
        self._cancelled = threading.Event()
        self._pool = ThreadPoolExecutor(self._workers, "self-play")
        self._warm_up(net)

    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Played]]:
        evaluator = evaluator_of(on_device(net, self._device))
        return [self._pool.submit(play, each, evaluator, self._cancelled) for each in requests]

    def close(self) -> None:
        """Cancel the workers, and wait until they have stopped."""
        self._cancelled.set()
        self._pool.shutdown()
