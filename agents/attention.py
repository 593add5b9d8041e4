"""Attention: which of its moves a player notices.

Each move comes to mind after an exponential waiting time, divided by its *salience*. It is noticed
if that is within the player's attention, and the earliest always is. The saliences are chosen so
that a tier overlooks what a beginner might. They are not fitted to any person's play.

`gobblers.js` has a copy of this arithmetic, and a test holds the two together.
"""

import numpy as np

from gobblers.env import rules
from gobblers.env.checks import States
from gobblers.support.jit import inline, kernel

# The salience of each kind of move. Beginners put new pieces down, and seldom think of the rest.
_TO_AN_EMPTY_CELL = 1.0  # from the tray
_ONTO_AN_OPPOSING_PIECE = 0.5  # from the tray
_OF_A_PLACED_PIECE = 0.2
_TO_THE_CENTRE_AT_FIRST = 0.15  # as the player's first move
_ONTO_AN_OWN_PIECE = 0.05

# A move with at least this salience is obvious: a player sees it however little it thinks of lines.
# A move that wins or that stops a threat counts as obvious, and gets one of these factors too.
_OBVIOUS = 0.5
_FOR_A_WIN = 3  # which becomes 6 for a player that is fully alert
_FOR_A_DEFENCE = 1.5

# Alertness is how much a player thinks of lines. It rises evenly with attention, and is full, or 1,
# from an attention of 0.25 on. Below that a player more and more just puts pieces down.
_LEAST_ALERTNESS = 0.02
_ALERTNESS_PER_ATTENTION = 3.92

# In the opening a slip is hard to see, so that is where an attentive player makes most of its own.
# There its attention is capped, but for a small share that keeps the more attentive ones ahead.
_OPENING_ATTENTION = 0.3
_SHARE_BEYOND_THE_CAP = 1 / 300

OPENING_FROM = 2  # plies: each side has made its first move
OPENING_UNTIL = 6  # each has made its second and third too, and those are the opening


@inline
def threatens(state: int) -> bool:
    """Whether the round goes on, and the side that has just moved could win by moving again."""
    again = rules.other_side(state)
    return rules.outcome(again) == rules.UNDECIDED and rules.wins_at_once(again)


@inline
def _salience_of_kind(state: int, action: int) -> float:
    """A legal move's salience by where it comes from and goes to, whatever it achieves."""
    source = action // rules.CELLS
    target = action % rules.CELLS
    if (rules.tops(state, rules.MOVER) >> target) & 1:
        return _ONTO_AN_OWN_PIECE
    if rules.plies(state) < OPENING_FROM and target == rules.CENTRE:
        return _TO_THE_CENTRE_AT_FIRST
    if source < rules.CELLS:
        return _OF_A_PLACED_PIECE
    if (rules.tops(state, rules.OPPONENT) >> target) & 1:
        return _ONTO_AN_OPPOSING_PIECE
    return _TO_AN_EMPTY_CELL


@inline
def _salience(state: int, action: int, threatened: bool, attention: float) -> float:
    """How readily a legal move comes to mind. `threatened` says that the opponent has a threat."""
    after = rules.play(state, action)
    salience = _salience_of_kind(state, action)
    alertness = min(_LEAST_ALERTNESS + attention * _ALERTNESS_PER_ATTENTION, 1.0)
    if rules.terminal_value(after) == 1:  # it wins
        return max(salience, _OBVIOUS) * _FOR_A_WIN * alertness * (1 + alertness)
    if threatened and rules.two_ply_value(after) >= 0:  # it stops the threat
        return max(salience, _OBVIOUS) * _FOR_A_DEFENCE * alertness * alertness
    if salience < _OBVIOUS or threatens(after):
        salience *= alertness
    if OPENING_FROM <= rules.plies(state) < OPENING_UNTIL:
        share_within_the_cap = _OPENING_ATTENTION / max(attention, _OPENING_ATTENTION)
        salience *= min(share_within_the_cap + _SHARE_BEYOND_THE_CAP, 1.0)
    return salience


@kernel
def write_saliences(states: States, attention: float, out: np.ndarray) -> None:
    """Write each legal move's salience, which is above 0, into `out[N, 108]`. The rest stays."""
    for row, state in enumerate(states):
        threatened = threatens(state)
        for action in range(rules.ACTIONS):
            if rules.is_legal(state, action):
                out[row, action] = _salience(state, action, threatened, attention)


def noticed(states: States, attention: float, rng: np.random.Generator) -> np.ndarray:
    """Draw which legal moves a player notices, `[N, 108]`: at least one in each state."""
    saliences = np.zeros((len(states), rules.ACTIONS))
    write_saliences(states, attention, saliences)
    legal = saliences > 0
    waits = np.full(saliences.shape, np.inf)
    waits[legal] = rng.standard_exponential(legal.sum()) / saliences[legal]
    earliest = waits.min(axis=1, keepdims=True)
    return np.asarray(waits <= np.maximum(earliest, attention))
