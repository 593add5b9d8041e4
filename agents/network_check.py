"""The check that our net plays as it learns: in int8 as in torch."""

import numpy as np
import torch
from numpy.linalg import norm

from gobblers.agents.checkpoint import Checkpoint, NetShape
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.network import EDITED_NET, Net
from gobblers.env import rules
from gobblers.env.batch import legal_masks, observe, outcomes, pick, play_moves, plies_played
from gobblers.env.checks import States
from gobblers.support.errors import GobblersError
from gobblers.support.torch_state import plain_modes

TRIALS = 384
_TRIAL_PLIES = 10
_LATE_EVERY = 16
_LATE_PLY = rules.PLY_LIMIT - 3
# Rounding to int8 moves a probe's outputs by 1 or 2% of their size. A LayerNorm, or another
# activation or squashing, moves them by more than this.
_TOLERANCE = 0.05
_SCALES = (1, 30)  # smooth activations differ from a ReLU near 0, and capped ones far from it
_FAR_BELOW_ZERO = -50
_OUTPUT_SIZE = 3  # at which the values' squashing matters
# A net of a few units can be all but dead, and a deep one adds up more rounding.
_LEAST_WIDTH, _MOST_BLOCKS = 64, 4


def trial_positions() -> States:
    """Up to `TRIALS` distinct undecided positions from random games, some near the move limit."""
    rng = np.random.default_rng(0)
    games = np.full(TRIALS, rules.start(), np.int64)
    met = []
    for _ in range(_TRIAL_PLIES):
        games = play_moves(games, pick(legal_masks(games), rng))
        games = games[outcomes(games) == rules.UNDECIDED]
        met.append(games)
    states = rng.choice(np.unique(np.concatenate(met)), TRIALS, replace=False)
    late = states[::_LATE_EVERY]  # a view
    late += (_LATE_PLY - plies_played(late)) << rules.BOARD_BITS
    return np.unique(states)


def _probe(shape: NetShape, scale: float) -> Checkpoint:
    """A net in which every layer matters, with hidden activations of about that size.

    An untrained net would not do, since it starts near the identity.
    """
    rng = np.random.default_rng(0)
    weights = {}
    for name, (outputs, inputs) in shape.layers().items():
        signs = rng.choice([-1, 1], (outputs, inputs))  # which int8 holds exactly
        weight = signs / inputs**0.5
        bias = rng.normal(0, 0.1, outputs)
        if name == "stem":
            weight *= scale
        if name == "head":
            weight *= _OUTPUT_SIZE / scale
        else:
            bias[::4] = _FAR_BELOW_ZERO * scale  # where a ReLU gives 0, and its relatives do not
        weights[f"{name}.weight"] = weight.astype(np.float32)
        weights[f"{name}.bias"] = bias.astype(np.float32)
    return Checkpoint(shape, weights)


def _gaps(net: Checkpoint, states: States) -> list[float]:
    """How far torch's logits and values are from int8's, as shares of their size."""
    with plain_modes(), torch.no_grad():
        in_torch = Net(net).eval()(torch.from_numpy(observe(states)))
    pairs = zip(in_torch, Int8Evaluator(net)(states), strict=False)
    return [float(norm(learned.numpy() - played) / norm(played)) for learned, played in pairs]


def check_int8(shape: NetShape) -> float:
    """Refuse to go on unless a net of this shape answers in int8 as in torch.

    Returns their difference, as a share of the outputs' size.
    """
    shape = NetShape(max(shape.width, _LEAST_WIDTH), min(shape.blocks, _MOST_BLOCKS))
    states = trial_positions()
    gap = float(np.max([_gaps(_probe(shape, scale), states) for scale in _SCALES]))
    if not gap < _TOLERANCE:  # which NaN is not either
        raise GobblersError(EDITED_NET)
    return gap
