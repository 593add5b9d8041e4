"""`search`, which users call, and its result."""

import dataclasses
import time

import numpy as np
from numpy.typing import ArrayLike

from gobblers.agents.mcts.evaluator import Answer, Evaluator, as_evaluator, as_floats, checked
from gobblers.agents.mcts.findings import Findings, empty_findings
from gobblers.agents.mcts.lock_step import lock_step, slots_for
from gobblers.agents.mcts.settings import (
    MAX_SIMULATIONS,
    SearchSettings,
    check_simulations,
    search_params,
)
from gobblers.agents.mcts.tree import MASKED, allocate_trees
from gobblers.env.batch import legal_masks, plies_played, require_undecided
from gobblers.env.checks import Actions, States
from gobblers.env.notation import format_move
from gobblers.env.rules import ACTIONS, PLY_LIMIT
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError

LONGEST_WIN = 25  # plies that a winning move can take; with as many left, none is too slow
_ROWS_SHOWN = 20


class SearchResult(Tabular):
    """What the search found, with one row for each position."""

    actions: Actions
    """The move to play."""
    policies: np.ndarray
    """`[N, 108]`: the search's policy, without the biases."""
    values: np.ndarray
    """For the side to move, discounted for each ply: +1 is a win on the spot. Unless proven, it
    is an average over the moves that the search tried, poor ones included."""
    proven: np.ndarray
    """Whether the value is certain by the rules. A faster win may exist."""
    surprises: np.ndarray
    """How far the search moved from the net: the policy mass shifted plus half the value change."""
    simulations: np.ndarray
    """How many were run. A search stops at a proof."""
    evaluations: np.ndarray
    """How many positions the net saw, the root included."""
    net_seconds: float
    """The time spent waiting for the evaluator."""
    visits: np.ndarray
    """`[N, 108]`: the simulations that began with each move. Like the next three, it has no rows
    unless details were asked for."""
    move_values: np.ndarray
    """`[N, 108]`: each move's searched value, on the scale of `values`; NaN if it has none."""
    move_proofs: np.ndarray
    """`[N, 108]`: the plies to the win (+) or loss (-) proven for each move; 127 if none is."""
    lines: np.ndarray
    """`[N, 12]`: the move to play and the play that the search expects after it; then -1."""

    def tables(self) -> list[Table]:
        """The first searches' moves, values and lines, for people to read."""
        rows = []
        for row, action in enumerate(self.actions[:_ROWS_SHOWN]):
            line = self.lines[row] if len(self.lines) else []
            moves = " ".join(format_move(each) for each in line if each >= 0)
            value = f"{self.values[row]:+.2f}"
            rows.append(
                (format_move(action), value, self.proven[row], self.simulations[row], moves)
            )
        title = f"{len(rows)} of {len(self.actions):,} searches"
        return [Table(title, ("Move", "Value", "Proven", "Simulations", "Line"), rows)]


def joined(parts: list[SearchResult], shares: list[np.ndarray]) -> SearchResult:
    """One result from those of several searches, each of which had one of the `shares` of rows."""
    order = np.argsort(np.concatenate(shares))
    columns = {}
    for name in Findings._fields:
        column = np.concatenate([getattr(part, name) for part in parts])
        columns[name] = column[order] if len(column) else column  # details may be absent
    return SearchResult(**columns, net_seconds=sum(part.net_seconds for part in parts))


class _Timed:
    """An evaluator that adds up the seconds that it takes."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.seconds = 0.0

    def __call__(self, states: States) -> Answer:
        started = time.perf_counter()
        answer = self._evaluator(states)
        self.seconds += time.perf_counter() - started
        return answer


def _checked_biases(biases: ArrayLike | None, count: int) -> np.ndarray:
    """The biases as kernels take them: one row for each of `count` positions, or one for all."""
    if biases is None:
        return np.zeros((1, ACTIONS), np.float32)
    rows = as_floats(np.atleast_2d(biases))
    if rows.shape not in {(1, ACTIONS), (count, ACTIONS)}:
        raise GobblersError(f"biases must have the shape [N, {ACTIONS}]")
    if not np.isfinite(rows).all():
        raise GobblersError("biases must be finite")
    return rows


def _ask_the_net_alone(net: Evaluator, states: States, biases: np.ndarray, found: Findings) -> None:
    """A search of no simulations: the softmax of the legal moves' logits, and the best of those."""
    logits, values = checked(net(states.copy()), states)
    logits = np.where(legal_masks(states), np.maximum(logits, MASKED), -np.inf)
    found.policies[:] = np.exp(logits - logits.max(axis=1, keepdims=True))
    found.policies[:] /= found.policies.sum(axis=1, keepdims=True)
    found.actions[:] = (logits + biases).argmax(axis=1)
    found.values[:] = values
    found.evaluations[:] = 1
    if len(found.lines):
        found.lines[:, 0] = found.actions


def _search_longer_near_the_limit(
    net: Evaluator,
    states: States,
    biases: np.ndarray,
    found: Findings,
    *,
    simulations: int,
    settings: SearchSettings,
) -> None:
    """Where a win may be too slow and nothing is proven, search again by `limit_factor`."""
    late = ~found.proven & (plies_played(states) > PLY_LIMIT - LONGEST_WIN)
    if not late.any():
        return
    again = search(
        net,
        states[late],
        min(settings.limit_factor * simulations, MAX_SIMULATIONS),
        biases=np.broadcast_to(biases, (len(states), ACTIONS))[late],
        settings=dataclasses.replace(settings, limit_factor=1, shorten=False),
        details=len(found.lines) > 0,
    )
    for name, column in found._asdict().items():
        if len(column):
            column[late] = getattr(again, name)


def search(
    evaluator: Evaluator,
    states: ArrayLike,
    simulations: int,
    *,
    biases: ArrayLike | None = None,
    batch: int = 512,
    settings: SearchSettings | None = None,
    details: bool = False,
) -> SearchResult:
    """Search each state on its own, `batch` games in lock step, with one evaluator call a step.

    A simulation adds one node and at most one evaluation. With 0 simulations the answer is the
    net's policy under the legal-move mask. `biases[N, 108]` are added to the root's logits: Gumbel
    noise there samples a move. Without them the search is deterministic. `details` fills in
    each move's visits and value, and the searched line. `evaluator` may be a torch module.
    """
    simulations = check_simulations(simulations)
    states = require_undecided(states)
    biases = _checked_biases(biases, len(states))
    settings = settings or SearchSettings()
    net = _Timed(as_evaluator(evaluator))
    found = empty_findings(len(states), details=details)

    if len(states) and simulations == 0:
        _ask_the_net_alone(net, states, biases, found)
    elif len(states):
        slots = slots_for(min(batch, len(states)), simulations)
        trees = allocate_trees(slots, search_params(settings, simulations))
        lock_step(net, trees, states, biases, found)
        if settings.limit_factor > 1:
            _search_longer_near_the_limit(
                net, states, biases, found, simulations=simulations, settings=settings
            )
    return SearchResult(**found._asdict(), net_seconds=net.seconds)
