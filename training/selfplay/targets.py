"""What the net is to learn from a finished search.

A sample is a position with a policy target and a value target. The root's goes into its game's
*trajectory* first, since its value target may depend on how the game goes on. A node below the root
becomes a sample at once.
"""

from typing import Any

import numpy as np

from gobblers.agents.mcts.policy import (
    has_value,
    improve_policy,
    is_settled,
    surprise_at,
    write_by_action,
)
from gobblers.agents.mcts.tree import Trees, edges_of, root_of
from gobblers.env.batch import write_mask
from gobblers.env.rules import ACTIONS, OPEN
from gobblers.support.jit import atomic_add, internal, widen
from gobblers.training.selfplay.arrays import SAMPLES, Work
from gobblers.training.selfplay.randomness import uniform

_NO_VALUE = np.float32(np.nan)


@internal
def _write_policy(trees: Trees, node: int, policy: np.ndarray, row: np.ndarray) -> None:
    """Fill `row[108]` with a node's policy, and with -1 for each illegal action."""
    write_mask(trees.nodes.state[node], row)
    for action in range(ACTIONS):
        row[action] -= np.float32(1)
    write_by_action(trees, node, policy, row)


@internal
def _write_details(
    trees: Trees, node: int, move_values: np.ndarray, visits: np.ndarray, move_proofs: np.ndarray
) -> None:
    """Fill three rows of 108 with what the search knows of a node's moves, as in `SearchResult`."""
    for action in range(ACTIONS):
        move_values[action] = _NO_VALUE
        visits[action] = 0
        move_proofs[action] = OPEN
    edges = trees.edges
    first, last = edges_of(trees.nodes, node)
    for edge in range(first, last):
        if has_value(trees, edge):
            move_values[edges.action[edge]] = edges.value[edge]
            visits[edges.action[edge]] = edges.visits[edge]
            move_proofs[edges.action[edge]] = edges.proof[edge]


@internal
def extend_trajectory(work: Work, slot: int, game: int, is_on_policy: bool) -> None:
    """Add the root to its game's trajectory. It is kept with a chance of `keep + surprise`.

    Later plies may inform its value target only if the game goes on by the search's own move, and
    the search has no proof: they say nothing after a random move, and no more after a proof.
    """
    trees, params = work.trees, work.params
    trail = work.games.trajectories
    ply = work.games.lengths[game]
    work.games.lengths[game] += 1
    root = root_of(trees, slot)

    policy = trees.roots.scores[slot]
    improve_policy(trees, slot, root, policy)
    _write_policy(trees, root, policy, trail.policies[game, ply])
    trail.states[game, ply] = trees.nodes.state[root]
    trail.values[game, ply] = trees.nodes.value[root]
    if params.value_target_is_result:
        trail.td_lambdas[game, ply] = 1.0
    elif is_on_policy and trees.nodes.proof[root] == OPEN:
        trail.td_lambdas[game, ply] = params.td_lambda
    else:
        trail.td_lambdas[game, ply] = 0.0
    is_kept = uniform(work.streams, game) < params.keep + surprise_at(trees, root, policy)
    trail.kept[game, ply] = 1 if is_kept else 0
    if params.details:
        _write_details(
            trees,
            root,
            trail.move_values[game, ply],
            trail.visits[game, ply],
            trail.move_proofs[game, ply],
        )


@internal
def _sample_from_trajectory(work: Work, game: int, ply: int, value_target: Any) -> None:
    """Make one position of a trajectory a sample. One that finds no room is only counted."""
    trail, samples = work.games.trajectories, work.samples
    row = atomic_add(work.totals, SAMPLES, 1)
    if row >= len(samples.states):
        return
    samples.states[row] = trail.states[game, ply]
    samples.values[row] = value_target
    for action in range(ACTIONS):
        samples.policies[row, action] = trail.policies[game, ply, action]
    if work.params.details:
        for action in range(ACTIONS):
            samples.move_values[row, action] = trail.move_values[game, ply, action]
            samples.visits[row, action] = trail.visits[game, ply, action]
            samples.move_proofs[row, action] = trail.move_proofs[game, ply, action]


@internal
def flush_trajectory(work: Work, game: int, last_value: Any) -> None:
    """Turn a trajectory into samples, from its end back, with TD(lambda) returns as value targets:

        G(t) = (1 - lambda(t)) * V(t) + lambda(t) * -discount * G(t + 1)

    V is the search's value. `last_value` stands for the last factor at the end of the trajectory:
    it is what the last move was worth to the side that made it.
    """
    trail = work.games.trajectories
    what_follows = last_value
    for ply in range(work.games.lengths[game] - 1, -1, -1):
        td_lambda = trail.td_lambdas[game, ply]
        target = (np.float32(1) - td_lambda) * trail.values[game, ply] + td_lambda * what_follows
        if trail.kept[game, ply]:
            _sample_from_trajectory(work, game, ply, target)
        what_follows = -work.trees.params.discount * target
    work.games.lengths[game] = 0


@internal
def _sample_from_node(work: Work, node: int, policy: np.ndarray) -> None:
    """Make a node a sample, with its searched value. One that finds no room is only counted."""
    trees, samples = work.trees, work.samples
    row = atomic_add(work.totals, SAMPLES, 1)
    if row >= len(samples.states):
        return
    samples.states[row] = trees.nodes.state[node]
    samples.values[row] = trees.nodes.value[node]
    _write_policy(trees, node, policy, samples.policies[row])
    if work.params.details:
        _write_details(
            trees, node, samples.move_values[row], samples.visits[row], samples.move_proofs[row]
        )


@internal
def sample_inner_nodes(work: Work, slot: int, game: int) -> None:
    """Make each settled node below the root a sample, with a chance that is its surprise."""
    trees = work.trees
    policy = trees.roots.scores[slot]
    for node in range(root_of(trees, slot) + 1, widen(trees.roots.newest[slot]) + 1):
        if is_settled(trees, node, work.params.inner_visits):
            improve_policy(trees, slot, node, policy)
            if uniform(work.streams, game) < surprise_at(trees, node, policy):
                _sample_from_node(work, node, policy)
