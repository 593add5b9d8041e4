"""The answers that one thread remembers, which saves a net's work when a position comes again.

The answers lie in a ring, at *places* that are used in turn, so the newest overwrite the oldest.
An index leads from a hash of a *key* to the place where it was last stored. That may since have
gone to another key, so each place names its own.

A key is what the net sees of a state: the board for our net, and for a user's model the plies too.
For a canonical net that board is turned, so the 8 images of a position share one answer.
"""

from typing import NamedTuple

import numpy as np

from gobblers.agents.mcts.evaluator import Answer
from gobblers.env.rules import ACTIONS
from gobblers.env.symmetry import ACTION_IMAGE, canonical_symmetry, transform
from gobblers.support.jit import internal, widen
from gobblers.support.memory import aligned_zeros

VALUE = ACTIONS  # where an answer has its value, after the logits
NOT_FOUND = -1

_BUCKETS_PER_PLACE = 4  # so that few keys push each other out of the index
_NO_KEY = -1
# A product with a large odd number mixes all the bits of a key into its highest ones.
_HASH_FACTOR = np.uint64(0x2545F4914F6CDD1D)
_HASH_SHIFT = np.uint64(44)


class AnswerCache(NamedTuple):
    """A ring of answers, and the index that finds a key in it."""

    answers: np.ndarray  # float32 [place, columns], about the board as the net saw it
    keys: np.ndarray  # [place]: the key of its answer, or `_NO_KEY`
    places: np.ndarray  # [bucket]: the index
    next_place: np.ndarray  # [1]: an array, so that a kernel can change it


def new_cache(places: int, columns: int) -> AnswerCache:
    """A cache that holds no answer yet. It serves one net, in one thread.

    `places` must be a power of 2, up to 65,536. An answer takes the first 109 of the `columns`.
    """
    return AnswerCache(
        answers=aligned_zeros((places, columns), np.float32),
        keys=np.full(places, _NO_KEY, np.int64),
        places=np.zeros(_BUCKETS_PER_PLACE * places, np.uint16),
        next_place=np.zeros(1, np.int64),
    )


@internal
def as_seen(state: int, is_canonical: bool) -> tuple[int, int]:
    """A state as a net is shown it, and the symmetry that turned it."""
    symmetry = canonical_symmetry(state) if is_canonical else 0
    return (transform(state, symmetry) if symmetry else state), symmetry


@internal
def _bucket_of(cache: AnswerCache, key: int) -> int:
    """Where the index keeps the place of a key."""
    mixed = np.uint64(key) * _HASH_FACTOR  # unsigned, as a signed product must not overflow
    return widen(mixed >> _HASH_SHIFT) & (len(cache.places) - 1)


@internal
def find(cache: AnswerCache, key: int) -> int:
    """The place of the answer for a key, or `NOT_FOUND`."""
    place = widen(cache.places[_bucket_of(cache, key)])
    return place if cache.keys[place] == key else NOT_FOUND


@internal
def reserve(cache: AnswerCache, count: int, written: int) -> int:
    """Take the next `count` places, which lie in a row, and return the first.

    The caller may write to more places than it takes, so `written` of them are forgotten.
    """
    first: int = cache.next_place[0]
    if first + written > len(cache.keys):
        first = 0
    cache.keys[first : first + written] = _NO_KEY
    cache.next_place[0] = first + count
    return first


@internal
def remember(cache: AnswerCache, place: int, key: int) -> None:
    """Note that the answer at `place` is for `key`."""
    cache.keys[place] = key
    cache.places[_bucket_of(cache, key)] = place


@internal
def recall(cache: AnswerCache, place: int, symmetry: int, answer: Answer, row: int) -> None:
    """Copy the answer at `place` into a row of `answer`, and undo the `symmetry` by which the
    board was turned for the net."""
    logits, values = answer
    stored = cache.answers[place]
    upright = logits[row]
    if symmetry == 0:  # the other loop would do, but a plain copy vectorises
        for action in range(ACTIONS):
            upright[action] = stored[action]
    else:
        for action in range(ACTIONS):
            upright[action] = stored[ACTION_IMAGE[symmetry, action]]
    values[row] = stored[VALUE]
