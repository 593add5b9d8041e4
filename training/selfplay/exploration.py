"""Exploration in self-play: noise at the root, random moves, and where games start.

Nearly every board is decided within a few plies. The hard ones lie near each other, so a game that
starts with a few pieces of one moved finds more of them.
"""

import math
from typing import Any

import numpy as np

from gobblers.agents.mcts.tree import MASKED, edges_of, root_of
from gobblers.env import rules
from gobblers.env.checks import States
from gobblers.env.symmetry import canonical
from gobblers.support.jit import internal, kernel, widen
from gobblers.support.tensor_files import Tensors
from gobblers.training.config import SelfPlaySettings
from gobblers.training.selfplay.arrays import Work
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.randomness import below, gumbel, log_gamma, new_streams, uniform

START = rules.start()
_NO_MOVE = -1
_PIECES = 12
_PLACES = rules.CELLS + 1  # the tray is one
_ALL_ANEW = 2 * _PIECES  # relocations, after which little is left of a board
_TRIES = 16  # to get a board without a line
_LEAST_PRIOR = 1e-20  # whose logarithm is still finite


@internal
def _add_dirichlet_noise(work: Work, slot: int, game: int) -> None:
    """AlphaZero's noise in the root's priors: P = (1 - weight) * P + weight * Dirichlet(alpha).

    A Dirichlet draw is a gamma variate for each move, over their sum.
    """
    trees = work.trees
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    log_draws = trees.roots.scores[slot]
    largest = MASKED
    for index in range(last - first):
        log_draws[index] = log_gamma(work.streams, game, trees.params.dirichlet_alpha)
        largest = max(largest, log_draws[index])
    total = 0.0
    for index in range(last - first):
        total += math.exp(log_draws[index] - largest)
    for index in range(last - first):
        noise = math.exp(log_draws[index] - largest) / total
        prior = trees.edges.prior[first + index]
        mixed = prior + trees.params.dirichlet_weight * (noise - prior)
        trees.edges.prior[first + index] = max(mixed, _LEAST_PRIOR)
        trees.roots.logits[slot, index] = math.log(trees.edges.prior[first + index])


@internal
def add_root_noise(work: Work, slot: int, game: int) -> None:
    """Gumbel noise, with which the search samples its move, and Dirichlet noise in the priors."""
    trees = work.trees
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    is_sampled = rules.plies(work.games.states[game]) < work.params.sampling_plies
    for index in range(last - first):
        trees.roots.biases[slot, index] = (
            gumbel(work.streams, game) if is_sampled else np.float32(0)
        )
    if trees.params.dirichlet_weight > 0:
        _add_dirichlet_noise(work, slot, game)


@internal
def _random_move(work: Work, slot: int, game: int, state: int, safe_only: bool) -> int:
    """A random move, or `_NO_MOVE`. A safe one neither ends the round nor allows a win next."""
    actions = work.trees.roots.order[slot]
    after = work.trees.roots.after[slot]
    count = 0
    for move in range(rules.successors(state, actions, after)):
        if not safe_only or rules.two_ply_value(after[move]) == rules.OPEN:
            actions[count] = actions[move]
            count += 1
    if count == 0:
        return _NO_MOVE
    return widen(actions[below(work.streams, game, count)])


@internal
def select_move(work: Work, slot: int, game: int, searched: int) -> int:
    """The move to play: the `searched` one, or at random a safe move, or more rarely any move."""
    draw = uniform(work.streams, game)
    is_blunder = draw >= 1 - work.params.blunders
    if not is_blunder and draw >= work.params.random_moves:
        return searched
    action = _random_move(work, slot, game, work.games.states[game], not is_blunder)
    return searched if action == _NO_MOVE else action


@internal
def offer_revisit(work: Work, game: int, value: Any, is_proven: bool) -> None:
    """Let the game's position be the one that it restarts from, with a weight of (1 - |value|)**2.

    So the more even a position looks, the likelier it is. This is reservoir sampling: of all the
    positions offered since the last restart, each is the one kept in proportion to its weight.
    """
    games = work.games
    doubt = np.float32(0) if is_proven else np.float32(1) - abs(value)
    weight = doubt * doubt
    games.revisit_weights[game] += weight
    if uniform(work.streams, game) * games.revisit_weights[game] < weight:
        games.revisits[game] = games.states[game]


@internal
def _scattered(streams: np.ndarray, game: int, board: int, relocations: int) -> int:
    """Another undecided board, made by putting a random piece in a random place so many times."""
    for _ in range(_TRIES):
        state = board
        for _ in range(relocations):
            piece = below(streams, game, _PIECES)
            place = below(streams, game, _PLACES)
            state = rules.relocate(state, piece, place)
        if state != board and rules.outcome(state) == rules.UNDECIDED:
            return state
    return board


@internal
def next_start(work: Work, game: int) -> int:
    """Where a game begins again once it has ended, and where a walker goes after each search."""
    params = work.params
    is_walker = game < params.walking
    if not is_walker and uniform(work.streams, game) >= params.restarts:
        return START

    work.games.revisit_weights[game] = 0
    revisit: int = work.games.revisits[game]
    is_anew = uniform(work.streams, game) < params.random_boards
    relocations = _ALL_ANEW if is_anew else params.scatter
    if relocations == 0:
        return revisit
    return _scattered(work.streams, game, revisit & rules.BOARD, relocations)  # with no ply played


@kernel
def _write_random_boards(streams: np.ndarray, states: States) -> None:
    for game in range(len(states)):
        states[game] = canonical(_scattered(streams, game, START, _ALL_ANEW))


def first_games(settings: SelfPlaySettings, seed: int) -> Tensors:
    """A new run's games: on random boards if it has any, so that its first samples are varied."""
    games = new_games(settings.games)
    if settings.restarts and settings.random_boards:
        _write_random_boards(new_streams(settings.games, (seed,)), games["states"])
    return games
