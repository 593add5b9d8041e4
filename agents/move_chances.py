"""The exact chance of each move of a player without a tree. `SearchPlayer` itself only samples.

The ES module has the same formulas, and `docs/portable.md` says how to sample instead.
"""

import numpy as np

from gobblers.agents.attention import write_saliences
from gobblers.agents.players import NetPlayer, apply_style, evaluator_of
from gobblers.env import rules
from gobblers.env.batch import legal_masks, two_ply_values
from gobblers.env.checks import States

_LOGITS_PER_RANK = 1e5  # so that a better rank by the rules outweighs any logit
# The values of Gumbel noise over which a chance is summed. Its density outside them is negligible.
_NOISE_STEP = 0.35
_NOISES = np.arange(-3.5, 25, _NOISE_STEP)
_LARGEST_EXPONENT = 500  # keeps `exp` finite


def logits_of(player: NetPlayer, states: States) -> np.ndarray:
    """The logits `[N, 108]` of a player's net, as it computes them in play."""
    return np.array(evaluator_of(player.checkpoint)(states)[0], np.float32)


def _scores(player: NetPlayer, states: States) -> np.ndarray:
    """What the player ranks its moves by, `[N, 108]`: the logits with its style and look-ahead."""
    biases = np.zeros((len(states), rules.ACTIONS), np.float32)
    apply_style(player.style, states, biases)
    scores: np.ndarray = (logits_of(player, states) + biases).astype(float)
    if player.look_ahead:
        preferences = rules.PREFERENCE[two_ply_values(states)]
        scores += _LOGITS_PER_RANK * (preferences - preferences.max(axis=1, keepdims=True))
    return scores


def _chances_to_be_best(scores: np.ndarray, noticed: np.ndarray, temperature: float) -> np.ndarray:
    """The chance that each move is noticed, and that no other noticed move beats it.

    `noticed` has the chance that each move is noticed. At temperature 0 the higher score wins, or
    the earlier of two equal ones. Above that each score gets Gumbel noise. If move i's noise is g,
    and `t = exp(-g)`, then move j beats it with the chance

        1 - exp(-t * exp((score[j] - score[i]) / temperature))

    and that is summed over g, whose density is `t * exp(-t)`.
    """
    lead = scores - scores[:, None]  # `[i, j]`: of move j over move i
    is_other = ~np.eye(len(scores), dtype=bool)
    if temperature == 0:
        is_earlier = np.tri(len(scores), k=-1, dtype=bool)
        beats = (lead > 0) | ((lead == 0) & is_earlier)
        return np.asarray(noticed * (1 - noticed * beats).prod(axis=1))
    t = np.exp(-_NOISES)
    odds = np.exp(np.minimum(lead / temperature, _LARGEST_EXPONENT))
    beats = -np.expm1(-t[:, None, None] * odds) * is_other
    unbeaten = (1 - noticed * beats).prod(axis=2)
    return np.asarray(noticed * ((_NOISE_STEP * t * np.exp(-t)) @ unbeaten))


def move_chances(player: NetPlayer, states: States) -> np.ndarray:
    """The chance `[N, 108]` of each move in undecided states, for a player of no simulations."""
    scores = _scores(player, states)
    temperatures = player.temperatures(states)
    saliences = np.zeros(scores.shape)
    write_saliences(states, player.attention or 0.0, saliences)
    attention = np.inf if player.attention is None else player.attention

    chances = np.zeros(scores.shape)
    for row, legal in enumerate(legal_masks(states)):
        rates = saliences[row, legal]
        noticed = -np.expm1(-rates * attention)
        best = _chances_to_be_best(scores[row, legal], noticed, temperatures[row])
        none_in_time = np.exp(-rates.sum() * attention)  # then the earliest is played
        chances[row, legal] = best + none_in_time * rates / rates.sum()
    return chances
