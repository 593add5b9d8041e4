"""The root of the search: which move a simulation starts with, and what the search concludes.

Under Gumbel (Danihelka et al., 2022), a move's score is its logit, its bias (Gumbel noise and
style) and a multiple of its value. Each phase of sequential halving shares part of the budget
evenly among the best-scoring moves, half as many as the phase before. Every open move is ranked
again between phases, so that another can take the place of a candidate that is proven lost.
"""

import math
from typing import Any

import numpy as np

from gobblers._base import internal, widen
from gobblers.agents._search.layout import Trees, edges_of, root_of
from gobblers.agents._search.tree import MASKED, exp, is_open
from gobblers.env._game import preference


@internal
def _improved_logit(trees: Trees, slot: int, index: int) -> Any:
    """A logit raised by the move's value."""
    nodes, root = trees.nodes, root_of(trees, slot)
    edge = nodes.first[root] + index
    value = trees.edges.value[edge]
    if trees.edges.visits[edge] == 0:
        value = min(nodes.value[root], nodes.prediction[root])
        if trees.method.unvisited_draw:
            value = np.float32(0)
    return trees.roots.logits[slot, index] + trees.method.value_scale * value


@internal
def _log_visits(trees: Trees, slot: int, index: int) -> Any:
    """The logarithm of a move's visits. Its prior only breaks ties."""
    edge = trees.nodes.first[root_of(trees, slot)] + index
    visits = np.float32(trees.edges.visits[edge]) + np.float32(1e-4) * trees.edges.prior[edge]
    return np.float32(math.log(visits))


@internal
def _start_phase(trees: Trees, slot: int) -> None:
    roots, method = trees.roots, trees.method
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    order, scores, count = roots.order[slot], roots.scores[slot], 0
    for index in range(last - first):
        if is_open(trees, first + index):
            score, place = _improved_logit(trees, slot, index) + roots.biases[slot, index], count
            while place and scores[place - 1] < score:
                order[place], scores[place] = order[place - 1], scores[place - 1]
                place -= 1
            order[place], scores[place] = index, score
            count += 1
    wanted = (roots.width[slot] + 1) // 2 if roots.simulations[slot] else method.candidates
    width = min(max(wanted, 2), count)
    phases = 1
    while 1 << phases < width:
        phases += 1
    each = max(1, (method.budget - roots.simulations[slot]) // (phases * width))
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
    """Proofs come first: the fastest proven win, then open moves, then the longest defence."""
    return preference(trees.edges.proof[edge]) if trees.method.proofs else 0


@internal
def conclude(trees: Trees, slot: int, policy: np.ndarray) -> tuple[int, Any]:
    """The edge to play, and the surprise. Writes the policy of the root's moves to `policy[108]`.

    Only the moves of the highest `rank` count. The surprise is the policy mass that the search
    shifted, plus half the change in value.
    """
    nodes, edges, roots, method = trees.nodes, trees.edges, trees.roots, trees.method
    root, top = root_of(trees, slot), -1000
    first, last = edges_of(nodes, root)
    for edge in range(first, last):
        top = max(top, rank(trees, edge))
    choice, best, largest = -1, MASKED, MASKED
    for index in range(last - first):
        if rank(trees, first + index) == top:
            logit = score = _improved_logit(trees, slot, index)
            if method.visit_policy:
                logit = _log_visits(trees, slot, index)
            if method.puct_root:
                score = _log_visits(trees, slot, index)
            roots.scores[slot, index], largest = logit, max(largest, logit)
            if choice < 0 or score + roots.biases[slot, index] > best:
                choice, best = first + index, score + roots.biases[slot, index]
    total, surprise = np.float32(0), np.float32(0)
    for index in range(last - first):
        share = np.float32(0)
        if rank(trees, first + index) == top:
            gap = roots.scores[slot, index] - largest
            share = np.float32(math.exp(gap)) if method.visit_policy else exp(gap)
        policy[edges.action[first + index]] = share
        total += share
    for edge in range(first, last):
        policy[edges.action[edge]] /= total
        surprise += max(policy[edges.action[edge]] - edges.prior[edge], np.float32(0))
    return choice, surprise + abs(nodes.value[root] - nodes.prediction[root]) * np.float32(0.5)
