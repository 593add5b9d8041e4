"""The search tree: its arrays, expansion, PUCT's selection rule, and the backup.

Trees are plain arrays, which any device can hold. Each search under way has a *slot*, which owns a
stretch of the nodes and of the edges. A node's value is for the side to move there, and an edge's
is for the side that plays it. A `proof` is an exact value by the rules, or `OPEN`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gobblers.env import rules
from gobblers.env.rules import OPEN
from gobblers.support.jit import internal, widen

MASKED = np.float32(-1e30)  # what a logit of minus infinity counts as


class Nodes(NamedTuple):
    """The positions in the trees."""

    state: np.ndarray
    parent: np.ndarray
    via: np.ndarray  # the parent's edge that leads here
    first: np.ndarray  # its edges are first .. last - 1
    last: np.ndarray
    prediction: np.ndarray  # the net's value
    value: np.ndarray
    open_visits: np.ndarray  # 1 + the visits of its unproven moves
    open_prior: np.ndarray  # the sum of their priors
    proof: np.ndarray


class Edges(NamedTuple):
    """The moves from those positions."""

    action: np.ndarray
    prior: np.ndarray
    value: np.ndarray  # its node's first value, until it is visited
    visits: np.ndarray
    child: np.ndarray  # 0 until it has one
    proof: np.ndarray


class Roots(NamedTuple):
    """The state of each slot's search. In the arrays with two axes, a column is a root's move."""

    newest: np.ndarray  # the node that was added last
    simulations: np.ndarray  # run so far
    horizon: np.ndarray  # the ply at which a node counts as won unless the look-ahead decides it
    width: np.ndarray  # candidates in this phase of sequential halving; 0 before the first
    phase_visit: np.ndarray  # visits handed out in this phase
    phase_visits: np.ndarray  # visits that this phase has
    order: np.ndarray  # candidates first
    logits: np.ndarray
    biases: np.ndarray  # Gumbel noise and style
    scores: np.ndarray  # scratch
    after: np.ndarray  # scratch


class Trees(NamedTuple):
    """All the slots' trees, and the parameters of the search."""

    nodes: Nodes
    edges: Edges
    roots: Roots
    params: Any  # `SearchParams`


def _carve(count: int, *kinds: str) -> list[np.ndarray]:
    """Arrays cut from one block, which is large enough for huge pages. The gaps between them keep
    equal indices from sharing a cache set."""
    sizes = [-(-count * np.dtype(kind).itemsize // 4096) * 4096 + 448 for kind in kinds]
    parts = np.split(np.empty(sum(sizes), np.uint8), np.cumsum(sizes[:-1]))
    return [part.view(kind)[:count] for part, kind in zip(parts, kinds, strict=True)]


def allocate_trees(slots: int, params: Any) -> Trees:
    # Indices are unsigned, which spares every access a test for counting from the end.
    nodes = slots * (params.budget + 1)
    return Trees(
        Nodes(*_carve(nodes, "i8", "u4", "u4", "u4", "u4", "f4", "f4", "f4", "f4", "i1")),
        Edges(*_carve(nodes * rules.MAX_MOVES, "u1", "f4", "f4", "i4", "u4", "i1")),
        Roots(
            *(np.zeros(slots, kind) for kind in ("u4", "i4", "i4", "i4", "i4", "i4")),
            *(np.empty((slots, rules.MAX_MOVES), kind) for kind in ("u1", "f4", "f4", "f4", "i8")),
        ),
        params,
    )


@internal
def root_of(trees: Trees, slot: int) -> int:
    return widen(np.uint32(slot * (trees.params.budget + 1)))


@internal
def edges_of(nodes: Nodes, node: int) -> tuple[int, int]:
    """A node's first edge, and the one after its last."""
    return widen(nodes.first[node]), widen(nodes.last[node])


@internal
def _unsigned_edges_of(nodes: Nodes, node: int) -> tuple[Any, Any]:
    """`edges_of` for the hottest loops. These must not be mixed with signed integers."""
    return np.uint64(nodes.first[node]), np.uint64(nodes.last[node])


@internal
def is_open(trees: Trees, edge: int) -> Any:
    """Whether an edge is unproven, so that simulations still go down it."""
    return (trees.edges.proof[edge] == OPEN) | (not trees.params.proofs)


@internal
def exp(x: Any) -> Any:
    """Nearly e**x for x <= 0, never 0, from operations that every CPU rounds alike."""
    y = np.float32(1) + max(np.float32(x), np.float32(-30)) * np.float32(1 / 256)
    for _ in range(8):
        y *= y
    return y


@internal
def expand(trees: Trees, slot: int, node: int, first: int, state: int) -> None:
    """Add a node, with its edges from `first` on.

    With the look-ahead, only the best moves by two plies of the rules get edges: the wins if there
    are any, else the moves that allow no win on the next ply, else the longest defences.
    """
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    actions, after = edges.action[first:], trees.roots.after[slot]
    count, proof = rules.successors(state, actions, after), OPEN
    if params.look_ahead:
        moves, best, count = count, -1000, 0
        for move in range(moves):
            value = rules.two_ply_value(after[move])
            if rules.preference(value) > best:
                best, proof, count = rules.preference(value), value, 0
            actions[np.uint32(count)] = actions[move]  # without a branch, which would mispredict
            count += 1 if rules.preference(value) == best else 0
    worth = params.discounted[proof & 255]
    nodes.state[node], nodes.first[node], nodes.last[node] = state, first, first + count
    nodes.proof[node], nodes.value[node] = proof, worth
    begin, end = _unsigned_edges_of(nodes, node)
    for edge in range(begin, end):
        edges.proof[edge], edges.value[edge] = proof, worth
        edges.visits[edge] = edges.child[edge] = 0


@internal
def set_prediction(trees: Trees, node: int, logits: np.ndarray, value: float) -> None:
    """Give a new node the net's priors and value."""
    nodes, edges = trees.nodes, trees.edges
    first, last = _unsigned_edges_of(nodes, node)
    largest, total = MASKED, np.float32(0)
    for edge in range(first, last):
        largest = max(largest, logits[edges.action[edge]])
    for edge in range(first, last):
        prior = exp(logits[edges.action[edge]] - largest)
        edges.prior[edge] = prior
        total += prior
    nodes.prediction[node] = value
    if nodes.proof[node] == OPEN:
        nodes.value[node] = value
    mass, untried = np.float32(0), nodes.value[node]
    for edge in range(first, last):
        prior = edges.prior[edge] / total
        edges.prior[edge], edges.value[edge] = prior, untried
        mass += prior
    nodes.open_visits[node], nodes.open_prior[node] = 1, mass


@internal
def select_by_puct(trees: Trees, node: int, visits: int) -> int:
    """The unproven move with the highest PUCT score (Silver et al., 2018):

        Q(a) + (c_puct * P(a) * sqrt(N) + flatten * visits / K) / (1 + n(a))

    Q is the move's value, or the first-play urgency while its visits n are 0. The prior P and the
    node's count N are taken over the unproven moves. The `flatten` term is ours: it is the same for
    all K moves and outgrows the term before it, so that every move is tried in the end.
    """
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    first, last = _unsigned_edges_of(nodes, node)
    sqrt_n = np.float32(math.sqrt(nodes.open_visits[node]))
    prior_weight = params.c_puct * sqrt_n / nodes.open_prior[node]
    flattening = params.flatten * np.float32(visits) / np.float32(last - first)
    fpu = np.float32(0) if params.fpu_is_draw else nodes.value[node]
    best, choice = MASKED, first
    for edge in range(first, last):
        n, q = edges.visits[edge], edges.value[edge]
        u = (prior_weight * edges.prior[edge] + flattening) / np.float32(1 + n)
        score = (q if n else fpu) + u
        if is_open(trees, edge) & (score > best):
            best, choice = score, edge
    return widen(choice)


@internal
def _update_node(trees: Trees, node: int) -> None:
    """Prove a node, or else set its value to a mean of its moves' values and the net's."""
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    first, last = _unsigned_edges_of(nodes, node)
    proof, visits, mass = -1, 1, np.float32(0)  # the last two are of the open moves
    weight = np.float32(1 if params.backup_is_mean else 0)
    total = weight * nodes.prediction[node]
    untried_weight = (np.float32(1) - weight) * params.prediction_visits  # for each unit of prior
    for edge in range(first, last):
        count, prior = edges.visits[edge], edges.prior[edge]
        share = np.float32(count)
        if is_open(trees, edge):
            visits, mass = visits + count, mass + prior
            share += untried_weight * prior * np.float32(1 - min(count, 1))
        else:
            if rules.preference(edges.proof[edge]) > rules.preference(proof):
                proof = edges.proof[edge]
            if not params.backup_is_mean:  # a refuted move weighs as much as its prior
                share = prior
        weight += share
        total += share * edges.value[edge]
    if proof > 0 or mass == 0:
        nodes.proof[node], nodes.value[node] = proof, params.discounted[proof & 255]
    else:
        nodes.value[node] = total / weight
        nodes.open_visits[node], nodes.open_prior[node] = visits, mass


@internal
def back_up(trees: Trees, root: int, node: int, edge: int) -> None:
    """Count a visit to a node's edge, and carry what lies below it to the root."""
    nodes, edges, params = trees.nodes, trees.edges, trees.params
    while True:
        edges.visits[edge] += 1
        child = edges.child[edge]
        if child and nodes.proof[child] != OPEN:
            edges.proof[edge] = rules.one_ply_earlier(nodes.proof[child])
        if edges.proof[edge] == OPEN:
            edges.value[edge] = -params.discount * nodes.value[child]
        else:
            edges.value[edge] = params.discounted[edges.proof[edge] & 255]
        _update_node(trees, node)
        if node == root:
            break
        node, edge = widen(nodes.parent[node]), widen(nodes.via[node])
