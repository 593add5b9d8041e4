"""Simulation."""

import numpy as np

from gobblers.agents.mcts import tree
from gobblers.agents.mcts.root import next_candidate
from gobblers.agents.mcts.tree import Trees
from gobblers.env import rules
from gobblers.env.rules import OPEN
from gobblers.env.symmetry import canonical
from gobblers.support.jit import internal, widen


@internal
def begin(trees: Trees, slot: int, state: int, logits: np.ndarray, value: float) -> None:
    roots, root = trees.roots, tree.root_of(trees, slot)
    tree.expand(trees, slot, root, root * rules.MAX_MOVES, state)
    tree.set_prediction(trees, root, logits, value)
    first, last = tree.edges_of(trees.nodes, root)
    for index in range(last - first):
        roots.logits[slot, index] = max(logits[trees.edges.action[first + index]], tree.MASKED)
    roots.newest[slot], roots.horizon[slot] = root, rules.PLY_LIMIT
    roots.simulations[slot] = roots.width[slot] = roots.phase_visits[slot] = 0


@internal
def begin_shorter(trees: Trees, slot: int) -> bool:
    """If the root is a proven win and budget is left, start again for a faster one.

    An opponent who holds out too long counts as having won, so only a win is then a true proof.
    """
    nodes, edges, roots, root = trees.nodes, trees.edges, trees.roots, tree.root_of(trees, slot)
    length = nodes.proof[root]
    if length == OPEN or length < 5 or roots.simulations[slot] >= trees.params.budget:
        return False
    last_reply = (length - 4) | 1  # odd, so the opponent's; the look-ahead sees two plies more
    roots.newest[slot], roots.horizon[slot] = root, rules.plies(nodes.state[root]) + last_reply
    roots.width[slot] = roots.phase_visits[slot] = 0
    nodes.proof[root], nodes.value[root] = OPEN, nodes.prediction[root]
    first, last = tree.edges_of(nodes, root)
    for edge in range(first, last):
        edges.proof[edge], edges.value[edge] = OPEN, nodes.prediction[root]
        edges.visits[edge] = edges.child[edge] = 0
    return True


@internal
def leaf_of(trees: Trees, slot: int) -> int:
    return int(trees.nodes.state[trees.roots.newest[slot]])


@internal
def _simulate(trees: Trees, slot: int) -> tuple[int, int]:
    """Walk down to an edge that is decided or has no child; return its node and the edge.

    An undecided edge gets its child.
    """
    nodes, edges, roots = trees.nodes, trees.edges, trees.roots
    node = root = tree.root_of(trees, slot)
    visits = roots.simulations[slot]
    while True:
        if node == root and not trees.params.root_is_puct:
            edge = next_candidate(trees, slot)
        else:
            edge = tree.select_by_puct(trees, node, visits)
        if edges.child[edge] == 0 or edges.proof[edge] != OPEN:
            break
        node, visits = widen(edges.child[edge]), edges.visits[edge]
    roots.simulations[slot] += 1
    if edges.proof[edge] == OPEN:
        after = rules.play(nodes.state[node], widen(edges.action[edge]))
        if not trees.params.look_ahead:  # which has seen this already
            edges.proof[edge] = rules.terminal_value(after)
        if edges.proof[edge] == OPEN:
            child = widen(roots.newest[slot]) + 1
            roots.newest[slot] = edges.child[edge] = child
            nodes.parent[child], nodes.via[child] = node, edge
            after = canonical(after) if trees.params.canonical else after
            tree.expand(trees, slot, child, widen(nodes.last[child - 1]), after)
            if nodes.proof[child] == OPEN and rules.plies(after) >= roots.horizon[slot]:
                nodes.proof[child] = 1
    return node, edge


@internal
def answer_leaf(trees: Trees, slot: int, logits: np.ndarray, value: float) -> None:
    """Give the newest leaf the net's answer, and back its value up."""
    nodes, leaf = trees.nodes, widen(trees.roots.newest[slot])
    tree.set_prediction(trees, leaf, logits, value)
    parent, via = widen(nodes.parent[leaf]), widen(nodes.via[leaf])
    tree.back_up(trees, tree.root_of(trees, slot), parent, via)


@internal
def run_to_leaf(trees: Trees, slot: int) -> bool:
    """Simulate until a new node needs the net. False at a proven root or a spent budget."""
    root = tree.root_of(trees, slot)
    while trees.nodes.proof[root] == OPEN and trees.roots.simulations[slot] < trees.params.budget:
        node, edge = _simulate(trees, slot)
        if trees.edges.proof[edge] == OPEN and trees.nodes.proof[trees.edges.child[edge]] == OPEN:
            return True
        tree.back_up(trees, root, node, edge)
    return False
