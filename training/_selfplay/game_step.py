"""A game's whole step, for every engine and device: take in the net's answer and search on; when
the search ends, note the sample, choose a move, play it, and restart a game that it ended."""

import math
from typing import Any

import numpy as np

from gobblers._base import atomic_add, internal, kernel, thread_count, thread_index, widen
from gobblers.agents._search import (
    LARGEST_VALUE,
    MASKED,
    begin,
    conclude,
    edges_of,
    leaf_of,
    resume,
    root_of,
    run_to_leaf,
)
from gobblers.env._game import (
    ACTIONS,
    DRAWN,
    OPEN,
    WON,
    outcome,
    play,
    plies,
    start,
    successors,
    terminal_value,
    two_ply_value,
    write_mask,
)
from gobblers.training._selfplay.arrays import (
    FAULTS,
    GAMES,
    PLIES,
    POSITIONS,
    SAMPLES,
    SECOND_WINS,
    SIMULATIONS,
    STARTER_WINS,
    SelfPlay,
)
from gobblers.training._selfplay.chance import gumbel, log_gamma, uniform

_START = start()


@internal
def _add_noise(work: SelfPlay, slot: int, game: int) -> None:
    """Gumbel noise, with which the search samples its move, and Dirichlet noise in the priors."""
    trees, conduct = work.trees, work.conduct
    roots, priors = trees.roots, trees.edges.prior
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    sampling = plies(work.games.states[game]) < conduct.sampling_plies
    for index in range(last - first):
        roots.biases[slot, index] = gumbel(work.streams, game) if sampling else np.float32(0)
    if conduct.dirichlet_weight > 0:
        draws, largest, total = roots.scores[slot], MASKED, 0.0
        for index in range(last - first):
            draws[index] = log_gamma(work.streams, game, conduct.dirichlet_alpha)
            largest = max(largest, draws[index])
        for index in range(last - first):
            total += math.exp(draws[index] - largest)
        for index in range(last - first):
            noise, prior = math.exp(draws[index] - largest) / total, priors[first + index]
            priors[first + index] = max(prior + conduct.dirichlet_weight * (noise - prior), 1e-20)
            roots.logits[slot, index] = math.log(priors[first + index])


@internal
def _explore(work: SelfPlay, slot: int, game: int, searched: int) -> int:
    """The search's move; or now and then any safe one; or, more rarely, any at all."""
    draw, conduct = uniform(work.streams, game), work.conduct
    blunder, action = draw >= 1 - conduct.blunders[0], searched
    if blunder or draw < conduct.random_moves:
        actions, after, count = work.trees.roots.order[slot], work.trees.roots.after[slot], 0
        for move in range(successors(work.games.states[game], actions, after)):
            if blunder or two_ply_value(after[move]) == OPEN:
                actions[count] = actions[move]
                count += 1
        if count:
            action = widen(actions[int(uniform(work.streams, game) * count)])
    return action


@internal
def _write_samples(work: SelfPlay, game: int, following: Any) -> None:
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
def _restart(work: SelfPlay, game: int, ending: int) -> None:
    """Count a game that has ended, and start another in its place."""
    games, result = work.games, outcome(ending)
    atomic_add(work.totals, GAMES, 1)
    atomic_add(work.totals, PLIES, plies(ending))
    if result != DRAWN:
        starter_won = (result == WON) == (plies(ending) % 2 == 0)
        atomic_add(work.totals, STARTER_WINS if starter_won else SECOND_WINS, 1)
    games.states[game] = _START
    if uniform(work.streams, game) < work.conduct.restarts:
        games.states[game], games.revisit_weights[game] = games.revisits[game], 0


@internal
def _move(work: SelfPlay, slot: int, game: int, last_ply: bool) -> None:
    """The search has ended: add its position to the game's trail, and play a move."""
    trees, games, trails, conduct = work.trees, work.games, work.games.trails, work.conduct
    state, ply, root = games.states[game], games.lengths[game], root_of(trees, slot)
    atomic_add(work.totals, POSITIONS, 1)
    atomic_add(work.totals, SIMULATIONS, widen(trees.roots.simulations[slot]))

    policy = trails.policies[game, ply]
    write_mask(state, policy)
    for action in range(ACTIONS):
        policy[action] -= np.float32(1)
    choice, surprise = conclude(trees, slot, policy)
    searched, value = widen(trees.edges.action[choice]), trees.nodes.value[root]
    action = _explore(work, slot, game, searched)
    # After a random move, what follows says nothing about the position; after a proof, no more.
    trusted = action == searched and trees.nodes.proof[root] == OPEN
    trails.td_lambdas[game, ply] = (
        1.0 if conduct.until_result else conduct.td_lambda if trusted else 0.0
    )
    trails.states[game, ply], trails.values[game, ply] = state, value
    trails.kept[game, ply] = 1 if uniform(work.streams, game) < conduct.keep + surprise else 0
    games.lengths[game] += 1

    weight = surprise * surprise + np.float32(1e-9)  # reservoir sampling
    games.revisit_weights[game] += weight
    if uniform(work.streams, game) * games.revisit_weights[game] < weight:
        games.revisits[game] = state

    games.states[game] = after = play(state, action)
    reward = terminal_value(after)
    full = ply + 1 == trails.states.shape[1]
    if reward != OPEN or full or (last_ply and not conduct.until_result):
        _write_samples(work, game, value if reward == OPEN else np.float32(reward))
    if reward != OPEN:
        _restart(work, game, after)


@internal
def _step_slot(work: SelfPlay, row: int, logits: np.ndarray, value: float) -> None:
    trees, slots, slot = work.trees, work.slots, work.slots.rows[row]
    game = slots.games[slot]
    if slots.searching[slot]:
        resume(trees, slot, logits, value)
    else:
        begin(trees, slot, work.games.states[game], logits, value)
        _add_noise(work, slot, game)
    if run_to_leaf(trees, slot):
        slots.searching[slot], slots.leaves[row] = 1, leaf_of(trees, slot)
        return
    slots.plies[slot] += 1
    last_ply = slots.plies[slot] == work.conduct.plies
    _move(work, slot, game, last_ply)
    if last_ply:
        game += len(slots.games)
        if game >= len(work.games.states):
            game, slots.rows[row] = slot, slot if work.conduct.endless else -1
        slots.games[slot], slots.plies[slot] = game, 0
    slots.searching[slot], slots.leaves[row] = 0, work.games.states[game]


@kernel
def step(work: SelfPlay, logits: np.ndarray, values: np.ndarray) -> None:
    """Give each row of `work.slots.leaves` the net's answer, and replace it with the next leaf."""
    for row in range(thread_index(), len(values), thread_count()):
        answer, faults = logits[row], 0 if abs(values[row]) <= LARGEST_VALUE else 1
        for action in range(ACTIONS):
            faults |= 0 if answer[action] < -MASKED else 1
        if faults:
            atomic_add(work.totals, FAULTS, 1)
        elif work.slots.rows[row] >= 0:
            _step_slot(work, row, answer, values[row])
