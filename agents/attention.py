"""Attention: which of its moves a player notices. `gobblers.js` has a copy, which a test holds.

Each move comes to mind after an exponential waiting time, divided by its salience. It is noticed if
that is within the player's attention, and the earliest always is.
"""

import numpy as np

from gobblers.env import rules
from gobblers.env.checks import States
from gobblers.support.jit import inline, kernel


@inline
def threatens(state: int) -> bool:
    """Whether the round goes on, and the side that has just moved could win by moving again."""
    again = rules.other_side(state)
    return rules.outcome(again) == rules.UNDECIDED and rules.wins_at_once(again)


@inline
def _salience(state: int, action: int, threatened: bool, attention: float) -> float:
    """How readily a legal move comes to mind; 1 for a piece from the tray to an empty cell."""
    target, after = action % rules.CELLS, rules.play(state, action)
    if (rules.tops(state, rules.MOVER) >> target) & 1:
        kind = 0.05  # it covers the player's own piece
    elif rules.plies(state) < 2 and target == rules.CENTRE:
        kind = 0.15
    elif action // rules.CELLS < rules.CELLS:
        kind = 0.2  # it moves a placed piece
    else:
        kind = 0.5 if (rules.tops(state, rules.OPPONENT) >> target) & 1 else 1.0
    # Below an attention of 0.25 a player thinks less and less of lines, and just puts pieces down.
    alertness = min(0.02 + attention * 3.92, 1.0)
    if rules.terminal_value(after) == 1:
        return max(kind, 0.5) * 3 * alertness * (1 + alertness)
    if threatened and rules.two_ply_value(after) >= 0:
        return max(kind, 0.5) * 1.5 * alertness * alertness
    if kind < 0.5 or threatens(after):
        kind *= alertness
    if 2 <= rules.plies(state) < 6:  # its second and third moves, where a slip is hard to see
        kind *= min(0.3 / max(attention, 0.3) + 1 / 300, 1.0)
    return kind


@kernel
def write_saliences(states: States, attention: float, out: np.ndarray) -> None:
    for row, state in enumerate(states):
        threatened = threatens(state)
        for action in range(rules.ACTIONS):
            if rules.is_legal(state, action):
                out[row, action] = _salience(state, action, threatened, attention)


def noticed(states: States, attention: float, rng: np.random.Generator) -> np.ndarray:
    """Draw which legal moves a player notices, `[N, 108]`: at least one in each state."""
    saliences = np.zeros((len(states), rules.ACTIONS))
    write_saliences(states, attention, saliences)
    waits, legal = np.full(saliences.shape, np.inf), saliences > 0
    waits[legal] = rng.standard_exponential(legal.sum()) / saliences[legal]
    return np.asarray(waits <= np.maximum(waits.min(axis=1, keepdims=True), attention))
