"""One search, cut into the steps between which it waits for the net:

    begin(state, the net's answer about it)
    while run_to_leaf():
        answer_leaf(the net's answer about leaf_of())

Then `policy.py` reads the result off the tree. The cut lets the net answer many searches in one
batch. Self-play runs these same kernels, on any device.
"""

import numpy as np

from gobblers.agents.mcts.backup import back_up
from gobblers.agents.mcts.puct import select_by_puct
from gobblers.agents.mcts.root import next_candidate
from gobblers.agents.mcts.tree import MASKED, Trees, edges_of, expand, root_of, set_prediction
from gobblers.env import rules
from gobblers.env.rules import OPEN
from gobblers.env.symmetry import canonical
from gobblers.support.jit import internal, widen

_SHORTEST_TO_SHORTEN = 5  # plies; a win two plies sooner than in 3 is one on the spot


@internal
def begin(trees: Trees, slot: int, state: int, logits: np.ndarray, value: float) -> None:
    """Start a slot's search of a position, given the net's answer about it."""
    roots = trees.roots
    root = root_of(trees, slot)
    expand(trees, slot, root, root * rules.MAX_MOVES, state)
    set_prediction(trees, root, logits, value)
    first, last = edges_of(trees.nodes, root)
    for index in range(last - first):
        roots.logits[slot, index] = max(logits[trees.edges.action[first + index]], MASKED)
    roots.newest[slot] = root
    roots.horizon[slot] = rules.PLY_LIMIT
    roots.simulations[slot] = 0
    roots.width[slot] = 0
    roots.phase_visits[slot] = 0


@internal
def begin_shorter(trees: Trees, slot: int) -> bool:
    """If the root is a proven win and budget is left, start again for a faster one, and say so.

    An opponent who holds out until the *horizon* then counts as having won. So of this search's
    proofs, only a win is a true one.
    """
    nodes, edges, roots = trees.nodes, trees.edges, trees.roots
    root = root_of(trees, slot)
    plies_to_win = nodes.proof[root]
    is_spent = roots.simulations[slot] >= trees.params.budget
    if plies_to_win == OPEN or plies_to_win < _SHORTEST_TO_SHORTEN or is_spent:
        return False

    # The win is to come two plies sooner, and the look-ahead sees two plies past the horizon. At an
    # odd depth the opponent is to move.
    depth = (plies_to_win - 4) | 1
    roots.horizon[slot] = rules.plies(nodes.state[root]) + depth
    roots.newest[slot] = root
    roots.width[slot] = 0
    roots.phase_visits[slot] = 0
    nodes.proof[root] = OPEN
    nodes.value[root] = nodes.prediction[root]
    first, last = edges_of(nodes, root)
    for edge in range(first, last):
        edges.proof[edge] = OPEN
        edges.value[edge] = nodes.prediction[root]
        edges.visits[edge] = 0
        edges.child[edge] = 0
    return True


@internal
def _select(trees: Trees, slot: int) -> tuple[int, int]:
    """Walk down from the root to an edge that is proven or has no child; return its node and it."""
    edges = trees.edges
    root = root_of(trees, slot)
    node = root
    visits = trees.roots.simulations[slot]
    while True:
        if node == root and not trees.params.root_is_puct:
            edge = next_candidate(trees, slot)
        else:
            edge = select_by_puct(trees, node, visits)
        if edges.child[edge] == 0 or edges.proof[edge] != OPEN:
            break
        node = widen(edges.child[edge])
        visits = edges.visits[edge]
    return node, edge


@internal
def _add_child(trees: Trees, slot: int, node: int, edge: int) -> None:
    """Play an edge's move. It gets a proof if that ends the round, and else a new node."""
    nodes, edges, roots = trees.nodes, trees.edges, trees.roots
    after = rules.play(nodes.state[node], widen(edges.action[edge]))
    if not trees.params.look_ahead:  # which has seen the end of a round already
        edges.proof[edge] = rules.terminal_value(after)
        if edges.proof[edge] != OPEN:
            return
    if trees.params.canonical:
        after = canonical(after)

    child = widen(roots.newest[slot]) + 1
    roots.newest[slot] = child
    edges.child[edge] = child
    nodes.parent[child] = node
    nodes.via[child] = edge
    expand(trees, slot, child, widen(nodes.last[child - 1]), after)
    if nodes.proof[child] == OPEN and rules.plies(after) >= roots.horizon[slot]:
        nodes.proof[child] = 1  # not a real win: `begin_shorter` counts a slow line as lost


@internal
def run_to_leaf(trees: Trees, slot: int) -> bool:
    """Simulate until a new node needs the net. False at a proven root or a spent budget.

    A simulation that ends in a proof needs no net, and is backed up at once.
    """
    nodes, edges, roots = trees.nodes, trees.edges, trees.roots
    root = root_of(trees, slot)
    while nodes.proof[root] == OPEN and roots.simulations[slot] < trees.params.budget:
        node, edge = _select(trees, slot)
        roots.simulations[slot] += 1
        if edges.proof[edge] == OPEN:
            _add_child(trees, slot, node, edge)
        if edges.proof[edge] == OPEN and nodes.proof[edges.child[edge]] == OPEN:
            return True
        back_up(trees, root, node, edge)
    return False


@internal
def leaf_of(trees: Trees, slot: int) -> int:
    """The position that waits for the net, after `run_to_leaf` was true."""
    return int(trees.nodes.state[trees.roots.newest[slot]])


@internal
def answer_leaf(trees: Trees, slot: int, logits: np.ndarray, value: float) -> None:
    """Give the waiting leaf the net's answer, and back its value up."""
    nodes = trees.nodes
    leaf = widen(trees.roots.newest[slot])
    set_prediction(trees, leaf, logits, value)
    back_up(trees, root_of(trees, slot), widen(nodes.parent[leaf]), widen(nodes.via[leaf]))
