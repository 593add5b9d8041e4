"""The players that need no net: minimax by the rules, a casual player, and perfect play."""

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env import rules
from gobblers.env.batch import legal_masks, pick, require_undecided, two_ply_values
from gobblers.env.checks import Actions, States
from gobblers.env.rules import ACTIONS, MAX_MOVES, OPEN, successors, terminal_value, wins_at_once
from gobblers.support.errors import GobblersError
from gobblers.support.jit import kernel

MAX_DEPTH = 8
_WIN = 100  # and the plies of the depth that a win leaves unused, so a faster one scores more


@kernel
def _move_score(after: int, depth: int, alpha: int, beta: int, scratch: np.ndarray) -> int:
    """The score of a move for its mover, by alpha-beta: exact between `alpha` and `beta`."""
    if terminal_value(after) != OPEN:
        return terminal_value(after) * (_WIN + depth)
    if depth == 1 or wins_at_once(after):
        return 0 if depth == 1 else 1 - _WIN - depth
    for reply in scratch[depth, 1, : successors(after, scratch[depth, 0], scratch[depth, 1])]:
        beta = min(beta, -_move_score(reply, depth - 1, -beta, -alpha, scratch))
        if beta <= alpha:
            break
    return beta


@kernel
def _score_moves(states: States, depth: int, scores: np.ndarray, scratch: np.ndarray) -> None:
    actions, after, most = scratch[0, 0], scratch[0, 1], _WIN + depth + 1
    for row in range(len(states)):
        best = -most
        for move in range(successors(states[row], actions, after)):
            scores[row, actions[move]] = _move_score(after[move], depth, best - 1, most, scratch)
            best = max(best, scores[row, actions[move]])


def minimax_moves(states: States, depth: int) -> np.ndarray:
    """Mark each state's best moves as far as `depth` plies show, `[N, 108]`."""
    scores = np.full((len(states), ACTIONS), -2 * _WIN, np.int16)
    _score_moves(states, depth, scores, np.empty((depth + 1, 2, MAX_MOVES), np.int64))
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


class LookaheadPlayer:
    """Minimax to `depth` plies: the fastest win or longest defence in sight, ties at random."""

    def __init__(self, depth: int) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise GobblersError(f"lookahead takes 1 to {MAX_DEPTH} plies, not {depth}")
        self._depth = depth

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        return pick(minimax_moves(require_undecided(states), self._depth), rng)


class CasualPlayer:
    """`lookahead:2` with a person's lapses. It is a simulation, not fitted to any person's play.

    For each move it forgets half of the covered pieces, and takes those to be in their trays. It
    overlooks a fifth of its own moves, and a fifth of the wins that its moves would allow.
    """

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        states = require_undecided(states)
        both = (states | states >> rules.SIDE_BITS) & rules.ONE_SIDE
        under = both >> rules.CELLS | both >> 2 * rules.CELLS  # a larger piece
        forgotten = (under | under << rules.SIDE_BITS) & rng.integers(1 << 62, size=len(states))
        values = np.where(legal_masks(states), two_ply_values(states & ~forgotten), rules.ILLEGAL)
        values[(values == -2) & (rng.random(values.shape) < 0.2)] = rules.OPEN
        noticed = np.where(rng.random(values.shape) < 0.2, rules.ILLEGAL, values)
        blind = (noticed == rules.ILLEGAL).all(axis=1, keepdims=True)
        return pick(rules.best_moves(np.where(blind, values, noticed)), rng)


class PerfectPlayer:
    """The fastest win, else a draw, else the longest defence. Ties fall at random."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        return pick(rules.best_moves(Solver().move_values(states)), rng)
