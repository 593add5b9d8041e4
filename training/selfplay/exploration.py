"""Exploration in self-play: noise at the root, random moves, and where games start.

Nearly every board is decided within a few plies. The hard ones lie near each other, so a game that
starts with a few pieces of one moved finds more of them. Each game counts through a random stream
of its own, so what it draws depends neither on the batch nor on the device.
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
from gobblers.training.selfplay.arrays import SelfPlay, new_games, new_streams

_LOW = (1 << 32) - 1
START = rules.start()
_PIECES = 12
_ALL_ANEW = 2 * _PIECES  # draws
_TRIES = 16  # to get a board without a line


@internal
def _mix(x: int) -> int:
    """A hash of 32 bits, with constants from Chris Wellons's hash prospector. Nothing overflows."""
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & _LOW
    x = ((x ^ (x >> 15)) * 0x735A2D97) & _LOW
    return x ^ (x >> 15)


@internal
def uniform(streams: np.ndarray, game: int) -> Any:
    """A random number strictly between 0 and 1."""
    streams[game] += 1
    bits = _mix(_mix(streams[game] & _LOW) ^ (streams[game] >> 32)) >> 9
    return (np.float32(bits) + np.float32(0.5)) * np.float32(2.0**-23)


@internal
def gumbel(streams: np.ndarray, game: int) -> Any:
    return np.float32(-math.log(-math.log(uniform(streams, game))))


@internal
def log_gamma(streams: np.ndarray, game: int, shape: float) -> Any:
    """The logarithm of a gamma variate (Marsaglia and Tsang, 2000), which can be tiny."""
    d = shape + 2 / 3  # for shape + 1; the last term brings it down
    while True:
        radius = math.sqrt(-2 * math.log(uniform(streams, game)))
        normal = radius * math.cos(2 * math.pi * uniform(streams, game))
        v = 1 + normal / math.sqrt(9 * d)
        v = v * v * v
        if v <= 0:
            continue
        if math.log(uniform(streams, game)) < normal * normal / 2 + d * (1 - v + math.log(v)):
            return np.float32(math.log(d * v) + math.log(uniform(streams, game)) / shape)


@internal
def add_root_noise(work: SelfPlay, slot: int, game: int) -> None:
    """Gumbel noise, with which the search samples its move, and Dirichlet noise in the priors."""
    trees, roots, priors = work.trees, work.trees.roots, work.trees.edges.prior
    weight, alpha = trees.params.dirichlet_weight, trees.params.dirichlet_alpha
    first, last = edges_of(trees.nodes, root_of(trees, slot))
    sampling = rules.plies(work.games.states[game]) < work.params.sampling_plies
    for index in range(last - first):
        roots.biases[slot, index] = gumbel(work.streams, game) if sampling else np.float32(0)
    if weight > 0:
        draws, largest, total = roots.scores[slot], MASKED, 0.0
        for index in range(last - first):
            draws[index] = log_gamma(work.streams, game, alpha)
            largest = max(largest, draws[index])
        for index in range(last - first):
            total += math.exp(draws[index] - largest)
        for index in range(last - first):
            noise, prior = math.exp(draws[index] - largest) / total, priors[first + index]
            priors[first + index] = max(prior + weight * (noise - prior), 1e-20)
            roots.logits[slot, index] = math.log(priors[first + index])


@internal
def select_move(work: SelfPlay, slot: int, game: int, searched: int) -> int:
    """The move to play: the search's, or at random a safe move, or more rarely any move."""
    draw, params = uniform(work.streams, game), work.params
    blunder, action = draw >= 1 - params.blunders, searched
    if blunder or draw < params.random_moves:
        actions, after, count = work.trees.roots.order[slot], work.trees.roots.after[slot], 0
        for move in range(rules.successors(work.games.states[game], actions, after)):
            if blunder or rules.two_ply_value(after[move]) == rules.OPEN:
                actions[count] = actions[move]
                count += 1
        if count:
            action = widen(actions[int(uniform(work.streams, game) * count)])
    return action


@internal
def offer_revisit(work: SelfPlay, game: int, value: Any, proven: bool) -> None:
    """Reservoir sampling: the more even a position looks, the likelier a restart is from there."""
    games, doubt = work.games, np.float32(0) if proven else np.float32(1) - abs(value)
    weight = doubt * doubt
    games.revisit_weights[game] += weight
    if uniform(work.streams, game) * games.revisit_weights[game] < weight:
        games.revisits[game] = games.states[game]


@internal
def _scattered(streams: np.ndarray, game: int, board: int, draws: int) -> int:
    """Another undecided board, made by putting a random piece in a random place `draws` times."""
    for _ in range(_TRIES):
        state = board
        for _ in range(draws):
            piece = int(uniform(streams, game) * _PIECES)
            state = rules.relocate(state, piece, int(uniform(streams, game) * (rules.CELLS + 1)))
        if state != board and rules.outcome(state) == rules.UNDECIDED:
            return state
    return board


@internal
def next_start(work: SelfPlay, game: int) -> int:
    """The first position of the game that takes an ended one's place."""
    if game >= work.params.walking and uniform(work.streams, game) >= work.params.restarts:
        return START
    work.games.revisit_weights[game] = 0
    state: int = work.games.revisits[game]
    anew = uniform(work.streams, game) < work.params.random_boards
    draws = _ALL_ANEW if anew else work.params.scatter
    return _scattered(work.streams, game, state & rules.BOARD, draws) if draws else state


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
