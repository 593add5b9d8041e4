"""Many searches in lock step, so that the net answers about one leaf of each in one batch."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gobblers.agents.mcts.evaluator import Evaluator, checked
from gobblers.agents.mcts.findings import Findings, empty_findings, write_findings
from gobblers.agents.mcts.settings import SearchSettings, search_params
from gobblers.agents.mcts.simulation import answer_leaf, begin, begin_shorter, leaf_of, run_to_leaf
from gobblers.agents.mcts.tree import Trees, allocate_trees, edges_of, root_of
from gobblers.env.checks import States
from gobblers.support.jit import internal, kernel, specialised

_MAX_NODES = 1 << 19  # in all the trees together: long searches run fewer at a time


class Queue(NamedTuple):
    """The positions to search, and which slot has which. One whose search ends takes the next."""

    states: States  # [N]
    biases: np.ndarray  # float32 [N, 108], or [1, 108] for all
    taken: np.ndarray  # [1], how many have been started
    rows: np.ndarray  # [slots], the position that each slot has
    waiting: np.ndarray  # [slots], the slot that each leaf belongs to
    leaves: States  # [slots], what the net is to evaluate


def _new_queue(states: States, biases: np.ndarray, slots: int) -> Queue:
    """A queue in which each slot has taken a position, and waits for the net's answer about it."""
    return Queue(
        states=states,
        biases=biases,
        taken=np.array([slots], np.int64),
        rows=np.arange(slots, dtype=np.int64),
        waiting=np.arange(slots, dtype=np.int64),
        leaves=states[:slots].copy(),
    )


@internal
def _set_biases(trees: Trees, slot: int, biases: np.ndarray) -> None:
    """Give the root's moves their entries of `biases[108]`."""
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    for edge in range(first, last):
        trees.roots.biases[slot, edge - first] = biases[trees.edges.action[edge]]


@internal
def _needs_net(trees: Trees, slot: int, found: Findings, row: int) -> bool:
    """Search on until a leaf needs the net, or else until the result is final and written."""
    while not run_to_leaf(trees, slot):
        write_findings(trees, slot, found, row)
        if not (trees.params.shorten and begin_shorter(trees, slot)):
            return False
    return True


@kernel
def advance(
    trees: Trees, queue: Queue, found: Findings, logits: np.ndarray, values: np.ndarray
) -> int:
    """Answer the waiting leaves and find the next ones; return how many there are."""
    count = 0
    for index in range(len(values)):
        slot = queue.waiting[index]
        row = queue.rows[slot]
        if found.evaluations[row] == 0:  # the answer is about the root
            begin(trees, slot, queue.states[row], logits[index], values[index])
            _set_biases(trees, slot, queue.biases[row % len(queue.biases)])
        else:
            answer_leaf(trees, slot, logits[index], values[index])
        found.evaluations[row] += 1

        if _needs_net(trees, slot, found, row):
            queue.leaves[count] = leaf_of(trees, slot)
        elif queue.taken[0] < len(queue.states):  # the slot takes the next position
            queue.rows[slot] = queue.taken[0]
            queue.leaves[count] = queue.states[queue.taken[0]]
            queue.taken[0] += 1
        else:
            continue
        queue.waiting[count] = slot
        count += 1
    return count


@functools.cache
def _unchecked_advance() -> Callable[..., int]:
    """`advance`, without numba's check of argument types, which takes longer than a small step."""
    trees = allocate_trees(1, search_params(SearchSettings(), 1))
    found = empty_findings(1, details=True)
    queue = _new_queue(np.zeros(1, np.int64), biases=found.policies, slots=1)
    return specialised(advance, trees, queue, found, found.policies, found.values)


def lock_step(
    evaluator: Evaluator, trees: Trees, states: States, biases: np.ndarray, found: Findings
) -> None:
    """Search all the states, as many at a time as there are trees, and fill in `found`."""
    waiting = len(trees.roots.newest)
    queue = _new_queue(states, biases, slots=waiting)
    while waiting:
        leaves = queue.leaves[:waiting]
        logits, values = checked(evaluator(leaves.copy()), leaves)  # it may keep or change its copy
        waiting = _unchecked_advance()(trees, queue, found, logits, values)


def slots_for(positions: int, simulations: int) -> int:
    """How many of some positions to search at a time, so that their trees fit in memory."""
    return max(1, min(positions, _MAX_NODES // simulations))
