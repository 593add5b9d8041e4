"""The rules in JAX, for the peer's side of the benchmark. The tests hold them against ours.

A batch is `boards[N, 2, 3]`, a set of cells for each side (mover first) and size, and `plies[N]`.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gobblers.env._game import ACTIONS, ALL_CELLS, CELLS, LINE_SETS, PLY_LIMIT, States, plies_played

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
