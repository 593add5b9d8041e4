"""The root of the search: Gumbel scores, sequential halving, and the policy that results.

Each phase of sequential halving shares part of the budget evenly among the moves with the best
scores, half as many as in the phase before. All unproven moves are ranked again between phases, so
another can take the place of a candidate that is proven lost.
"""

import math
from typing import Any

import numpy as np

from gobblers.agents.mcts.tree import MASKED, Trees, edges_of, exp, is_open, root_of
from gobblers.env.rules import OPEN, preference
from gobblers.support.jit import internal, widen


@internal
def gumbel_score(trees: Trees, slot: int, node: int, index: int, noise: Any, trust: Any) -> Any:
    """The score of a node's move under Gumbel AlphaZero (Danihelka et al., 2022):

        g(a) + logit(a) + sigma(q(a)),   with sigma(q) = value_scale * (1 + trust * flatten * N) * q

    g is the `noise`, and N the simulations so far. Without noise this is the move's logit in the
    improved policy. An unvisited move's q is the lower of its node's value and the net's.
    """
    nodes, params, edge = trees.nodes, trees.params, trees.nodes.first[node] + index
    if node == root_of(trees, slot):
        logit = trees.roots.logits[slot, index]
    else:
        logit = np.float32(math.log(trees.edges.prior[edge]))
    q = trees.edges.value[edge]
    if trees.edges.visits[edge] == 0:
        q = np.float32(0) if params.fpu_is_draw else min(nodes.value[node], nodes.prediction[node])
    growth = trust * (params.flatten * np.float32(trees.roots.simulations[slot]))
    return noise + (logit + params.value_scale * (np.float32(1) + growth) * q)


@internal
def _log_visits(trees: Trees, edge: int) -> Any:
    """The logarithm of a move's visits. Its prior only breaks ties."""
    visits = np.float32(trees.edges.visits[edge]) + np.float32(1e-4) * trees.edges.prior[edge]
    return np.float32(math.log(visits))


@internal
def _start_phase(trees: Trees, slot: int) -> None:
    """Rank the root's unproven moves, and share the next phase's visits among the best."""
    roots, params, root = trees.roots, trees.params, root_of(trees, slot)
    first, last = edges_of(trees.nodes, root)
    order, scores, count = roots.order[slot], roots.scores[slot], 0
    for index in range(last - first):
        if is_open(trees, first + index):
            score = gumbel_score(trees, slot, root, index, roots.biases[slot, index], np.float32(1))
            place = count
            while place and scores[place - 1] < score:
                order[place], scores[place] = order[place - 1], scores[place - 1]
                place -= 1
            order[place], scores[place] = index, score
            count += 1
    halved = (roots.width[slot] + 1) // 2
    wanted = halved if halved else params.budget // params.per_candidate
    width = min(max(wanted, 2), count)
    phases = 1
    while 1 << phases < width:
        phases += 1
    each = max(1, (params.budget - roots.simulations[slot]) // (phases * width))
    roots.width[slot], roots.phase_visit[slot], roots.phase_visits[slot] = width, 0, width * each


@internal
def next_candidate(trees: Trees, slot: int) -> int:
    """The edge that the next simulation starts with, by sequential halving. The root is open."""
    roots, first = trees.roots, widen(trees.nodes.first[root_of(trees, slot)])
    while True:
        if roots.phase_visit[slot] >= roots.phase_visits[slot]:
            _start_phase(trees, slot)
        edge: int = first + roots.order[slot, roots.phase_visit[slot] % roots.width[slot]]
        roots.phase_visit[slot] += 1
        if is_open(trees, edge):
            return edge


@internal
def rank(trees: Trees, edge: int) -> int:
    """Order moves by their proofs: the fastest win, then unproven moves, then the slowest loss."""
    return preference(trees.edges.proof[edge]) if trees.params.proofs else 0


@internal
def is_settled(trees: Trees, node: int, visits: int) -> bool:
    """Whether the search has proven a node, or has visited it so often that it knows more than the
    net. What the look-ahead alone has proven does not count: the net was never asked."""
    first, last = edges_of(trees.nodes, node)
    count = 0
    for edge in range(first, last):
        count += trees.edges.visits[edge]
    return count >= (visits if trees.nodes.proof[node] == OPEN else 1)


@internal
def improve_policy(trees: Trees, slot: int, node: int) -> tuple[int, Any]:
    """The search's policy, which `write_policy` then reads: a softmax of the improved logits or of
    the log visits. Returns the edge to play, if the node is the root, and the surprise.

    Only the moves of the highest `rank` count. The surprise is the policy mass that the search
    shifted, plus half the change in value.
    """
    nodes, edges, params, shares = trees.nodes, trees.edges, trees.params, trees.roots.scores[slot]
    first, last = edges_of(nodes, node)
    top = -1000
    for edge in range(first, last):
        top = max(top, rank(trees, edge))
    # Between wins the values tell the faster; in an even position they differ by their errors.
    trust = max(nodes.value[node], np.float32(0))
    choice, best, largest = -1, MASKED, MASKED
    for index in range(last - first):
        if rank(trees, first + index) == top:
            logit = score = gumbel_score(trees, slot, node, index, np.float32(0), trust)
            if params.policy_target_is_visits:
                logit = _log_visits(trees, first + index)
            if params.root_is_puct:
                score = _log_visits(trees, first + index)
            shares[index], largest = logit, max(largest, logit)
            if choice < 0 or score + trees.roots.biases[slot, index] > best:
                choice, best = first + index, score + trees.roots.biases[slot, index]
    total, surprise = np.float32(0), np.float32(0)
    for index in range(last - first):
        share = np.float32(0)
        if rank(trees, first + index) == top:
            gap = shares[index] - largest
            share = np.float32(math.exp(gap)) if params.policy_target_is_visits else exp(gap)
        shares[index] = share
        total += share
    for index in range(last - first):
        shares[index] /= total
        surprise += max(shares[index] - edges.prior[first + index], np.float32(0))
    return choice, surprise + abs(nodes.value[node] - nodes.prediction[node]) * np.float32(0.5)


@internal
def write_policy(trees: Trees, slot: int, node: int, policy: np.ndarray) -> None:
    """Copy the policy that `improve_policy` found into `policy[108]`, by action."""
    first, last = edges_of(trees.nodes, node)
    for index in range(last - first):
        policy[trees.edges.action[first + index]] = trees.roots.scores[slot, index]
