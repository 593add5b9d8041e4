"""Our net in int8 as an evaluator: from states to logits and values.

A board that the thread remembers is answered at once. The others wait until they fill a chunk, and
then go through the net together. Where the net averages over the symmetries, a board takes up 8
rows of the chunk, one for each of its images.
"""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gobblers.agents.answer_cache import (
    NOT_FOUND,
    VALUE,
    AnswerCache,
    as_seen,
    find,
    new_cache,
    recall,
    remember,
    reserve,
)
from gobblers.agents.checkpoint import OUTPUTS, Checkpoint, NetShape
from gobblers.agents.features import write_features
from gobblers.agents.int8.layers import (
    CHUNK,
    PADDED_OUTPUTS,
    Activations,
    QuantisedNet,
    forward,
    new_activations,
    quantise,
)
from gobblers.agents.mcts.evaluator import Answer, empty_answer
from gobblers.env.checks import States
from gobblers.env.rules import ACTIONS, BOARD
from gobblers.env.symmetry import ACTION_IMAGE, SYMMETRIES, transform
from gobblers.support.jit import internal, kernel, specialised

REMEMBERED = 1 << 14  # answers for each thread, which take 8 MB
# A large net's answers cost more than fetching them from far memory does, so it keeps more.
_LARGE_NET_WEIGHTS = 500_000
_REMEMBERED_OF_A_LARGE_NET = 1 << 16


class Scratch(NamedTuple):
    """All that one thread writes to while it evaluates, since kernels cannot allocate."""

    activations: Activations
    cache: AnswerCache
    waiting: np.ndarray  # [CHUNK]: the rows of the batch whose states wait for the net
    boards: np.ndarray  # [CHUNK]: their boards, as the net is to see them
    symmetries: np.ndarray  # [CHUNK]: by which those were turned


@internal
def _average_images(answers: np.ndarray, place: int) -> None:
    """Replace the answer at `place` by the mean of the 8 from there on, each turned upright."""
    mean = answers[place]
    for symmetry in range(1, SYMMETRIES):
        turned = answers[place + symmetry]
        for action in range(ACTIONS):
            mean[action] += turned[ACTION_IMAGE[symmetry, action]]
        mean[VALUE] += turned[VALUE]
    for output in range(OUTPUTS):
        mean[output] /= np.float32(SYMMETRIES)


@internal
def _squash(value: np.float32) -> np.float32:
    """Bring a value between -1 and 1, as `network.squash` does."""
    squashed: np.float32 = value / np.sqrt(np.float32(1) + value * value)
    return squashed


@kernel
def _answer_waiting(net: QuantisedNet, scratch: Scratch, count: int, answer: Answer) -> None:
    """Run the net on the first `count` states that are waiting, and remember its answers."""
    cache = scratch.cache
    chunk_rows = count * net.images
    first_place = reserve(cache, chunk_rows, CHUNK)  # the head writes straight into the ring

    for chunk_row in range(chunk_rows):
        index, image = divmod(chunk_row, net.images)
        board = scratch.boards[index]
        if image != 0:
            board = transform(board, image)
        write_features(board, scratch.activations.inputs[chunk_row])

    forward(net, chunk_rows, scratch.activations, cache.answers[first_place:])

    for index in range(count):
        place = first_place + index * net.images
        if net.images > 1:
            _average_images(cache.answers, place)
        cache.answers[place, VALUE] = _squash(cache.answers[place, VALUE])
        remember(cache, place, scratch.boards[index])
        recall(cache, place, scratch.symmetries[index], answer, scratch.waiting[index])


@kernel
def evaluate_int8(net: QuantisedNet, scratch: Scratch, states: States, answer: Answer) -> None:
    """Write the logits and values of `states` into the first rows of `answer`.

    `net` and `scratch` come from `Int8Evaluator.arrays`, and `answer` from `empty_answer`.
    """
    states_per_chunk = CHUNK // net.images
    count = 0  # of the states that are waiting
    for row, state in enumerate(states):
        board, symmetry = as_seen(state & BOARD, net.canonical)
        place = find(scratch.cache, board)
        if place == NOT_FOUND:
            scratch.waiting[count] = row
            scratch.boards[count] = board
            scratch.symmetries[count] = symmetry
            count += 1
        else:
            recall(scratch.cache, place, symmetry, answer, row)
        is_last = row == len(states) - 1
        if count == states_per_chunk or (is_last and count > 0):
            _answer_waiting(net, scratch, count, answer)
            count = 0


class _PerThread(threading.local):
    """Gives each thread its own `scratch`: `__init__` runs again in each one that asks for it."""

    def __init__(self, net: QuantisedNet) -> None:
        is_large = net.weights.size > _LARGE_NET_WEIGHTS
        places = _REMEMBERED_OF_A_LARGE_NET if is_large else REMEMBERED
        self.scratch = Scratch(
            activations=new_activations(net),
            cache=new_cache(places, PADDED_OUTPUTS),
            waiting=np.zeros(CHUNK, np.int64),
            boards=np.zeros(CHUNK, np.int64),
            symmetries=np.zeros(CHUNK, np.int64),
        )


class Int8Evaluator:
    """Evaluates positions with a checkpoint of our net. Threads may share it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._net = quantise(checkpoint)
        self._per_thread = _PerThread(self._net)

    def arrays(self) -> tuple[QuantisedNet, Scratch]:
        """The net and the calling thread's memory, for a kernel that calls `evaluate_int8`."""
        return self._net, self._per_thread.scratch

    def __call__(self, states: States) -> Answer:
        """The logits `[N, 108]`, not masked, and the values `[N]`, for the side to move."""
        states = np.ascontiguousarray(states, np.int64).ravel()  # the kernel will not check
        answer = empty_answer(len(states))
        evaluate = _evaluate_unchecked()
        evaluate(self._net, self._per_thread.scratch, states, answer)
        return answer


@functools.cache
def _evaluate_unchecked() -> Callable[[QuantisedNet, Scratch, States, Answer], None]:
    """`evaluate_int8` without numba's check of its arguments' types, which are alike for all nets.

    That check takes longer than the net takes for one position.
    """
    example = Int8Evaluator(Checkpoint.untrained(NetShape(width=1, blocks=1)))
    return specialised(evaluate_int8, *example.arrays(), np.zeros(1, np.int64), empty_answer(1))
