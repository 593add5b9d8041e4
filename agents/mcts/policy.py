"""What a searched node yields: a move to play, a policy to learn, and how surprising that is.

Proofs come before any score: only the moves of a node's best `rank` are played, or get a share of
the policy.
"""

import math
from typing import Any

import numpy as np

from gobblers.agents.mcts.root import gumbel_score
from gobblers.agents.mcts.tree import LOWEST_PREFERENCE, MASKED, Trees, edges_of, exp, root_of
from gobblers.env.rules import OPEN, preference
from gobblers.support.jit import internal

_TIE_BREAK = np.float32(1e-4)  # the visits that a prior of 1 counts as


@internal
def rank(trees: Trees, edge: int) -> int:
    """Order moves by their proofs: the fastest win, then open moves, then the slowest loss."""
    return preference(trees.edges.proof[edge]) if trees.params.proofs else 0


@internal
def _best_rank(trees: Trees, node: int) -> int:
    best = LOWEST_PREFERENCE
    first, last = edges_of(trees.nodes, node)
    for edge in range(first, last):
        best = max(best, rank(trees, edge))
    return best


@internal
def _searched_logit(trees: Trees, slot: int, node: int, index: int, by_visits: bool) -> Any:
    """How much the search likes a node's move number `index`, as a logit.

    That is the logarithm of its visits, as in AlphaZero, or else its Gumbel score.
    """
    if by_visits:
        edge = trees.nodes.first[node] + index
        visits = np.float32(trees.edges.visits[edge]) + _TIE_BREAK * trees.edges.prior[edge]
        return np.float32(math.log(visits))
    # Between wins the values tell the faster; in an even position they differ by their errors.
    trust = max(trees.nodes.value[node], np.float32(0))
    return gumbel_score(trees, slot, node, index, trust)


@internal
def choose_move(trees: Trees, slot: int) -> int:
    """The root's edge to play: the one with the highest `_searched_logit(a) + bias(a)`.

    If the biases are Gumbel noise, that draws a move from the softmax of those logits.
    """
    root = root_of(trees, slot)
    best_rank = _best_rank(trees, root)
    first, last = edges_of(trees.nodes, root)
    choice = -1
    best = MASKED
    for index in range(last - first):
        if rank(trees, first + index) == best_rank:
            logit = _searched_logit(trees, slot, root, index, trees.params.root_is_puct)
            score = logit + trees.roots.biases[slot, index]
            if choice < 0 or score > best:
                choice = first + index
                best = score
    return choice


@internal
def improve_policy(trees: Trees, slot: int, node: int, policy: np.ndarray) -> None:
    """Find the search's policy at a node: pi(a) = softmax of `_searched_logit(a)`.

    `policy` gets a probability for each of the node's edges, in their order.
    """
    by_visits = trees.params.policy_target_is_visits
    best_rank = _best_rank(trees, node)
    first, last = edges_of(trees.nodes, node)

    largest = MASKED
    for index in range(last - first):
        if rank(trees, first + index) == best_rank:
            policy[index] = _searched_logit(trees, slot, node, index, by_visits)
            largest = max(largest, policy[index])
    total = np.float32(0)
    for index in range(last - first):
        gap = policy[index] - largest
        if rank(trees, first + index) != best_rank:
            policy[index] = np.float32(0)
        elif by_visits:  # only the exact exponential gives the visits back
            policy[index] = np.float32(math.exp(gap))
        else:
            policy[index] = exp(gap)
        total += policy[index]
    for index in range(last - first):
        policy[index] /= total


@internal
def surprise_at(trees: Trees, node: int, policy: np.ndarray) -> Any:
    """How far the search has moved from the net at a node, from 0 to 2:

        sum of max(pi(a) - P(a), 0) + |V - v| / 2

    The first term is the probability that the improved `policy` pi has shifted from the prior P.
    The second compares the searched value V with the net's v.
    """
    nodes = trees.nodes
    shifted = np.float32(0)
    first, last = edges_of(nodes, node)
    for index in range(last - first):
        shifted += max(policy[index] - trees.edges.prior[first + index], np.float32(0))
    return shifted + abs(nodes.value[node] - nodes.prediction[node]) * np.float32(0.5)


@internal
def write_by_action(trees: Trees, node: int, policy: np.ndarray, row: np.ndarray) -> None:
    """Copy a node's policy from the order of its edges into `row[108]`, by action."""
    first, last = edges_of(trees.nodes, node)
    for index in range(last - first):
        row[trees.edges.action[first + index]] = policy[index]


@internal
def has_value(trees: Trees, edge: int) -> Any:
    """Whether the search knows something of a move: it has visited it, or has a proof."""
    return trees.edges.visits[edge] > 0 or trees.edges.proof[edge] != OPEN


@internal
def is_settled(trees: Trees, node: int, enough_visits: int) -> bool:
    """Whether the search has proven a node, or has visited it so often that it knows more than the
    net. What the look-ahead alone has proven does not count: the net was never asked."""
    visits = 0
    first, last = edges_of(trees.nodes, node)
    for edge in range(first, last):
        visits += trees.edges.visits[edge]
    return visits >= (enough_visits if trees.nodes.proof[node] == OPEN else 1)
