"""The root of the search: Gumbel scores and sequential halving (Danihelka et al., 2022).

A move's score is its logit, its bias (Gumbel noise and style) and a multiple of its value. Each
phase shares part of the budget evenly among the best-scoring moves, half as many as the phase
before. Unlike in the paper, every open move is ranked again between phases, so that another can
take the place of a candidate that is proven lost.
"""

from typing import Any

import numpy as np

from gobblers._base import inline, kernel
from gobblers.agents._search.tree import Record, Tree, exp
from gobblers.env._game import MAX_MOVES, OPEN, PREFERENCE

ROOT = np.dtype(
    [
        ("job", "i4"),  # which of the caller's positions this is
        ("simulations", "i4"),  # run so far, and so the index of the newest node
        ("width", "i4"),  # candidates in this phase
        ("phase_visit", "i4"),  # visits handed out in this phase
        ("phase_visits", "i4"),  # visits that this phase has
        ("order", "u1", MAX_MOVES),  # the root's edges, candidates first
        ("logits", "f4", MAX_MOVES),
        ("biases", "f4", MAX_MOVES),
        ("scores", "f4", MAX_MOVES),
    ],
    align=True,
)

_VALUE_SCALE = np.float32(12)  # logits for each unit of value
_PER_CANDIDATE = 6  # simulations in the budget for each candidate of the first phase


@inline
def _improved_logit(tree: Tree, root: Record, index: int) -> Any:
    """A logit raised by the move's value. An unvisited move counts as worth the root's value."""
    edge = tree.edges[index]
    value = (
        edge["value"]
        if edge["visits"]
        else min(tree.nodes[0]["value"], tree.nodes[0]["prediction"])
    )
    return root["logits"][index] + _VALUE_SCALE * value


@kernel
def _start_phase(tree: Tree, root: Record, budget: int) -> None:
    order, scores, count = root["order"], root["scores"], 0
    for index in range(tree.nodes[0]["last"]):
        if tree.edges[index]["proof"] == OPEN:
            score, place = _improved_logit(tree, root, index) + root["biases"][index], count
            while place and scores[place - 1] < score:
                order[place], scores[place] = order[place - 1], scores[place - 1]
                place -= 1
            order[place], scores[place] = index, score
            count += 1
    wanted = (root["width"] + 1) // 2 if root["simulations"] else budget // _PER_CANDIDATE
    width = min(max(wanted, 2), count)
    phases = 1
    while 1 << phases < width:
        phases += 1
    root["width"], root["phase_visit"] = width, 0
    root["phase_visits"] = width * max(1, (budget - root["simulations"]) // (phases * width))


@inline
def next_candidate(tree: Tree, root: Record, budget: int) -> int:
    """The edge that the next simulation starts with. The root must be open."""
    while True:
        if root["phase_visit"] >= root["phase_visits"]:
            _start_phase(tree, root, budget)
        index: int = root["order"][root["phase_visit"] % root["width"]]
        root["phase_visit"] += 1
        if tree.edges[index]["proof"] == OPEN:
            return index


@kernel
def conclude(tree: Tree, root: Record, policy: np.ndarray) -> int:
    """Write the improved policy into `policy[108]` and return the edge to play.

    Proofs come first: only the fastest proven wins count if there are any, and a proven loss only
    if there is nothing else.
    """
    edges = tree.edges[: tree.nodes[0]["last"]]
    rank, largest, total = -1000, np.float32(-np.inf), np.float32(0)
    for edge in edges:
        rank = max(rank, PREFERENCE[edge["proof"]])
    choice, best = -1, np.float32(-np.inf)
    for index in range(len(edges)):
        if PREFERENCE[edges[index]["proof"]] == rank:
            logit = _improved_logit(tree, root, index)
            largest = max(largest, logit)
            if logit + root["biases"][index] > best:
                choice, best = index, logit + root["biases"][index]
    for index in range(len(edges)):
        if PREFERENCE[edges[index]["proof"]] == rank:
            policy[edges[index]["action"]] = exp(_improved_logit(tree, root, index) - largest)
            total += policy[edges[index]["action"]]
    for edge in edges:
        policy[edge["action"]] /= total
    return choice
