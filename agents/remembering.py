"""All that lies between the search and a net that takes observations. This loads no torch.

A position that the thread remembers is answered at once. The others are observed, go through the
net together, and are remembered. Start reading at `RememberingEvaluator.__call__`.
"""

import abc
import contextlib
import copy
import sys
import threading
from collections.abc import Iterator
from typing import Any, Self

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
from gobblers.agents.checkpoint import OUTPUTS
from gobblers.agents.mcts.evaluator import Answer, empty_answer
from gobblers.env.batch import OBSERVATION_SIZE, write_observation
from gobblers.env.checks import States, as_states
from gobblers.env.rules import ACTIONS, COLOUR_BIT
from gobblers.support.jit import internal, kernel

REMEMBERED = 1 << 16  # answers for each thread, which take 29 MB once there are so many
# torch builds and keeps a bfloat16 kernel for each size of batch, so self-play uses few sizes.
_SELF_PLAY_ROWS = 32


@internal
def key_of(state: int) -> int:
    """All of a state that an observation shows: the board and the plies, but not the colour."""
    return state & ~(1 << COLOUR_BIT)


@kernel
def _recall_known(
    cache: AnswerCache, states: States, is_canonical: bool, answer: Answer, unknown: np.ndarray
) -> int:
    """Fill the rows of `answer` that the cache can. List the others in `unknown`, and return how
    many those are."""
    count = 0
    for row, state in enumerate(states):
        seen, symmetry = as_seen(state, is_canonical)
        place = find(cache, key_of(seen))
        if place == NOT_FOUND:
            unknown[count] = row
            count += 1
        else:
            recall(cache, place, symmetry, answer, row)
    return count


@kernel
def _observe(states: States, rows: np.ndarray, is_canonical: bool, inputs: np.ndarray) -> None:
    """Write the observations of some rows of `states`, repeated if `inputs` has room for more."""
    for index in range(len(inputs)):
        seen, _ = as_seen(states[rows[index % len(rows)]], is_canonical)
        write_observation(seen, inputs[index])


@kernel
def _store_answers(
    cache: AnswerCache,
    states: States,
    rows: np.ndarray,
    is_canonical: bool,
    outputs: Answer,
    answer: Answer,
) -> None:
    """Remember the net's `outputs` about those rows, and write them upright into `answer`."""
    logits, values = outputs
    for index, row in enumerate(rows):
        seen, symmetry = as_seen(states[row], is_canonical)
        place = reserve(cache, 1, 1)
        stored = cache.answers[place]
        for action in range(ACTIONS):
            stored[action] = logits[index, action]
        stored[VALUE] = values[index]
        remember(cache, place, key_of(seen))
        recall(cache, place, symmetry, answer, row)


class _PerThread(threading.local):
    """Gives each thread its own `cache`: `__init__` runs again in each one that asks for it."""

    def __init__(self) -> None:
        self.cache = new_cache(REMEMBERED, OUTPUTS)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # a copy begins without any answer


class RememberingEvaluator(abc.ABC):
    """An evaluator for one set of weights. Threads may share it.

    If it `is_canonical`, the net sees each board in its canonical orientation.
    """

    def __init__(self, *, is_canonical: bool) -> None:
        self._is_canonical = is_canonical
        self._largest_batch = sys.maxsize
        self._batch_multiple = 1
        self._per_thread = _PerThread()

    @abc.abstractmethod
    def _forward(self, observations: np.ndarray) -> Answer:
        """The net's logits and values, as contiguous float32 arrays of the right shapes."""

    @abc.abstractmethod
    def _learners_precision(self) -> contextlib.AbstractContextManager[Any]:
        """The block in which `_forward` computes as precisely as the learner does."""

    @property
    def cache(self) -> AnswerCache:
        """The answers that the calling thread remembers, by the `key_of` their states."""
        return self._per_thread.cache

    @contextlib.contextmanager
    def in_self_play(self, batch: int) -> Iterator[Self]:
        """The same net for this thread and block: at the learner's precision, asked about at most
        `batch` positions at once, and with no answer remembered yet."""
        other = copy.copy(self)
        other._largest_batch = batch
        other._batch_multiple = _SELF_PLAY_ROWS
        other._per_thread = _PerThread()
        with self._learners_precision():
            yield other

    def __call__(self, states: States) -> Answer:
        """The logits `[N, 108]` and the values `[N]`, for the side to move."""
        states = as_states(states)
        answer = empty_answer(len(states))
        unknown = np.empty(len(states), np.int64)
        count = _recall_known(self.cache, states, self._is_canonical, answer, unknown)
        unknown = unknown[:count]
        for first in range(0, count, self._largest_batch):
            self._ask_net(states, unknown[first : first + self._largest_batch], answer)
        return answer

    def _ask_net(self, states: States, rows: np.ndarray, answer: Answer) -> None:
        """Run the net on some rows of `states`, fill those of `answer`, and remember them."""
        padding = -len(rows) % self._batch_multiple
        batch = min(len(rows) + padding, self._largest_batch)
        observations = np.empty((batch, OBSERVATION_SIZE), np.float32)
        _observe(states, rows, self._is_canonical, observations)
        outputs = self._forward(observations)
        _store_answers(self.cache, states, rows, self._is_canonical, outputs, answer)
