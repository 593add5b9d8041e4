"""The search tree: its arrays, and how a node is added to it.

Trees are plain arrays, which any device can hold. Each search under way has a *slot*, which owns a
stretch of the nodes and of the edges. A node is a position, and its edges are its moves. A node's
value is for the side to move there, and an edge's is for the side that plays it.

A *proof* is an exact value by the rules, as in `env/rules.py`: +n wins in n plies, -n loses in n,
and 0 draws. A node or an edge without one is *open*, and holds `OPEN` in its place.
"""

from typing import Any, NamedTuple

import numpy as np

from gobblers.env import rules
from gobblers.env.rules import OPEN
from gobblers.support.jit import internal, widen

MASKED = np.float32(-1e30)  # what a logit of minus infinity counts as
LOWEST_PREFERENCE = -1000  # below the `rules.preference` of any move
_PAGE_BYTES = 4096
_STAGGER_BYTES = 7 * 64  # seven cache lines


class Nodes(NamedTuple):
    """The positions in the trees, with one entry for each in every array."""

    state: np.ndarray
    parent: np.ndarray
    via: np.ndarray  # the parent's edge that leads here
    first: np.ndarray  # its edges are first .. last - 1
    last: np.ndarray
    prediction: np.ndarray  # the net's value
    value: np.ndarray  # the search's value
    open_visits: np.ndarray  # 1 + the visits of its open moves
    open_prior: np.ndarray  # the sum of their priors
    proof: np.ndarray


class Edges(NamedTuple):
    """The moves from those positions, with one entry for each in every array."""

    action: np.ndarray
    prior: np.ndarray  # the net's probability
    value: np.ndarray  # until it is visited, the value that its node began with
    visits: np.ndarray
    child: np.ndarray  # the node that it leads to; 0 until it has one
    proof: np.ndarray


class Roots(NamedTuple):
    """The state of each slot's search.

    In the arrays with two axes, column i belongs to the edge `first + i` of the root.
    """

    newest: np.ndarray  # the node that was added last
    simulations: np.ndarray  # run so far
    horizon: np.ndarray  # the ply at which a node counts as won; see `simulation.begin_shorter`
    width: np.ndarray  # candidates in this phase of sequential halving; 0 before the first
    phase_visit: np.ndarray  # visits handed out in this phase
    phase_visits: np.ndarray  # visits that this phase has
    order: np.ndarray  # the columns of the open moves, candidates first
    logits: np.ndarray  # the net's
    biases: np.ndarray  # added to the logits: Gumbel noise, and a tier's style
    scores: np.ndarray  # working space for a number about each move, since no kernel allocates
    after: np.ndarray  # working space for the state after each move


class Trees(NamedTuple):
    """All the slots' trees, and the parameters of the search."""

    nodes: Nodes
    edges: Edges
    roots: Roots
    params: Any  # `SearchParams`, whose fields follow from `SearchSettings`


def _carve(count: int, **dtypes: type) -> dict[str, np.ndarray]:
    """Empty arrays of `count` entries, by name.

    Where `np.empty` would serve for each, they are cut from one block, which is large enough for
    huge pages. They are staggered, so that equal indices do not share a cache set.
    """
    starts = [0]
    for dtype in dtypes.values():
        pages = count * np.dtype(dtype).itemsize // _PAGE_BYTES + 1
        starts.append(starts[-1] + pages * _PAGE_BYTES + _STAGGER_BYTES)
    block = np.empty(starts[-1], np.uint8)
    return {
        name: np.ndarray(count, dtype, buffer=block, offset=start)
        for (name, dtype), start in zip(dtypes.items(), starts, strict=False)
    }


def allocate_trees(slots: int, params: Any) -> Trees:
    """Room for so many searches at a time. Each has a root, and one node for each simulation."""
    node_count = slots * (params.budget + 1)
    # Indices are unsigned, which spares every access a test for counting from the end.
    nodes = _carve(
        node_count,
        state=np.int64,
        parent=np.uint32,
        via=np.uint32,
        first=np.uint32,
        last=np.uint32,
        prediction=np.float32,
        value=np.float32,
        open_visits=np.float32,
        open_prior=np.float32,
        proof=np.int8,
    )
    edges = _carve(
        node_count * rules.MAX_MOVES,
        action=np.uint8,
        prior=np.float32,
        value=np.float32,
        visits=np.int32,
        child=np.uint32,
        proof=np.int8,
    )
    by_move = (slots, rules.MAX_MOVES)
    roots = Roots(
        newest=np.zeros(slots, np.uint32),
        simulations=np.zeros(slots, np.int32),
        horizon=np.zeros(slots, np.int32),
        width=np.zeros(slots, np.int32),
        phase_visit=np.zeros(slots, np.int32),
        phase_visits=np.zeros(slots, np.int32),
        order=np.empty(by_move, np.uint8),
        logits=np.empty(by_move, np.float32),
        biases=np.empty(by_move, np.float32),
        scores=np.empty(by_move, np.float32),
        after=np.empty(by_move, np.int64),
    )
    return Trees(Nodes(**nodes), Edges(**edges), roots, params)


@internal
def root_of(trees: Trees, slot: int) -> int:
    """The first of a slot's nodes."""
    return widen(np.uint32(slot * (trees.params.budget + 1)))


@internal
def edges_of(nodes: Nodes, node: int) -> tuple[int, int]:
    """A node's first edge, and the one after its last."""
    return widen(nodes.first[node]), widen(nodes.last[node])


@internal
def unsigned_edges_of(nodes: Nodes, node: int) -> tuple[Any, Any]:
    """`edges_of` for the hottest loops. Mixed with a signed integer, these would become floats."""
    return np.uint64(nodes.first[node]), np.uint64(nodes.last[node])


@internal
def is_open(trees: Trees, edge: int) -> Any:
    """Whether simulations still go down an edge: it has no proof, or proofs are turned off."""
    return (trees.edges.proof[edge] == OPEN) | (not trees.params.proofs)  # `or` would branch


@internal
def value_of_proof(trees: Trees, proof: int) -> Any:
    """An exact value on the net's scale: a win in n plies is worth `discount ** (n - 1)`."""
    return trees.params.discounted[proof & 255]


@internal
def exp(x: Any) -> Any:
    """Nearly e**x for x <= 0, and never 0.

    It is (1 + x / 256) ** 256, which every CPU rounds alike. `math.exp` would not.
    """
    y = np.float32(1) + max(np.float32(x), np.float32(-30)) * np.float32(1 / 256)
    for _ in range(8):
        y *= y
    return y


@internal
def _keep_best_moves(actions: np.ndarray, after: np.ndarray, count: int) -> tuple[int, int]:
    """The look-ahead: move to the front those of `count` actions that are best by two plies.

    Those are the wins if there are any, else the moves that allow no win on the next ply, else the
    longest defences. Returns how many they are, and their proof.
    """
    best = LOWEST_PREFERENCE
    proof = OPEN
    kept = 0
    for move in range(count):
        value = rules.two_ply_value(after[move])
        if rules.preference(value) > best:
            best = rules.preference(value)
            proof = value
            kept = 0
        # Every action is written, and a worse one overwritten, since a branch would mispredict.
        actions[np.uint32(kept)] = actions[move]
        kept += 1 if rules.preference(value) == best else 0
    return kept, proof


@internal
def expand(trees: Trees, slot: int, node: int, first_edge: int, state: int) -> None:
    """Make `node` the position `state`, with an edge for each move from `first_edge` on.

    With the look-ahead only the best moves get edges, and the node may be proven at once.
    """
    nodes, edges = trees.nodes, trees.edges
    actions = edges.action[first_edge:]
    after = trees.roots.after[slot]
    count = rules.successors(state, actions, after)
    proof = OPEN
    if trees.params.look_ahead:
        count, proof = _keep_best_moves(actions, after, count)
    value = value_of_proof(trees, proof)  # that of an open node comes with `set_prediction`

    nodes.state[node] = state
    nodes.first[node] = first_edge
    nodes.last[node] = first_edge + count
    nodes.proof[node] = proof
    nodes.value[node] = value
    first, last = unsigned_edges_of(nodes, node)
    for edge in range(first, last):
        edges.proof[edge] = proof
        edges.value[edge] = value
        edges.visits[edge] = 0
        edges.child[edge] = 0


@internal
def set_prediction(trees: Trees, node: int, logits: np.ndarray, value: float) -> None:
    """Give a new node the net's value, and its edges the softmax of their logits as priors."""
    nodes, edges = trees.nodes, trees.edges
    nodes.prediction[node] = value
    if nodes.proof[node] == OPEN:
        nodes.value[node] = value

    first, last = unsigned_edges_of(nodes, node)
    largest = MASKED
    for edge in range(first, last):
        largest = max(largest, logits[edges.action[edge]])
    total = np.float32(0)
    for edge in range(first, last):
        weight = exp(logits[edges.action[edge]] - largest)
        edges.prior[edge] = weight
        total += weight
    untried_value = nodes.value[node]
    open_prior = np.float32(0)
    for edge in range(first, last):
        prior = edges.prior[edge] / total
        edges.prior[edge] = prior
        edges.value[edge] = untried_value
        open_prior += prior
    nodes.open_visits[node] = 1
    nodes.open_prior[node] = open_prior
