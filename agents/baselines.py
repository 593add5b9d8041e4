"""The players that need no net: minimax by the rules, a casual player, and perfect play."""

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env import rules
from gobblers.env.batch import legal_masks, pick, require_undecided, two_ply_values
from gobblers.env.checks import Actions, States
from gobblers.env.rules import ACTIONS, MAX_MOVES, OPEN, successors, terminal_value, wins_at_once
from gobblers.support.errors import GobblersError
from gobblers.support.jit import internal, kernel

MAX_DEPTH = 8

# In minimax a win scores `_WIN` plus the depth that was left for its last move, so that a faster
# one scores more. A loss scores minus that. A draw scores 0, and so does whatever is out of sight.
_WIN = 100
_ILLEGAL_SCORE = -2 * _WIN  # below that of any loss

# Kernels cannot allocate, so each depth lists its moves in `scratch[depth]`, which has two rows.
_ACTIONS_ROW = 0
_STATES_ROW = 1

_OVERLOOKED = 0.2  # the share of moves that the casual player does not see
_LOSES_TO_THE_REPLY = -2  # the exact value of a move that allows a win


@internal
def _can_place(state: int) -> bool:
    """Whether the mover can play from the tray. That uncovers nothing, so it cannot lose."""
    for size in range(3):
        if rules.in_tray(state, rules.MOVER, size) > 0 and rules.open_to(state, size):
            return True
    return False


@kernel
def _move_score(after: int, depth: int, alpha: int, beta: int, scratch: np.ndarray) -> int:
    """The score, for its mover, of the move that led to `after`, the first of `depth` plies.

    This is alpha-beta search: the score is exact if it lies between `alpha` and `beta`, and
    otherwise it only tells on which side of them the exact one lies.
    """
    result = terminal_value(after)
    if result != OPEN:
        return result * (_WIN + depth)
    if depth == 1:
        return 0
    if wins_at_once(after):  # the loop below would find that too, but more slowly
        return -(_WIN + depth - 1)
    if depth == 2:  # the reply is the last ply in sight, and it does not win
        if _can_place(after):
            return 0
        alpha = max(alpha, 0)
    replies = scratch[depth, _STATES_ROW]
    count = successors(after, scratch[depth, _ACTIONS_ROW], replies)
    for reply in replies[:count]:
        beta = min(beta, -_move_score(reply, depth - 1, -beta, -alpha, scratch))
        if beta <= alpha:
            break
    return beta


@kernel
def _score_moves(states: States, depth: int, scores: np.ndarray, scratch: np.ndarray) -> None:
    """Write the scores of the legal moves: exactly for the best, and as lower ones for the rest."""
    actions = scratch[0, _ACTIONS_ROW]
    after = scratch[0, _STATES_ROW]
    beyond_any_score = _WIN + depth + 1
    for row in range(len(states)):
        best = -beyond_any_score
        for move in range(successors(states[row], actions, after)):
            alpha = best - 1  # so that a move which is just as good gets its exact score too
            score = _move_score(after[move], depth, alpha, beyond_any_score, scratch)
            scores[row, actions[move]] = score
            best = max(best, score)


def minimax_moves(states: States, depth: int) -> np.ndarray:
    """Mark each state's best moves as far as `depth` plies show, `[N, 108]`."""
    scores = np.full((len(states), ACTIONS), _ILLEGAL_SCORE, np.int16)
    scratch = np.empty((depth + 1, 2, MAX_MOVES), np.int64)
    _score_moves(states, depth, scores, scratch)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


class LookaheadPlayer:
    """Minimax to `depth` plies: the fastest win or longest defence in sight, ties at random."""

    def __init__(self, depth: int) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise GobblersError(f"lookahead takes 1 to {MAX_DEPTH} plies, not {depth}")
        self._depth = depth

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """For each undecided state, any one of the moves that look best within its depth."""
        return pick(minimax_moves(require_undecided(states), self._depth), rng)


def _as_remembered(states: States, rng: np.random.Generator) -> States:
    """The states with each covered piece, at a chance of one half, back in its tray."""
    # Bit `9 * size + cell` of these sets stands for a piece of that size there, of either side.
    placed = (states | states >> rules.SIDE_BITS) & rules.ONE_SIDE
    under_a_larger = placed >> rules.CELLS | placed >> 2 * rules.CELLS
    covered = under_a_larger | under_a_larger << rules.SIDE_BITS  # as a state's bits, for both
    coin_flips = rng.integers(1 << 62, size=len(states))  # one for each bit
    return states & ~(covered & coin_flips)


class CasualPlayer:
    """`lookahead:2` with a person's lapses. It is a simulation, not fitted to any person's play.

    For each move it forgets half of the covered pieces, and takes those to be in their trays. It
    overlooks a fifth of its own moves, and a fifth of the wins that its moves would allow.
    """

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """For each undecided state, any one of the moves that seem best among those it sees."""
        states = require_undecided(states)
        believed = two_ply_values(_as_remembered(states, rng))
        values = np.where(legal_masks(states), believed, rules.ILLEGAL)

        overlooks_the_reply = rng.random(values.shape) < _OVERLOOKED
        values[(values == _LOSES_TO_THE_REPLY) & overlooks_the_reply] = rules.OPEN

        overlooks_the_move = rng.random(values.shape) < _OVERLOOKED
        seen = np.where(overlooks_the_move, rules.ILLEGAL, values)
        sees_none = (seen == rules.ILLEGAL).all(axis=1, keepdims=True)
        considered = np.where(sees_none, values, seen)  # it must move, so it then looks again
        return pick(rules.best_moves(considered), rng)


class PerfectPlayer:
    """The fastest win, else a draw, else the longest defence. Ties fall at random."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """A best move for each undecided state. It builds the solver's table if that is missing."""
        return pick(rules.best_moves(Solver().move_values(states)), rng)
