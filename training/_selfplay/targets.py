"""Learning targets: what a finished search adds to the samples."""

from typing import Any

import numpy as np

from gobblers._base import atomic_add, internal, widen
from gobblers.agents._search import conclude, is_settled, root_of, write_policy
from gobblers.env._game import ACTIONS, write_mask
from gobblers.training._selfplay.arrays import SAMPLES, SelfPlay
from gobblers.training._selfplay.chance import uniform


@internal
def _write_policy_target(work: SelfPlay, slot: int, node: int, policy: np.ndarray) -> None:
    write_mask(work.trees.nodes.state[node], policy)
    for action in range(ACTIONS):
        policy[action] -= np.float32(1)
    write_policy(work.trees, slot, node, policy)


@internal
def extend_trail(work: SelfPlay, slot: int, game: int, surprise: Any, trusted: bool) -> None:
    """After `conclude`, note the root. If `trusted`, what follows may inform its value target."""
    trails, conduct, ply = work.games.trails, work.conduct, work.games.lengths[game]
    root = root_of(work.trees, slot)
    _write_policy_target(work, slot, root, trails.policies[game, ply])
    later = 1.0 if conduct.until_result else conduct.td_lambda if trusted else 0.0
    trails.states[game, ply] = work.trees.nodes.state[root]
    trails.values[game, ply], trails.td_lambdas[game, ply] = work.trees.nodes.value[root], later
    trails.kept[game, ply] = 1 if uniform(work.streams, game) < conduct.keep + surprise else 0
    work.games.lengths[game] += 1


@internal
def empty_trail(work: SelfPlay, game: int, following: Any) -> None:
    """Empty a game's trail into the samples. Its value targets are TD(lambda) returns, of which
    `following` is the last move's, for the side that made it."""
    trails, samples = work.games.trails, work.samples
    for ply in range(work.games.lengths[game] - 1, -1, -1):
        later = trails.td_lambdas[game, ply]
        target = (np.float32(1) - later) * trails.values[game, ply] + later * following
        following = -work.trees.method.discount * target
        if trails.kept[game, ply]:
            row = atomic_add(work.totals, SAMPLES, 1)
            if row < len(samples.states):
                samples.states[row], samples.values[row] = trails.states[game, ply], target
                for action in range(ACTIONS):
                    samples.policies[row, action] = trails.policies[game, ply, action]
    work.games.lengths[game] = 0


@internal
def sample_inner_nodes(work: SelfPlay, slot: int, game: int) -> None:
    """The settled nodes below the root are samples too, with a chance that is their surprise."""
    trees, samples = work.trees, work.samples
    for node in range(root_of(trees, slot) + 1, widen(trees.roots.newest[slot]) + 1):
        settled = is_settled(trees, node, work.conduct.inner_visits)
        if settled and uniform(work.streams, game) < conclude(trees, slot, node)[1]:
            row = atomic_add(work.totals, SAMPLES, 1)
            if row < len(samples.states):
                samples.states[row] = trees.nodes.state[node]
                samples.values[row] = trees.nodes.value[node]
                _write_policy_target(work, slot, node, samples.policies[row])
