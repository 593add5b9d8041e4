"""Writing what a finished search has found into arrays, with a row for each position."""

from typing import NamedTuple

import numpy as np

from gobblers.agents.mcts.policy import (
    choose_move,
    has_value,
    improve_policy,
    rank,
    surprise_at,
    write_by_action,
)
from gobblers.agents.mcts.tree import Trees, edges_of, root_of
from gobblers.env import rules
from gobblers.env.rules import ACTIONS, OPEN
from gobblers.support.jit import internal, widen

MAX_LINE = 12  # plies that are shown of the searched line
_LOSES_TO_THE_REPLY = -2  # as a move's proof


class Findings(NamedTuple):
    """The arrays of a `SearchResult`, which explains them, in the form that kernels take."""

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


def empty_findings(count: int, *, details: bool) -> Findings:
    """Room for so many searches. Without `details` the last four arrays have no rows."""
    detailed = count if details else 0
    return Findings(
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


@internal
def _is_win(proof: int) -> bool:
    return 0 < proof < OPEN


@internal
def _expected_edge(trees: Trees, node: int) -> int:
    """A node's best proven move, or else its most visited."""
    visits = trees.edges.visits
    first, last = edges_of(trees.nodes, node)
    best = first
    for edge in range(first, last):
        if (rank(trees, edge), visits[edge]) > (rank(trees, best), visits[best]):
            best = edge
    return best


@internal
def _winning_action(trees: Trees, slot: int, state: int) -> int:
    """A move that wins on the spot, in a position that has one."""
    actions = trees.roots.order[slot]
    after = trees.roots.after[slot]
    winning = -1
    for move in range(rules.successors(state, actions, after)):
        if rules.terminal_value(after[move]) == 1:
            winning = widen(actions[move])
    return winning


@internal
def _write_line(trees: Trees, slot: int, edge: int, line: np.ndarray) -> None:
    """The play that the search expects, from one of the root's edges on."""
    edges = trees.edges
    state = trees.nodes.state[root_of(trees, slot)]
    line[:] = -1
    for ply in range(len(line) - 1):
        line[ply] = edges.action[edge]
        state = rules.play(state, widen(edges.action[edge]))
        if edges.child[edge] == 0:
            if edges.proof[edge] == _LOSES_TO_THE_REPLY:  # the look-ahead made that reply no node
                line[ply + 1] = _winning_action(trees, slot, state)
            break
        edge = _expected_edge(trees, edges.child[edge])
        if not has_value(trees, edge):
            break


@internal
def _write_moves(trees: Trees, slot: int, found: Findings, row: int, wins_only: bool) -> None:
    """Add a search's visits to those of the root's moves, and note the values that it found."""
    edges = trees.edges
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    for edge in range(first, last):
        action = edges.action[edge]
        found.visits[row, action] += edges.visits[edge]
        if _is_win(edges.proof[edge]) or (has_value(trees, edge) and not wins_only):
            found.move_values[row, action] = edges.value[edge]
            found.move_proofs[row, action] = edges.proof[edge]


@internal
def write_findings(trees: Trees, slot: int, found: Findings, row: int) -> None:
    """Write a finished search's result. A search for a faster win counts only if it proved one."""
    root = root_of(trees, slot)
    proof = trees.nodes.proof[root]
    wants_details = len(found.visits) > 0
    sought_faster_win = found.proven[row]  # an earlier search of this position has a proof
    found.simulations[row] = trees.roots.simulations[slot]
    if wants_details:
        _write_moves(trees, slot, found, row, sought_faster_win)
    if sought_faster_win and not _is_win(proof):
        return

    edge = choose_move(trees, slot)
    policy = trees.roots.scores[slot]
    improve_policy(trees, slot, root, policy)
    write_by_action(trees, root, policy, found.policies[row])
    found.surprises[row] = surprise_at(trees, root, policy)
    found.actions[row] = trees.edges.action[edge]
    found.values[row] = trees.nodes.value[root]
    found.proven[row] = proof != OPEN
    if wants_details:
        _write_line(trees, slot, edge, found.lines[row])
