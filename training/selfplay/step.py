"""One step of a game in self-play, for every engine and device.

It takes in the net's answer and searches on. When the search ends, it records the learning targets,
plays a move, and restarts a game that is over. Start reading at `step`, the last function.
"""

from typing import Any

import numpy as np

from gobblers.agents.mcts.evaluator import fault_in
from gobblers.agents.mcts.root import improve_policy, is_settled, write_policy
from gobblers.agents.mcts.simulation import answer_leaf, begin, leaf_of, run_to_leaf
from gobblers.agents.mcts.tree import root_of
from gobblers.env.batch import write_mask
from gobblers.env.rules import ACTIONS, OPEN, play, plies, terminal_value
from gobblers.env.symmetry import canonical
from gobblers.support.jit import atomic_add, internal, kernel, thread_count, thread_index, widen
from gobblers.training.selfplay import arrays, exploration
from gobblers.training.selfplay.arrays import SelfPlay
from gobblers.training.selfplay.exploration import uniform


@internal
def _write_policy_target(work: SelfPlay, slot: int, node: int, policy: np.ndarray) -> None:
    write_mask(work.trees.nodes.state[node], policy)
    for action in range(ACTIONS):
        policy[action] -= np.float32(1)
    write_policy(work.trees, slot, node, policy)


@internal
def extend_trajectory(work: SelfPlay, slot: int, game: int, surprise: Any, trusted: bool) -> None:
    """Record the root's targets. If `trusted`, later plies may inform its value target."""
    trajectories, params, ply = work.games.trajectories, work.params, work.games.lengths[game]
    root = root_of(work.trees, slot)
    _write_policy_target(work, slot, root, trajectories.policies[game, ply])
    later = 1.0 if params.value_target_is_result else params.td_lambda if trusted else 0.0
    trajectories.states[game, ply] = work.trees.nodes.state[root]
    trajectories.values[game, ply] = work.trees.nodes.value[root]
    trajectories.td_lambdas[game, ply] = later
    trajectories.kept[game, ply] = 1 if uniform(work.streams, game) < params.keep + surprise else 0
    work.games.lengths[game] += 1


@internal
def flush_trajectory(work: SelfPlay, game: int, following: Any) -> None:
    """Move a trajectory into the samples. Its value targets are TD(lambda) returns, of which
    `following` is the last move's, for the side that made it."""
    trajectories, samples = work.games.trajectories, work.samples
    for ply in range(work.games.lengths[game] - 1, -1, -1):
        later = trajectories.td_lambdas[game, ply]
        target = (np.float32(1) - later) * trajectories.values[game, ply] + later * following
        following = -work.trees.params.discount * target
        if trajectories.kept[game, ply]:
            row = atomic_add(work.totals, arrays.SAMPLES, 1)
            if row < len(samples.states):
                samples.states[row], samples.values[row] = trajectories.states[game, ply], target
                for action in range(ACTIONS):
                    samples.policies[row, action] = trajectories.policies[game, ply, action]
    work.games.lengths[game] = 0


@internal
def sample_inner_nodes(work: SelfPlay, slot: int, game: int) -> None:
    """The settled nodes below the root are samples too, with a chance that is their surprise."""
    trees, samples = work.trees, work.samples
    for node in range(root_of(trees, slot) + 1, widen(trees.roots.newest[slot]) + 1):
        settled = is_settled(trees, node, work.params.inner_visits)
        if settled and uniform(work.streams, game) < improve_policy(trees, slot, node)[1]:
            row = atomic_add(work.totals, arrays.SAMPLES, 1)
            if row < len(samples.states):
                samples.states[row] = trees.nodes.state[node]
                samples.values[row] = trees.nodes.value[node]
                _write_policy_target(work, slot, node, samples.policies[row])


@internal
def _count_game(work: SelfPlay, state: int, value: Any) -> None:
    """Count a game that has ended with the move from `state`, which was worth `value`."""
    atomic_add(work.totals, arrays.GAMES, 1)
    atomic_add(work.totals, arrays.PLIES, plies(state) + 1)
    if value != 0:
        starter_won = (value > 0) == (plies(state) % 2 == 0)
        atomic_add(work.totals, arrays.STARTER_WINS if starter_won else arrays.SECOND_WINS, 1)


@internal
def _move(work: SelfPlay, slot: int, game: int, last_ply: bool) -> None:
    """The search has ended: take its samples, play a move, and replace a game that is over."""
    trees, games, params, root = work.trees, work.games, work.params, root_of(work.trees, slot)
    state, value = games.states[game], trees.nodes.value[root]
    proven = trees.nodes.proof[root] != OPEN
    atomic_add(work.totals, arrays.POSITIONS, 1)
    atomic_add(work.totals, arrays.SIMULATIONS, widen(trees.roots.simulations[slot]))

    choice, surprise = improve_policy(trees, slot, root)
    searched, walker = widen(trees.edges.action[choice]), game < params.walking
    action = searched if walker else exploration.select_move(work, slot, game, searched)
    # After a random move, what follows says nothing about the position; after a proof, no more.
    extend_trajectory(work, slot, game, surprise, action == searched and not proven)
    exploration.offer_revisit(work, game, value, proven)
    if params.inner_visits:
        sample_inner_nodes(work, slot, game)

    after, over = state, False
    if not walker:
        after = play(state, action)
        over = proven and uniform(work.streams, game) < params.end_at_proof
        if not over and terminal_value(after) != OPEN:
            over, value = True, np.float32(terminal_value(after))
    full = games.lengths[game] == games.trajectories.states.shape[1]
    if over or walker or full or (last_ply and not params.value_target_is_result):
        flush_trajectory(work, game, value)
    if over and games.whole[game]:
        _count_game(work, state, value)
    if over or walker:
        after = exploration.next_start(work, game)
        games.whole[game] = 1 if after == exploration.START else 0
    games.states[game] = canonical(after) if trees.params.canonical else after


@internal
def _step_slot(work: SelfPlay, row: int, logits: np.ndarray, value: float) -> None:
    trees, slots, slot = work.trees, work.slots, work.slots.rows[row]
    game = slots.games[slot]
    if slots.stages[slot] == arrays.AT_LEAF:
        answer_leaf(trees, slot, logits, value)
    else:
        begin(trees, slot, work.games.states[game], logits, value)
        exploration.add_root_noise(work, slot, game)
    if run_to_leaf(trees, slot):
        slots.stages[slot], slots.leaves[row] = arrays.AT_LEAF, leaf_of(trees, slot)
        return
    slots.plies[slot] += 1
    last_ply = slots.plies[slot] == work.params.plies
    _move(work, slot, game, last_ply)
    if last_ply:
        game += len(slots.games)
        if game >= len(work.games.states):
            game, slots.rows[row] = slot, slot if work.params.endless else -1
        slots.games[slot], slots.plies[slot] = game, 0
    slots.stages[slot], slots.leaves[row] = arrays.AT_ROOT, work.games.states[game]


@kernel
def step(work: SelfPlay, logits: np.ndarray, values: np.ndarray) -> None:
    """Give each row of `work.slots.leaves` the net's answer, and replace it with the next leaf."""
    for row in range(thread_index(), len(values), thread_count()):
        if fault_in(work.slots.leaves[row], logits[row], values[row]):
            atomic_add(work.totals, arrays.FAULTS, 1)
        elif work.slots.rows[row] >= 0:
            _step_slot(work, row, logits[row], values[row])
