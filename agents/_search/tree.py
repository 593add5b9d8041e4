"""The search tree: its records, and how it grows and backs up values and proofs.

Every value is for the side to move at its node; an edge's is for the side that plays it. A
`proof` is an exact value by the rules (see `env/_game/values.py`), or `OPEN`.
"""

from typing import Any, NamedTuple

import numpy as np

from gobblers._base import inline, kernel
from gobblers.env._game import (
    MAX_MOVES,
    OPEN,
    PLY_LIMIT,
    PREFERENCE,
    one_ply_earlier,
    successors,
    two_ply_value,
)

Record = Any  # one element of a structured array

DISCOUNT = 0.96  # for each ply, so that a faster win and a longer defence are worth more
_EXACT = np.arange(256).astype(np.int8).astype(float)
DISCOUNTED = (np.sign(_EXACT) * DISCOUNT ** np.clip(np.abs(_EXACT) - 1, 0, PLY_LIMIT)).astype(
    np.float32
)

NODE = np.dtype(
    [
        ("state", "i8"),
        ("parent", "i4"),
        ("via", "i4"),  # the parent's edge that leads here
        ("first", "i4"),  # its edges are first .. last - 1
        ("last", "i4"),
        ("prediction", "f4"),  # the net's value
        ("value", "f4"),
        ("proof", "i1"),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("prior", "f4"),
        ("value", "f4"),
        ("visits", "i4"),
        ("child", "i4"),  # 0 until it has one
        ("action", "u1"),
        ("proof", "i1"),
    ],
    align=True,
)

_EXPLORATION = np.float32(1)
_PREDICTION_VISITS = np.float32(
    4
)  # the net's value counts as this many visits, less as moves are tried


class Tree(NamedTuple):
    """One game's tree. Node 0 is the root."""

    nodes: np.ndarray  # NODE [simulations + 1]
    edges: np.ndarray  # EDGE [(simulations + 1) * MAX_MOVES]
    moves: np.ndarray  # scratch, int64 [2, MAX_MOVES]


def allocate(games: int, simulations: int) -> Tree:
    """Room for many trees, one in each row. Memory that no edge reaches is never touched."""
    return Tree(
        np.empty((games, simulations + 1), NODE),
        np.empty((games, (simulations + 1) * MAX_MOVES), EDGE),
        np.empty((2, MAX_MOVES), np.int64),
    )


@inline
def exp(x: Any) -> Any:
    """Nearly e**x for x <= 0, never 0, from operations that every CPU rounds alike."""
    y = np.float32(1) + max(np.float32(x), np.float32(-30)) * np.float32(1 / 256)
    for _ in range(8):
        y *= y
    return y


@kernel
def expand(tree: Tree, index: int, state: int) -> None:
    """Add node `index`, looking two plies ahead by the rules.

    Only the best moves by that look get edges: the wins if there are any, else the moves that
    allow no win on the next ply, else the longest defences.
    """
    node = tree.nodes[index]
    node["state"] = state
    first = last = tree.nodes[index - 1]["last"] if index else 0
    actions, after = tree.moves[0], tree.moves[1]
    best, proof = -1000, OPEN
    for move in range(successors(state, actions, after)):
        value = two_ply_value(after[move])
        if PREFERENCE[value] > best:
            best, proof, last = PREFERENCE[value], value, first
        if PREFERENCE[value] == best:
            edge = tree.edges[last]
            edge["action"], edge["proof"], edge["value"] = actions[move], value, DISCOUNTED[value]
            edge["visits"] = edge["child"] = 0
            last += 1
    node["first"], node["last"], node["proof"], node["value"] = (
        first,
        last,
        proof,
        DISCOUNTED[proof],
    )


@kernel
def set_prediction(tree: Tree, index: int, logits: np.ndarray, value: float) -> None:
    """Give a new node the net's priors and value."""
    node = tree.nodes[index]
    edges = tree.edges[node["first"] : node["last"]]
    largest, total = np.float32(-np.inf), np.float32(0)
    for edge in edges:
        largest = max(largest, logits[edge["action"]])
    for edge in edges:
        edge["prior"] = exp(logits[edge["action"]] - largest)
        total += edge["prior"]
    for edge in edges:
        edge["prior"] /= total
    node["prediction"] = value
    if node["proof"] == OPEN:
        node["value"] = value


@inline
def select(tree: Tree, node: Record) -> int:
    """The open edge to follow from a node below the root, by PUCT."""
    visits, mass = 1, np.float32(0)
    for edge in tree.edges[node["first"] : node["last"]]:
        if edge["proof"] == OPEN:
            visits += edge["visits"]
            mass += edge["prior"]
    reach = _EXPLORATION * np.sqrt(np.float32(visits)) / mass
    best, choice = np.float32(-np.inf), -1
    for index in range(node["first"], node["last"]):
        edge = tree.edges[index]
        if edge["proof"] == OPEN:
            value = edge["value"] if edge["visits"] else node["value"]
            score = value + reach * edge["prior"] / np.float32(1 + edge["visits"])
            if score > best:
                best, choice = score, index
    return choice


@inline
def _reassess(tree: Tree, node: Record) -> None:
    """A node's proof, or else its value: the mean of its moves' values, by visits."""
    proof, any_open = -1, False
    weight, total = np.float32(0), np.float32(0)
    for edge in tree.edges[node["first"] : node["last"]]:
        if edge["proof"] == OPEN:
            any_open = True
            visited = edge["visits"] > 0
            share = np.float32(edge["visits"]) if visited else _PREDICTION_VISITS * edge["prior"]
            weight += share
            total += share * (edge["value"] if visited else node["prediction"])
        else:
            if PREFERENCE[edge["proof"]] > PREFERENCE[proof]:
                proof = edge["proof"]
            # A refuted move leaves doubt behind, as much as the net believed in it.
            weight += edge["prior"]
            total += edge["prior"] * edge["value"]
    if proof > 0 or not any_open:
        node["proof"], node["value"] = proof, DISCOUNTED[proof]
    else:
        node["value"] = total / weight


@kernel
def back_up(tree: Tree, index: int) -> None:
    """Carry a new node's value or proof to the root."""
    while index:
        node = tree.nodes[index]
        edge = tree.edges[node["via"]]
        edge["visits"] += 1
        if node["proof"] == OPEN:
            edge["value"] = np.float32(-DISCOUNT) * node["value"]
        else:
            edge["proof"] = one_ply_earlier(node["proof"])
            edge["value"] = DISCOUNTED[edge["proof"]]
        index = node["parent"]
        _reassess(tree, tree.nodes[index])
