"""A digest of the rules, by which a run or a net notices that it is of another variant.

It is taken from what the rules do in some fixed games, and not from their code. So it stays the
same when they are only written in another way.
"""

import functools
import hashlib

import numpy as np

from gobblers.env import rules
from gobblers.env.batch import legal_masks, observe, outcomes, play_moves

_GAMES = 512  # enough to meet the rare endings, such as a move that makes both sides' lines
_SCATTER = 2_654_435_761  # a large odd factor, which stands in for a random generator
_MODULUS = 1 << 31


@functools.cache
def rules_digest() -> str:
    """A digest of the move limit, and of the legal moves, boards and results in those games."""
    digest = hashlib.sha256(bytes([rules.PLY_LIMIT]))
    states = np.full(_GAMES, rules.start(), np.int64)
    draws = np.arange(_GAMES, dtype=np.int64)
    while len(states):
        legal = legal_masks(states)
        draws = (draws * _SCATTER + 1) % _MODULUS
        chosen = draws * legal.sum(axis=1) // _MODULUS  # its place among the legal moves
        actions = (legal.cumsum(axis=1) > chosen[:, None]).argmax(axis=1)
        states = play_moves(states, actions)
        results = outcomes(states)
        for found in (legal, observe(states) > 0, results):
            digest.update(found.tobytes())
        goes_on = results == rules.UNDECIDED
        states = states[goes_on]
        draws = draws[goes_on]
    return digest.hexdigest()[:16]
