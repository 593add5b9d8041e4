"""One step of a game in self-play, for every engine and device.

It takes in the net's answer and searches on. When the search ends, it records the learning targets,
plays a move, and restarts a game that is over. Start reading at `step`, the last function.
"""

from typing import Any

import numpy as np

from gobblers.agents.mcts.evaluator import fault_in
from gobblers.agents.mcts.policy import choose_move
from gobblers.agents.mcts.simulation import answer_leaf, begin, leaf_of, run_to_leaf
from gobblers.agents.mcts.tree import root_of
from gobblers.env.rules import OPEN, play, plies, terminal_value
from gobblers.env.symmetry import canonical
from gobblers.support.jit import atomic_add, internal, kernel, thread_count, thread_index, widen
from gobblers.training.selfplay import arrays, exploration, targets
from gobblers.training.selfplay.arrays import Work
from gobblers.training.selfplay.randomness import uniform


@internal
def _count_game(work: Work, state: int, value: Any) -> None:
    """Count a game that has ended with the move from `state`, which was worth `value`."""
    atomic_add(work.totals, arrays.GAMES, 1)
    atomic_add(work.totals, arrays.PLIES, plies(state) + 1)
    if value != 0:
        starter_won = (value > 0) == (plies(state) % 2 == 0)
        atomic_add(work.totals, arrays.STARTER_WINS if starter_won else arrays.SECOND_WINS, 1)


@internal
def _learn_from_search(work: Work, slot: int, game: int, is_on_policy: bool) -> None:
    """Count a finished search, take its samples, and note its root as a place to restart from."""
    trees = work.trees
    root = root_of(trees, slot)
    atomic_add(work.totals, arrays.POSITIONS, 1)
    atomic_add(work.totals, arrays.SIMULATIONS, widen(trees.roots.simulations[slot]))
    targets.extend_trajectory(work, slot, game, is_on_policy)
    exploration.offer_revisit(work, game, trees.nodes.value[root], trees.nodes.proof[root] != OPEN)
    if work.params.inner_visits:
        targets.sample_inner_nodes(work, slot, game)


@internal
def _play(work: Work, slot: int, game: int, action: int) -> tuple[int, bool, Any]:
    """The state after a game's move, whether the game ends there, and what the move was worth."""
    nodes = work.trees.nodes
    root = root_of(work.trees, slot)
    after = play(work.games.states[game], action)
    value = nodes.value[root]
    is_over = nodes.proof[root] != OPEN and uniform(work.streams, game) < work.params.end_at_proof
    if not is_over and terminal_value(after) != OPEN:
        is_over = True
        value = np.float32(terminal_value(after))
    return after, is_over, value


@internal
def _advance_game(work: Work, slot: int, game: int, is_last_ply: bool) -> None:
    """The search has ended: take its samples, play a move, and restart a game that is over.

    A walker plays no move, and restarts every time. `is_last_ply` says that the game rests after
    this, until the next iteration.
    """
    trees, games, params = work.trees, work.games, work.params
    is_walker = game < params.walking
    searched = widen(trees.edges.action[choose_move(trees, slot)])
    action = searched if is_walker else exploration.select_move(work, slot, game, searched)
    _learn_from_search(work, slot, game, action == searched)

    if is_walker:
        after = games.states[game]
        restarts = True
        value = trees.nodes.value[root_of(trees, slot)]
    else:
        after, restarts, value = _play(work, slot, game, action)
        if restarts and games.whole[game]:
            _count_game(work, games.states[game], value)

    is_full = games.lengths[game] == games.trajectories.states.shape[1]
    if restarts or is_full or (is_last_ply and not params.value_target_is_result):
        targets.flush_trajectory(work, game, value)
    if restarts:
        after = exploration.next_start(work, game)
        games.whole[game] = 1 if after == exploration.START else 0
    games.states[game] = canonical(after) if trees.params.canonical else after


@internal
def _take_next_game(work: Work, row: int, slot: int) -> None:
    """Give a slot the next of its games. After the last it is done, or starts over if endless."""
    slots = work.slots
    slots.plies[slot] = 0
    slots.games[slot] += len(slots.games)
    if slots.games[slot] >= len(work.games.states):
        slots.games[slot] = slot
        if not work.params.endless:
            slots.rows[row] = arrays.DONE


@internal
def _step_slot(work: Work, row: int, logits: np.ndarray, value: float) -> None:
    """Take the net's answer about one row, and go on until that row needs the net again."""
    trees, slots = work.trees, work.slots
    slot = slots.rows[row]
    game = slots.games[slot]
    if slots.stages[slot] == arrays.AT_ROOT:
        begin(trees, slot, work.games.states[game], logits, value)
        exploration.add_root_noise(work, slot, game)
    else:
        answer_leaf(trees, slot, logits, value)

    if run_to_leaf(trees, slot):
        slots.stages[slot] = arrays.AT_LEAF
        slots.leaves[row] = leaf_of(trees, slot)
        return

    slots.plies[slot] += 1
    is_last_ply = slots.plies[slot] == work.params.plies
    _advance_game(work, slot, game, is_last_ply)
    if is_last_ply:
        _take_next_game(work, row, slot)
    slots.stages[slot] = arrays.AT_ROOT
    slots.leaves[row] = work.games.states[slots.games[slot]]


@kernel
def step(work: Work, logits: np.ndarray, values: np.ndarray) -> None:
    """Give each row of `work.slots.leaves` the net's answer, and replace it with the next leaf."""
    for row in range(thread_index(), len(values), thread_count()):
        if fault_in(work.slots.leaves[row], logits[row], values[row]):
            atomic_add(work.totals, arrays.FAULTS, 1)
        elif work.slots.rows[row] != arrays.DONE:
            _step_slot(work, row, logits[row], values[row])
