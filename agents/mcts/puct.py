"""PUCT, the rule by which a simulation picks its move below the root."""

import math

import numpy as np

from gobblers.agents.mcts.tree import MASKED, Trees, is_open, unsigned_edges_of
from gobblers.support.jit import internal, widen


@internal
def select_by_puct(trees: Trees, node: int, visits: int) -> int:
    """The open move with the highest PUCT score (Silver et al., 2018):

        Q(a) + (c_puct * P(a) * sqrt(N) + flatten * visits / K) / (1 + n(a))

    Q is the move's value, or the first-play urgency while its visits n are 0. The prior P and the
    node's count N are taken over the open moves. The `flatten` term is ours: it is the same for
    all K moves and outgrows the term before it, so that every move is tried in the end. `visits`
    are all the node's, those of proven moves included.
    """
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    first, last = unsigned_edges_of(nodes, node)
    sqrt_n = np.float32(math.sqrt(nodes.open_visits[node]))
    prior_weight = params.c_puct * sqrt_n / nodes.open_prior[node]
    flattening = params.flatten * np.float32(visits) / np.float32(last - first)
    first_play_urgency = np.float32(0) if params.fpu_is_draw else nodes.value[node]

    best = MASKED
    choice = first
    for edge in range(first, last):
        n = edges.visits[edge]
        value = edges.value[edge]  # read even if unused, so that the next line needs no branch
        q = value if n else first_play_urgency
        u = (prior_weight * edges.prior[edge] + flattening) / np.float32(1 + n)
        if is_open(trees, edge) & (q + u > best):
            best = q + u
            choice = edge
    return widen(choice)
