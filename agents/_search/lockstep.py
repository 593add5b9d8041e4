"""Many searches in lock step: each runs until it needs the net, and all ask at once."""

from typing import NamedTuple

import numpy as np

from gobblers._base import inline, kernel
from gobblers.agents._search.root import conclude, next_candidate
from gobblers.agents._search.tree import Record, Tree, back_up, expand, select, set_prediction
from gobblers.env._game import OPEN, States, play

RESULT = np.dtype(
    [
        ("action", "i8"),
        ("value", "f4"),
        ("prediction", "f4"),
        ("simulations", "i4"),
        ("evaluations", "i4"),
        ("surprise", "f4"),
        ("proof", "i1"),
    ],
    align=True,
)


class Jobs(NamedTuple):
    """The positions to search and the room for their results."""

    states: States  # [N]
    biases: np.ndarray  # float32 [N, 108], or [1, 108] for all
    results: np.ndarray  # RESULT [N]
    policies: np.ndarray  # float32 [N, 108], zeros
    taken: np.ndarray  # [1], how many have been started
    budget: int


class Slots(NamedTuple):
    """The searches under way. A slot whose search ends takes the next job."""

    trees: Tree  # one in each row
    roots: np.ndarray  # ROOT [slots]
    waiting: np.ndarray  # [slots], the slot that each leaf belongs to
    leaves: States  # [slots], what the net is to evaluate


@inline
def _simulate(tree: Tree, root: Record, budget: int) -> int:
    """Walk down to an edge without a child, give it one, and return that node."""
    parent, via = 0, next_candidate(tree, root, budget)
    while tree.edges[via]["child"]:
        parent = tree.edges[via]["child"]
        via = select(tree, tree.nodes[parent])
    root["simulations"] += 1
    index: int = root["simulations"]
    tree.edges[via]["child"] = index
    tree.nodes[index]["parent"], tree.nodes[index]["via"] = parent, via
    expand(tree, index, play(tree.nodes[parent]["state"], int(tree.edges[via]["action"])))
    return index


@inline
def _resume(tree: Tree, root: Record, jobs: Jobs, logits: np.ndarray, value: float) -> None:
    """Take in the net's answer about the newest node."""
    set_prediction(tree, root["simulations"], logits, value)
    back_up(tree, root["simulations"])
    jobs.results[root["job"]]["evaluations"] += 1
    if root["simulations"] == 0:
        biases = jobs.biases[root["job"] % len(jobs.biases)]
        for index in range(tree.nodes[0]["last"]):
            action = tree.edges[index]["action"]
            root["logits"][index], root["biases"][index] = logits[action], biases[action]


@inline
def _finish(tree: Tree, root: Record, jobs: Jobs) -> None:
    node, result, policy = tree.nodes[0], jobs.results[root["job"]], jobs.policies[root["job"]]
    result["action"] = tree.edges[conclude(tree, root, policy)]["action"]
    result["value"], result["prediction"], result["proof"] = (
        node["value"],
        node["prediction"],
        node["proof"],
    )
    result["simulations"] = root["simulations"]
    for edge in tree.edges[: node["last"]]:
        result["surprise"] += max(policy[edge["action"]] - edge["prior"], 0)


@inline
def _run_to_leaf(tree: Tree, root: Record, jobs: Jobs) -> bool:
    """Search on until a node needs the net. False once this slot has nothing left to do."""
    if root["job"] >= 0:
        while tree.nodes[0]["proof"] == OPEN and root["simulations"] < jobs.budget:
            index = _simulate(tree, root, jobs.budget)
            if tree.nodes[index]["proof"] == OPEN:
                return True
            back_up(tree, index)
        _finish(tree, root, jobs)
    if jobs.taken[0] == len(jobs.states):
        return False
    root["job"] = jobs.taken[0]
    root["simulations"] = root["phase_visit"] = root["phase_visits"] = 0
    jobs.taken[0] += 1
    expand(tree, 0, jobs.states[root["job"]])
    return True


@kernel
def advance(slots: Slots, jobs: Jobs, logits: np.ndarray, values: np.ndarray) -> int:
    """Answer the waiting leaves and find the next ones; return how many there are.

    With no answers, every slot starts afresh.
    """
    count = 0
    for row in range(len(values) or len(slots.roots)):
        slot = slots.waiting[row] if len(values) else row
        tree = Tree(slots.trees.nodes[slot], slots.trees.edges[slot], slots.trees.moves)
        root = slots.roots[slot]
        if len(values):
            _resume(tree, root, jobs, logits[row], values[row])
        else:
            root["job"] = -1
        if _run_to_leaf(tree, root, jobs):
            slots.waiting[count] = slot
            slots.leaves[count] = tree.nodes[root["simulations"]]["state"]
            count += 1
    return count
