"""The search: one simulation, many searches in lock step, and `search`, which users call.

A search runs in the steps between which it waits for the net. `begin` takes a position and the
net's answer about it. For as long as `run_to_leaf` is true, `answer_leaf` takes the answer about
`leaf_of`. Then `improve_policy` gives the result. Self-play runs these same kernels, on any device.
"""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gobblers.agents.mcts import tree
from gobblers.agents.mcts.evaluator import Answer, Evaluator, as_evaluator, as_floats, checked
from gobblers.agents.mcts.root import improve_policy, rank, write_policy
from gobblers.agents.mcts.settings import (
    MAX_SIMULATIONS,
    SearchSettings,
    check_simulations,
    search_params,
)
from gobblers.agents.mcts.simulation import answer_leaf, begin, begin_shorter, leaf_of, run_to_leaf
from gobblers.agents.mcts.tree import Trees
from gobblers.env import rules
from gobblers.env.batch import legal_masks, plies_played, require_undecided
from gobblers.env.checks import Actions, States
from gobblers.env.notation import format_move
from gobblers.env.rules import ACTIONS, OPEN
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError
from gobblers.support.jit import internal, kernel, specialised, widen

MAX_LINE = 12  # plies that a result shows of the searched line
_MAX_NODES = 1 << 19  # in all the trees together: long searches run fewer games at a time
_ROWS_SHOWN = 20
LONGEST_WIN = 25  # plies that a winning move can take; with as many left, none is too slow


class Results(NamedTuple):
    """One row for each position; see `SearchResult`."""

    actions: np.ndarray
    policies: np.ndarray
    values: np.ndarray
    proven: np.ndarray
    surprises: np.ndarray
    simulations: np.ndarray
    evaluations: np.ndarray
    visits: np.ndarray
    move_values: np.ndarray
    move_proofs: np.ndarray
    lines: np.ndarray


def empty_results(count: int, *, details: bool) -> Results:
    detailed = count if details else 0
    return Results(
        actions=np.zeros(count, np.int64),
        policies=np.zeros((count, ACTIONS), np.float32),
        values=np.zeros(count, np.float32),
        proven=np.zeros(count, np.bool_),
        surprises=np.zeros(count, np.float32),
        simulations=np.zeros(count, np.int32),
        evaluations=np.zeros(count, np.int32),
        visits=np.zeros((detailed, ACTIONS), np.int32),
        move_values=np.full((detailed, ACTIONS), np.nan, np.float32),
        move_proofs=np.full((detailed, ACTIONS), OPEN, np.int8),
        lines=np.full((detailed, MAX_LINE), -1, np.int8),
    )


class Queue(NamedTuple):
    """The positions to search, and which slot has which. One whose search ends takes the next."""

    states: States  # [N]
    biases: np.ndarray  # float32 [N, 108], or [1, 108] for all
    taken: np.ndarray  # [1], how many have been started
    rows: np.ndarray  # [slots], the position that each slot has
    waiting: np.ndarray  # [slots], the slot that each leaf belongs to
    leaves: States  # [slots], what the net is to evaluate


@internal
def _write_line(trees: Trees, slot: int, edge: int, line: np.ndarray) -> None:
    """From a root's edge on, the best proven move at each node, or else the most visited."""
    edges, state = trees.edges, trees.nodes.state[tree.root_of(trees, slot)]
    for ply in range(len(line) - 1):
        line[ply], state = edges.action[edge], rules.play(state, widen(edges.action[edge]))
        if edges.child[edge] == 0:
            if edges.proof[edge] == -2:  # the look-ahead saw a winning reply, and made it no node
                actions, after = trees.roots.order[slot], trees.roots.after[slot]
                for move in range(rules.successors(state, actions, after)):
                    if rules.terminal_value(after[move]) == 1:
                        line[ply + 1] = actions[move]
            break
        first, last = tree.edges_of(trees.nodes, edges.child[edge])
        edge = first
        for other in range(first, last):
            if (rank(trees, other), edges.visits[other]) > (rank(trees, edge), edges.visits[edge]):
                edge = other
        if edges.visits[edge] == 0 and edges.proof[edge] == OPEN:
            break


@internal
def _write_moves(trees: Trees, slot: int, results: Results, row: int, wins_only: bool) -> None:
    """Add a search's visits to those of the root's moves, and note the values that it found."""
    edges = trees.edges
    first, last = tree.edges_of(trees.nodes, tree.root_of(trees, slot))
    for edge in range(first, last):
        action, proof = edges.action[edge], edges.proof[edge]
        results.visits[row, action] += edges.visits[edge]
        tried = edges.visits[edge] > 0 or proof != OPEN
        if 0 < proof < OPEN or (tried and not wins_only):
            results.move_values[row, action] = edges.value[edge]
            results.move_proofs[row, action] = proof


@internal
def _report(trees: Trees, slot: int, results: Results, row: int) -> None:
    """Write a search's result. A search for a faster win counts only if it proved one."""
    edges, root, detailed = trees.edges, tree.root_of(trees, slot), len(results.visits) > 0
    proof, shorter = trees.nodes.proof[root], results.proven[row]
    results.simulations[row] = trees.roots.simulations[slot]
    if detailed:
        _write_moves(trees, slot, results, row, shorter)
    if shorter and not 0 < proof < OPEN:
        return
    choice, results.surprises[row] = improve_policy(trees, slot, root)
    write_policy(trees, slot, root, results.policies[row])
    results.actions[row], results.proven[row] = edges.action[choice], proof != OPEN
    results.values[row] = trees.nodes.value[root]
    if detailed:
        results.lines[row] = -1
        _write_line(trees, slot, choice, results.lines[row])


@internal
def _needs_net(trees: Trees, slot: int, results: Results, row: int) -> bool:
    """Search on until a leaf needs the net, or else until the result is final."""
    while not run_to_leaf(trees, slot):
        _report(trees, slot, results, row)
        if not (trees.params.shorten and begin_shorter(trees, slot)):
            return False
    return True


@kernel
def advance(
    trees: Trees, queue: Queue, results: Results, logits: np.ndarray, values: np.ndarray
) -> int:
    """Answer the waiting leaves and find the next ones; return how many there are."""
    count = 0
    for index in range(len(values)):
        slot = queue.waiting[index]
        row = queue.rows[slot]
        if results.evaluations[row]:
            answer_leaf(trees, slot, logits[index], values[index])
        else:
            begin(trees, slot, queue.states[row], logits[index], values[index])
            first, last = tree.edges_of(trees.nodes, tree.root_of(trees, slot))
            biases = queue.biases[row % len(queue.biases)]
            for edge in range(first, last):
                trees.roots.biases[slot, edge - first] = biases[trees.edges.action[edge]]
        results.evaluations[row] += 1
        if _needs_net(trees, slot, results, row):
            queue.leaves[count] = leaf_of(trees, slot)
        else:
            if queue.taken[0] == len(queue.states):
                continue
            queue.rows[slot], queue.leaves[count] = queue.taken[0], queue.states[queue.taken[0]]
            queue.taken[0] += 1
        queue.waiting[count] = slot
        count += 1
    return count


class SearchResult(Tabular):
    """What the search found, with one row for each position."""

    actions: Actions
    """The move to play."""
    policies: np.ndarray
    """`[N, 108]`: the search's policy, without the biases."""
    values: np.ndarray
    """For the side to move, discounted for each ply: +1 is a win on the spot. Unless proven, it
    is the mean over the simulations, which include poor moves."""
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
        rows = []
        for row, action in enumerate(self.actions[:_ROWS_SHOWN]):
            line = (format_move(a) for a in self.lines[row : row + 1].ravel() if a >= 0)
            facts = f"{self.values[row]:+.2f}", self.proven[row], self.simulations[row]
            rows.append((format_move(action), *facts, " ".join(line)))
        title = f"{len(rows)} of {len(self.actions):,} searches"
        return [Table(title, ("Move", "Value", "Proven", "Simulations", "Line"), rows)]


def _policy_only(answer: Answer, states: States, biases: np.ndarray, results: Results) -> None:
    logits = np.where(legal_masks(states), np.maximum(answer[0], tree.MASKED), -np.inf)
    results.policies[:] = np.exp(logits - logits.max(axis=1, keepdims=True))
    results.policies[:] /= results.policies.sum(axis=1, keepdims=True)
    results.actions[:] = (logits + biases).argmax(axis=1)
    results.lines[:, 0] = results.actions[: len(results.lines)]
    results.values[:], results.evaluations[:] = answer[1], 1


@functools.cache
def _advance() -> Callable[..., int]:
    """`advance`, without numba's check of argument types, which takes longer than a small step."""
    trees = tree.allocate_trees(1, search_params(SearchSettings(), 1))
    results, numbers = empty_results(1, details=True), np.zeros(1, np.int64)
    queue = Queue(numbers, results.policies, *[numbers] * 4)
    return specialised(advance, trees, queue, results, results.policies, results.values)


def lock_step(
    evaluator: Evaluator, trees: Trees, states: States, biases: np.ndarray, results: Results
) -> None:
    """Search all the states, as many at a time as there are trees, and fill in the results."""
    count = len(trees.roots.newest)
    rows, leaves = np.arange(count, dtype=np.int64), states[:count].copy()
    queue = Queue(states, biases, np.array([count], np.int64), rows, rows.copy(), leaves)
    while count:
        answer = checked(evaluator(leaves[:count].copy()), leaves[:count])
        count = _advance()(trees, queue, results, *answer)


def slots_for(games: int, simulations: int) -> int:
    """How many of some games to search at a time, so that their trees fit in memory."""
    return max(1, min(games, _MAX_NODES // simulations))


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
    simulations, states = check_simulations(simulations), require_undecided(states)
    offsets = as_floats(np.atleast_2d(np.zeros(ACTIONS) if biases is None else biases))
    if offsets.shape not in {(1, ACTIONS), (len(states), ACTIONS)}:
        raise GobblersError(f"biases must have the shape [N, {ACTIONS}]")
    if not np.isfinite(offsets).all():
        raise GobblersError("biases must be finite")
    evaluator, results = as_evaluator(evaluator), empty_results(len(states), details=details)
    settings, seconds = settings or SearchSettings(), 0.0

    def timed(leaves: States) -> Answer:
        nonlocal seconds
        started, answer = time.perf_counter(), evaluator(leaves)
        seconds += time.perf_counter() - started
        return answer

    if len(states) and simulations == 0:
        _policy_only(checked(timed(states.copy()), states), states, offsets, results)
    elif len(states):
        params = search_params(settings, simulations)
        trees = tree.allocate_trees(slots_for(min(batch, len(states)), simulations), params)
        lock_step(timed, trees, states, offsets, results)
        late = ~results.proven & (plies_played(states) > rules.PLY_LIMIT - LONGEST_WIN)
        if settings.limit_factor > 1 and late.any():
            budget = min(settings.limit_factor * simulations, MAX_SIMULATIONS)
            once = dataclasses.replace(settings, limit_factor=1, shorten=False)
            own = np.resize(offsets, (len(states), ACTIONS))[late]
            again = search(timed, states[late], budget, biases=own, settings=once, details=details)
            for name, column in results._asdict().items():
                column[late[: len(column)]] = getattr(again, name)
    return SearchResult(**results._asdict(), net_seconds=seconds)
