"""The thread engine: each core plays a part of the games, and a kill leaves no worker behind."""

import abc
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

import numpy as np

from gobblers.agents.answer_cache import NOT_FOUND, AnswerCache, find, new_cache, recall
from gobblers.agents.checkpoint import OUTPUTS, Checkpoint, with_symmetry
from gobblers.agents.int8.evaluator import Int8Evaluator, evaluate_int8
from gobblers.agents.mcts.evaluator import Answer, Evaluator, checked, empty_answer
from gobblers.agents.mcts.lock_step import slots_for
from gobblers.agents.models import on_device
from gobblers.agents.players import evaluator_of
from gobblers.agents.remembering import RememberingEvaluator, key_of
from gobblers.support.jit import kernel, specialised
from gobblers.support.tensor_files import Tensors
from gobblers.support.threads import core_pool
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay import arrays
from gobblers.training.selfplay.arrays import Request, SampleArrays, Totals, Work
from gobblers.training.selfplay.engine import Engine, Played
from gobblers.training.selfplay.games import join_games, new_games, pack, split_games
from gobblers.training.selfplay.step import step

if TYPE_CHECKING:
    from gobblers.agents.modules import LiveNet

_INT8_SLOTS = 64  # int8 gains nothing from a larger batch, and this many trees stay in the cache
# A call of torch costs as much as some hundred positions do, and ever fewer games are left towards
# an iteration's end. With more slots than a batch has rows, the long games begin early.
_SLOTS_PER_ROW = 2
_WEIGHTS_AT_ONCE = 1 << 27  # over the steps between which Python can cancel the work

Stepper = Callable[[int], int]  # steps so many rows at least once, and says how many are left


@kernel
def _drop_finished(work: Work, count: int) -> int:
    """After a step of `count` rows, drop those of the slots that are done; return what is left."""
    slots = work.slots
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
        work.totals[arrays.EVALS] += count
        count = _drop_finished(work, count)
    return count


@kernel
def _steps_with_cache(work: Work, cache: AnswerCache, answer: Answer) -> int:
    """Step the rows by the net's `answer`, and then for as long as the cache knows their leaves. So
    the net's next batch has only new positions. Returns how many rows are left.

    Each round moves the rows that can go on to the front, since `step` takes the first rows.
    """
    slots = work.slots
    logits, values = answer
    answered = len(values)
    while answered:
        step(work, logits, values[:answered])
        work.totals[arrays.EVALS] += answered
        known = 0
        for row in range(answered):
            place = find(cache, key_of(slots.leaves[row]))
            if place != NOT_FOUND and slots.rows[row] != arrays.DONE:
                slots.rows[known], slots.rows[row] = slots.rows[row], slots.rows[known]
                slots.leaves[known], slots.leaves[row] = slots.leaves[row], slots.leaves[known]
                recall(cache, place, 0, answer, known)  # an engine's net turns no board
                known += 1
        answered = known
    return _drop_finished(work, len(values))


def _int8_stepper(work: Work, evaluator: Int8Evaluator) -> Stepper:
    net, scratch = evaluator.arrays()
    return lambda count: _steps_with_int8(work, net, scratch, empty_answer(count))


def _cached_stepper(work: Work, evaluator: Evaluator, cache: AnswerCache) -> Stepper:
    # numba's check of the types in `work` would take as long as the net does.
    steps = specialised(_steps_with_cache, work, cache, empty_answer(1))

    def ask_and_step(count: int) -> int:
        leaves = work.slots.leaves[:count]
        return steps(work, cache, checked(evaluator(leaves), leaves))

    return ask_and_step


def play(
    request: Request, evaluator: Evaluator, cancelled: threading.Event | None = None
) -> Played:
    """One worker's iteration: advance each of its games by exactly `plies`."""
    batch = request.settings.batch

    def allocate(slots: int) -> Work:
        return arrays.allocate(request, slots_for(slots, request.settings.simulations))

    with contextlib.ExitStack() as stack:
        if isinstance(evaluator, Int8Evaluator):
            work = allocate(min(batch, _INT8_SLOTS))
            play_on = _int8_stepper(work, evaluator)
        elif isinstance(evaluator, RememberingEvaluator):
            work = allocate(_SLOTS_PER_ROW * batch)
            playing = stack.enter_context(evaluator.in_self_play(batch))
            play_on = _cached_stepper(work, playing, playing.cache)
        else:  # a plain function, which remembers nothing
            work = allocate(batch)
            play_on = _cached_stepper(work, evaluator, new_cache(1, OUTPUTS))

        count = len(work.slots.rows)
        while count and not work.totals[arrays.FAULTS] and not (cancelled and cancelled.is_set()):
            count = play_on(count)
    totals = Totals(*work.totals.tolist())
    return Played(work.samples.first(totals.samples), totals, pack(work.games))


def _joined(parts: list[SampleArrays]) -> SampleArrays:
    """The workers' samples in one piece. Each is copied by a thread of its own, since fresh memory
    is slow to fill, and with `np.concatenate` all the other cores would wait for that."""
    ends = np.cumsum([len(part.states) for part in parts])
    whole = SampleArrays(*(np.empty((ends[-1], *each.shape[1:]), each.dtype) for each in parts[0]))

    def copy(part: SampleArrays, end: int) -> None:
        for column, piece in zip(whole, part, strict=True):
            column[end - len(piece) : end] = piece

    with ThreadPoolExecutor(len(parts), "join") as pool:
        list(pool.map(copy, parts, ends))
    return whole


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
        samples = _joined([part.samples for part in parts])
        totals = np.sum([part.totals for part in parts], axis=0)
        return Played(samples, Totals(*totals.tolist()), games)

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
        self._pool = core_pool(self._workers, "self-play", runs_torch=net.shape is None)
        self._warm_up(net)

    def _submit(self, net: Checkpoint, requests: list[Request]) -> list[Future[Played]]:
        evaluator = evaluator_of(on_device(net, self._device))
        return [self._pool.submit(play, each, evaluator, self._cancelled) for each in requests]

    def close(self) -> None:
        """Cancel the workers, and wait until they have stopped."""
        self._cancelled.set()
        self._pool.shutdown()
