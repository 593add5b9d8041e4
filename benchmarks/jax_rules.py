"""The rules in JAX, for the peer's side of the benchmark. The tests hold them against ours.

A batch is `boards[N, 2, 3]`, a set of cells for each side (mover first) and size, and `plies[N]`.
"""

import functools
import operator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gobblers.env.batch import plies_played
from gobblers.env.checks import States
from gobblers.env.rules import ACTIONS, ALL_CELLS, CELLS, LINE_SETS, PLY_LIMIT
from gobblers.env.symmetry import ORDER_SHIFTS, SET_IMAGE

Array = Any


class Games(NamedTuple):
    """Positions, from the side to move."""

    boards: Array
    plies: Array


def from_states(states: States) -> Games:
    """Our states as a JAX batch."""
    boards = (states[:, None] >> CELLS * np.arange(6)) & ALL_CELLS
    return Games(jnp.int32(boards.reshape(-1, 2, 3)), jnp.int32(plies_played(states)))


def bits(cells: Array) -> Array:
    """Sets of cells as 0 or 1 along a new last axis."""
    return (cells[..., None] >> jnp.arange(CELLS)) & 1


def _blocked(boards: Array) -> Array:
    """`[N, 4]`: the cells that hold a piece of at least each size."""
    small, medium, large = (boards[:, 0] | boards[:, 1]).T
    return jnp.stack([small | medium | large, medium | large, large, 0 * large], 1)


def exposed(boards: Array) -> Array:
    """`[N, 2, 3]`: the pieces on top."""
    return boards & ~_blocked(boards)[:, None, 1:]


def legal(games: Games) -> Array:
    """`[N, 108]`, whether or not the round is over."""
    free = ~_blocked(games.boards)[:, :3] & ALL_CELLS
    from_board = (bits(exposed(games.boards)[:, 0]) * free[:, :, None]).sum(1)
    from_tray = free * (jnp.bitwise_count(games.boards[:, 0]) < 2)
    return bits(jnp.concatenate([from_board, from_tray], 1)).reshape(-1, ACTIONS) > 0


def step(games: Games, actions: Array) -> tuple[Games, Array, Array]:
    """The next positions, the mover's rewards, and which rounds are over."""
    source, target = actions[:, None] // CELLS, actions[:, None] % CELLS
    lifted = exposed(games.boards)[:, 0] & (1 << source)
    moving = (lifted > 0) | (source - CELLS == jnp.arange(3))
    mine = games.boards[:, 0] ^ lifted | moving * (1 << target)
    after = Games(jnp.stack([games.boards[:, 1], mine], 1), games.plies + 1)
    lines = jnp.int32(LINE_SETS)
    opponent, mover = (exposed(after.boards).sum(2)[..., None] & lines == lines).any(2).T
    rewards = jnp.where(opponent, -1.0, jnp.where(mover, 1.0, 0.0))
    return after, rewards, opponent | mover | (after.plies >= PLY_LIMIT)


def canonical(games: Games) -> tuple[Games, Array]:
    """The positions in their canonical orientation, and the symmetry that turned each."""
    images = jnp.int32(SET_IMAGE.T)[games.boards.reshape(-1, 6)]  # [N, kind, symmetry]
    ranked, weights = images[:, np.argsort(ORDER_SHIFTS)], 1 << CELLS * jnp.arange(3)[:, None]
    low, high = ((part * weights).sum(1) for part in (ranked[:, :3], ranked[:, 3:]))
    symmetries = jnp.where(high == high.min(1, keepdims=True), low, 1 << 30).argmin(1)
    boards = jnp.take_along_axis(images, symmetries[:, None, None], 2).reshape(-1, 2, 3)
    return Games(boards, games.plies), symmetries


# The look-ahead works element by element, on 3 arrays for each side, so that XLA fuses it.
Side = list[Array]


def _tops(mine: Side, theirs: Side) -> Array:
    return mine[2] | (mine[1] | mine[0] & ~theirs[1]) & ~theirs[2]


def _shared_by_lines(cells: Array) -> Array:
    """The cells that all the lines in a set run through; -1 if it has no line."""
    lines = (jnp.where(cells & line == line, line, -1) for line in LINE_SETS.tolist())
    return functools.reduce(operator.and_, lines)


def _completing(cells: Array) -> Array:
    """The cells that would give a set a line."""
    gaps = (line & ~cells for line in LINE_SETS.tolist())
    return functools.reduce(operator.or_, (jnp.where(gap & (gap - 1), 0, gap) for gap in gaps))


def _wins_at_once(mine: Side, theirs: Side) -> Array:
    wins, blocked, wanted = 0, 0, _completing(_tops(mine, theirs))
    for size in (2, 1, 0):
        free, blocked = mine[size] & ~blocked, blocked | mine[size] | theirs[size]
        wins |= jnp.where(mine[size] & (mine[size] - 1), 0, wanted & ~blocked)  # from the tray
        for piece in (free & -free, free & (free - 1)):
            lifted = [cells ^ piece if n == size else cells for n, cells in enumerate(mine)]
            cells = _completing(_tops(lifted, theirs)) & _shared_by_lines(_tops(theirs, lifted))
            wins |= jnp.where(piece, cells & ~blocked, 0)
    return wins != 0


def two_ply_values(games: Games, actions: Array) -> Array:
    """For legal `actions[N, M]`: 1 wins, -1 uncovers a line, -2 allows a win, and 0 is the rest."""
    source, target = actions // CELLS, actions % CELLS
    mine, theirs = [], [games.boards[:, 1, size, None] for size in range(3)]
    for size in range(3):
        lifted = exposed(games.boards)[:, 0, size, None] & (1 << source)
        moving = (lifted > 0) | (source - CELLS == size)
        mine.append(games.boards[:, 0, size, None] ^ lifted | moving * (1 << target))
    lost, won = (_shared_by_lines(_tops(*sides)) >= 0 for sides in ((theirs, mine), (mine, theirs)))
    allows = _wins_at_once(theirs, mine) & (games.plies[:, None] + 1 < PLY_LIMIT)
    return jnp.where(lost, -1, jnp.where(won, 1, jnp.where(allows, -2, 0)))
