"""The players that need no net: minimax by the rules, a casual player, and perfect play."""

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env import rules
from gobblers.env.batch import covered_pieces, legal_masks, pick, require_undecided, two_ply_values
from gobblers.env.checks import Actions, States
from gobblers.env.rules import ACTIONS, MAX_MOVES, OPEN, successors, terminal_value, wins_at_once
from gobblers.errors import GobblersError
from gobblers.jit import kernel

MAX_DEPTH = 8
_WIN = 100  # less the plies that it takes

_FRAME = np.dtype(
    [
        *((name, "i8") for name in ("count", "next", "alpha", "beta")),
        *((name, "i8", MAX_MOVES) for name in ("actions", "after")),
    ]
)


@kernel
def _move_score(after: int, depth: int, floor: int, frames: np.ndarray) -> int:
    """The score of a move for its mover; exact if above `floor`. `frames` is the call stack."""
    frames[0]["count"], frames[0]["next"] = 1, 0
    frames[0]["alpha"], frames[0]["beta"], frames[0]["after"][0] = floor, _WIN, after
    level = 0
    while True:
        frame = frames[level]
        if frame["next"] == frame["count"] or frame["alpha"] >= frame["beta"]:
            if level == 0:
                return int(frame["alpha"])
            level -= 1
            frames[level]["alpha"] = max(frames[level]["alpha"], -frame["alpha"])
            continue
        state = frame["after"][frame["next"]]
        frame["next"] += 1
        result = terminal_value(state)
        if result != OPEN:
            frame["alpha"] = max(frame["alpha"], result * (_WIN - level - 1))
        elif level + 1 == depth:
            frame["alpha"] = max(frame["alpha"], 0)
        elif wins_at_once(state):
            frame["alpha"] = max(frame["alpha"], level + 2 - _WIN)
        else:
            level += 1
            child = frames[level]
            child["count"], child["next"] = successors(state, child["actions"], child["after"]), 0
            child["alpha"], child["beta"] = -frame["beta"], -frame["alpha"]


@kernel
def _score_moves(states: States, depth: int, scores: np.ndarray, frames: np.ndarray) -> None:
    root = frames[0]
    for row in range(len(states)):
        best = -_WIN
        for move in range(successors(states[row], root["actions"], root["after"])):
            score = _move_score(root["after"][move], depth, best - 1, frames[1:])
            scores[row, root["actions"][move]] = score
            best = max(best, score)


def minimax_moves(states: States, depth: int) -> np.ndarray:
    """Mark each state's best moves as far as `depth` plies show, `[N, 108]`."""
    scores = np.full((len(states), ACTIONS), -2 * _WIN, np.int16)
    _score_moves(states, depth, scores, np.empty(depth + 1, _FRAME))
    best: np.ndarray = scores == scores.max(axis=1, keepdims=True)
    return best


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
        forgotten = covered_pieces(states) & rng.integers(1 << 62, size=len(states))
        values = np.where(legal_masks(states), two_ply_values(states & ~forgotten), rules.ILLEGAL)
        values[(values == -2) & (rng.random(values.shape) < 0.2)] = rules.OPEN
        noticed = np.where(rng.random(values.shape) < 0.2, rules.ILLEGAL, values)
        blind = (noticed == rules.ILLEGAL).all(axis=1, keepdims=True)
        return pick(rules.best_moves(np.where(blind, values, noticed)), rng)


class PerfectPlayer:
    """The fastest win, else a draw, else the longest defence. Ties fall at random."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        return pick(rules.best_moves(Solver().move_values(states)), rng)
