"""The answers that one thread remembers, which saves the net's work when a board comes again.

The answers lie in a ring, at *places* that are used in turn, so the newest overwrite the oldest.
The net's head writes straight into the ring. An index leads from a hash of a board to the place
where it was last stored. That may since have gone to another board, so each place names its own.

The key is the board alone, since neither the plies nor the colour reach the net.
"""

from typing import NamedTuple

import numpy as np

from gobblers.agents.int8.layers import CHUNK, PADDED_OUTPUTS
from gobblers.agents.int8.memory import aligned_zeros
from gobblers.agents.mcts.evaluator import Answer
from gobblers.env.rules import ACTIONS
from gobblers.env.symmetry import ACTION_IMAGE
from gobblers.support.jit import internal, widen

PLACES = 1 << 14  # 8 MB of answers. It must be a power of 2, and a place must fit in 16 bits.
VALUE = ACTIONS  # where an answer has its value, after the logits
NOT_FOUND = -1

_BUCKETS_PER_PLACE = 4  # so that few boards push each other out of the index
_NO_BOARD = -1
# A product with a large odd number mixes all the bits of a board into its highest ones.
_HASH_FACTOR = np.uint64(0x2545F4914F6CDD1D)
_HASH_SHIFT = np.uint64(44)


class AnswerCache(NamedTuple):
    """A ring of answers, and the index that finds a board in it."""

    answers: np.ndarray  # float32 [place, PADDED_OUTPUTS], about the board as the net saw it
    symmetries: np.ndarray  # [place]: the symmetry that turned the board for the net
    boards: np.ndarray  # [place]: the board before it was turned, or `_NO_BOARD`
    places: np.ndarray  # [bucket]: the index
    next_place: np.ndarray  # [1]: an array, so that a kernel can change it


def new_cache() -> AnswerCache:
    """A cache that holds no answer yet. It serves one net, in one thread."""
    return AnswerCache(
        answers=aligned_zeros((PLACES, PADDED_OUTPUTS), np.float32),
        symmetries=np.zeros(PLACES, np.uint8),
        boards=np.full(PLACES, _NO_BOARD, np.int64),
        places=np.zeros(_BUCKETS_PER_PLACE * PLACES, np.uint16),
        next_place=np.zeros(1, np.int64),
    )


@internal
def _bucket_of(cache: AnswerCache, board: int) -> int:
    """Where the index keeps the place of a board."""
    mixed = np.uint64(board) * _HASH_FACTOR  # unsigned, as a signed product must not overflow
    return widen(mixed >> _HASH_SHIFT) & (len(cache.places) - 1)


@internal
def find(cache: AnswerCache, board: int) -> int:
    """The place of the answer about a board, or `NOT_FOUND`."""
    place = widen(cache.places[_bucket_of(cache, board)])
    return place if cache.boards[place] == board else NOT_FOUND


@internal
def reserve(cache: AnswerCache, count: int) -> int:
    """Take the next `count` places, which lie in a row, and return the first.

    The net may write to a whole `CHUNK` of places, so all of those are forgotten.
    """
    first: int = cache.next_place[0]
    if first + CHUNK > len(cache.boards):
        first = 0
    cache.boards[first : first + CHUNK] = _NO_BOARD
    cache.next_place[0] = first + count
    return first


@internal
def remember(cache: AnswerCache, place: int, board: int) -> None:
    """Note that the answer at `place` is about `board`."""
    cache.boards[place] = board
    cache.places[_bucket_of(cache, board)] = place


@internal
def recall(cache: AnswerCache, place: int, answer: Answer, row: int) -> None:
    """Copy the answer at `place` into a row of `answer`, with its logits turned back upright."""
    logits, values = answer
    stored = cache.answers[place]
    symmetry = cache.symmetries[place]
    upright = logits[row]
    if symmetry == 0:  # the other loop would do, but a plain copy vectorises
        for action in range(ACTIONS):
            upright[action] = stored[action]
    else:
        for action in range(ACTIONS):
            upright[action] = stored[ACTION_IMAGE[symmetry, action]]
    values[row] = stored[VALUE]
