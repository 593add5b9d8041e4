"""How the root shares out its simulations: Gumbel scores and sequential halving.

Each phase of sequential halving shares part of the budget evenly among the *candidates*, the moves
with the best scores, which are half as many as in the phase before. All open moves are ranked again
between phases, so another can take the place of a candidate that is proven lost.
"""

import math
from typing import Any

import numpy as np

from gobblers.agents.mcts.tree import Trees, edges_of, is_open, root_of
from gobblers.support.jit import internal, widen

_FEWEST_CANDIDATES = 2


@internal
def gumbel_score(trees: Trees, slot: int, node: int, index: int, trust: Any) -> Any:
    """The score of a node's move under Gumbel AlphaZero (Danihelka et al., 2022), without noise:

        logit(a) + sigma(q(a)),   with sigma(q) = value_scale * (1 + trust * flatten * N) * q

    The move is the node's edge number `index`, and N the simulations so far. `trust`, from 0 to 1,
    says how far the values may outgrow the logits. An unvisited move's q is the lower of its node's
    value and the net's.
    """
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    edge = nodes.first[node] + index
    if node == root_of(trees, slot):
        logit = trees.roots.logits[slot, index]
    else:
        logit = np.float32(math.log(edges.prior[edge]))
    q = edges.value[edge]
    if edges.visits[edge] == 0:
        q = np.float32(0) if params.fpu_is_draw else min(nodes.value[node], nodes.prediction[node])
    growth = trust * (params.flatten * np.float32(trees.roots.simulations[slot]))
    return logit + params.value_scale * (np.float32(1) + growth) * q


@internal
def _rank_open_moves(trees: Trees, slot: int) -> int:
    """Sort the root's open moves into `order` by score and noise, best first; return how many."""
    root = root_of(trees, slot)
    order = trees.roots.order[slot]
    scores = trees.roots.scores[slot]
    first, last = edges_of(trees.nodes, root)
    count = 0
    for index in range(last - first):
        if is_open(trees, first + index):
            noise = trees.roots.biases[slot, index]
            score = noise + gumbel_score(trees, slot, root, index, np.float32(1))
            place = count  # an insertion sort, since numpy's would allocate
            while place and scores[place - 1] < score:
                order[place] = order[place - 1]
                scores[place] = scores[place - 1]
                place -= 1
            order[place] = index
            scores[place] = score
            count += 1
    return count


@internal
def _start_phase(trees: Trees, slot: int) -> None:
    """Choose the next phase's candidates, and give it an even part of the budget that is left."""
    roots, params = trees.roots, trees.params
    open_moves = _rank_open_moves(trees, slot)
    is_first = roots.width[slot] == 0
    wanted = params.budget // params.per_candidate if is_first else (roots.width[slot] + 1) // 2
    width = min(max(wanted, _FEWEST_CANDIDATES), open_moves)

    phases_left = 1  # log2 of the width, rounded up
    while 1 << phases_left < width:
        phases_left += 1
    budget_left = params.budget - roots.simulations[slot]
    visits_each = max(1, budget_left // (phases_left * width))

    roots.width[slot] = width
    roots.phase_visit[slot] = 0
    roots.phase_visits[slot] = width * visits_each


@internal
def next_candidate(trees: Trees, slot: int) -> int:
    """The edge that the next simulation starts with. The root must be open.

    A phase goes round its candidates in turn, and passes over those that are proven meanwhile.
    """
    roots = trees.roots
    first = widen(trees.nodes.first[root_of(trees, slot)])
    while True:
        if roots.phase_visit[slot] >= roots.phase_visits[slot]:
            _start_phase(trees, slot)
        turn = roots.phase_visit[slot] % roots.width[slot]
        roots.phase_visit[slot] += 1
        edge: int = first + roots.order[slot, turn]
        if is_open(trees, edge):
            return edge
