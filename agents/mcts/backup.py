"""The backup: what a simulation has found is carried from its last move up to the root.

Two things go up. *Values* are estimates, and a node's is a weighted mean of its moves'. *Proofs*
are certain, and a node has one once a move is proven to win, or all its moves are proven
(MCTS-Solver; Winands et al., 2008). Start reading at `back_up`, the last function.
"""

from typing import Any

import numpy as np

from gobblers.agents.mcts.tree import Trees, is_open, unsigned_edges_of, value_of_proof
from gobblers.env import rules
from gobblers.env.rules import OPEN
from gobblers.support.jit import internal, widen

_WORST_PROOF = -1  # a loss on the spot


@internal
def _update_edge(trees: Trees, edge: int) -> None:
    """Count a visit to an edge, and give it the proof or else the value of the node below it.

    That node's value V is for the other side and one ply later, so Q = -discount * V. An edge that
    ends the round has no node, and has its proof already.
    """
    nodes, edges = trees.nodes, trees.edges
    edges.visits[edge] += 1
    child = edges.child[edge]
    if child and nodes.proof[child] != OPEN:
        edges.proof[edge] = rules.one_ply_earlier(nodes.proof[child])
    if edges.proof[edge] == OPEN:
        edges.value[edge] = -trees.params.discount * nodes.value[child]
    else:
        edges.value[edge] = value_of_proof(trees, edges.proof[edge])


@internal
def _proof_of(trees: Trees, node: int) -> int:
    """A node's best proven move, if that wins or if no move is open. Otherwise `OPEN`."""
    best = _WORST_PROOF
    any_open = False
    first, last = unsigned_edges_of(trees.nodes, node)
    for edge in range(first, last):
        proof = trees.edges.proof[edge]
        if proof == OPEN:
            any_open = True
        elif rules.preference(proof) > rules.preference(best):
            best = proof
    wins = best > 0
    return best if wins or not any_open else OPEN


@internal
def _mean_value(trees: Trees, node: int) -> Any:
    """AlphaZero's value of a node, in which the net's prediction v counts as one visit:

        V = (v + sum of n(a) * Q(a)) / (1 + sum of n(a))

    n(a) are a move's visits, and Q(a) is its value.
    """
    edges = trees.edges
    total = trees.nodes.prediction[node]
    weights = np.float32(1)
    first, last = unsigned_edges_of(trees.nodes, node)
    for edge in range(first, last):
        weight = np.float32(edges.visits[edge])
        total += weight * edges.value[edge]
        weights += weight
    return total / weights


@internal
def _blended_value(trees: Trees, node: int) -> Any:
    """Our value of a node, in which the net's prediction fades as the moves are tried:

        V = sum of w(a) * Q(a) / sum of w(a)

        w(a) = n(a)                       for an open move with n(a) visits
               prediction_visits * P(a)   for an untried move, whose Q(a) is the prediction
               P(a)                       for a proven move

    P is the prior. A proven move here is one that does not win. It counts by its prior, so that
    the visits that it took to refute it do not drag down a node that has better moves.
    """
    edges = trees.edges
    total = np.float32(0)
    weights = np.float32(0)
    first, last = unsigned_edges_of(trees.nodes, node)
    for edge in range(first, last):
        visits = edges.visits[edge]
        prior = edges.prior[edge]
        if is_open(trees, edge):
            untried = np.float32(1 - min(visits, 1))  # 1 or 0, since an `if` would mispredict
            weight = np.float32(visits) + trees.params.prediction_visits * prior * untried
        else:
            weight = prior
        total += weight * edges.value[edge]
        weights += weight
    return total / weights


@internal
def _count_open_moves(trees: Trees, node: int) -> None:
    """Sum up the visits and the priors of a node's open moves, for PUCT to read."""
    visits = 1
    prior = np.float32(0)
    first, last = unsigned_edges_of(trees.nodes, node)
    for edge in range(first, last):
        if is_open(trees, edge):
            visits += trees.edges.visits[edge]
            prior += trees.edges.prior[edge]
    trees.nodes.open_visits[node] = visits
    trees.nodes.open_prior[node] = prior


@internal
def _update_node(trees: Trees, root: int, node: int, edge: int) -> None:
    """Prove a node or else estimate it anew, after a visit to its `edge`."""
    nodes = trees.nodes
    # Only a newly proven edge can prove its node. With `proofs` off every edge counts as open here,
    # so a result that the rules found is the edge's value, but goes no further up as a proof.
    is_proven = not is_open(trees, edge)
    if is_proven:
        nodes.proof[node] = _proof_of(trees, node)
        if nodes.proof[node] != OPEN:
            nodes.value[node] = value_of_proof(trees, nodes.proof[node])
            return

    if trees.params.backup_is_mean:
        nodes.value[node] = _mean_value(trees, node)
    else:
        nodes.value[node] = _blended_value(trees, node)

    # Usually the sums grow by just this visit. A proof takes a move out of them, and a PUCT root's
    # may be out of date after noise or `begin_shorter`. A Gumbel root does not read them.
    if is_proven or (node == root and trees.params.root_is_puct):
        _count_open_moves(trees, node)
    else:
        nodes.open_visits[node] += np.float32(1)


@internal
def back_up(trees: Trees, root: int, node: int, edge: int) -> None:
    """Update each edge and node on the path from a node's `edge` up to the root."""
    while True:
        _update_edge(trees, edge)
        _update_node(trees, root, node, edge)
        if node == root:
            break
        edge = widen(trees.nodes.via[node])
        node = widen(trees.nodes.parent[node])
