"""The games under way, which last from one iteration to the next.

They have two forms. The kernel works on `Games`. Between iterations they are *packed* into a dict
of arrays without the unused rows, which can be split among workers, sent and stored.
"""

from typing import NamedTuple

import numpy as np

from gobblers.env.rules import ACTIONS, start
from gobblers.support.tensor_files import Tensors

_TRAJECTORY = "trail_"  # what the packed trajectories' names begin with


class Trajectories(NamedTuple):
    """The positions whose value targets wait for later plies, as `[games, plies]`."""

    states: np.ndarray
    policies: np.ndarray  # and [108], with -1 where the action is illegal
    values: np.ndarray  # the search's
    td_lambdas: np.ndarray  # how far the target leans on what follows
    kept: np.ndarray  # whether it will be a sample
    move_values: np.ndarray  # and [108] if details are wanted, or else [0], like the next two
    visits: np.ndarray
    move_proofs: np.ndarray


class Games(NamedTuple):
    """The games under way, one in each row."""

    states: np.ndarray
    revisits: np.ndarray  # a recent position, to restart from
    revisit_weights: np.ndarray  # the sum of the weights that it was drawn from
    whole: np.ndarray  # whether the game began on the empty board; only those are counted
    lengths: np.ndarray  # of the trajectories
    trajectories: Trajectories


def new_games(count: int) -> Tensors:
    """Packed games on the empty board. One colour serves, as the net sees sides and no colours."""
    return {"states": np.full(count, start(), np.int64)}


def _in_use(trajectories: Trajectories, lengths: np.ndarray) -> np.ndarray:
    """Mark the `[games, plies]` that hold a position."""
    return np.arange(trajectories.states.shape[1]) < lengths[:, None]


def pack(games: Games) -> Tensors:
    """Games in their packed form, in which the trajectories follow each other."""
    packed = games._asdict()
    trajectories = packed.pop("trajectories")
    in_use = _in_use(trajectories, games.lengths)
    for name, rows in trajectories._asdict().items():
        if rows.size:
            packed[_TRAJECTORY + name] = rows[in_use]
    return packed


def _empty_trajectories(games: int, plies: int, details: bool) -> Trajectories:
    by_move = (games, plies, ACTIONS if details else 0)
    return Trajectories(
        states=np.empty((games, plies), np.int64),
        policies=np.empty((games, plies, ACTIONS), np.float32),
        values=np.empty((games, plies), np.float32),
        td_lambdas=np.empty((games, plies), np.float32),
        kept=np.empty((games, plies), np.int8),
        move_values=np.empty(by_move, np.float32),
        visits=np.empty(by_move, np.int32),
        move_proofs=np.empty(by_move, np.int8),
    )


def unpack(packed: Tensors, plies: int, *, details: bool) -> Games:
    """A copy of packed games for the kernel, with trajectories of at least so many plies.

    Games that have only their `states` begin there.
    """
    states = packed["states"]
    as_new = {
        "revisits": states,
        "revisit_weights": np.zeros(len(states), np.float32),
        "whole": states == start(),
        "lengths": np.zeros(len(states), np.int32),
    }
    packed = as_new | packed
    lengths = packed["lengths"]
    trajectories = _empty_trajectories(len(states), max(plies, lengths.max() + 1), details)
    if lengths.any():
        in_use = _in_use(trajectories, lengths)
        for name, rows in trajectories._asdict().items():
            if rows.size:
                rows[in_use] = packed[_TRAJECTORY + name]
    return Games(
        states=states.copy(),
        revisits=packed["revisits"].copy(),
        revisit_weights=packed["revisit_weights"].copy(),
        whole=packed["whole"].astype(np.int8),
        lengths=lengths.copy(),
        trajectories=trajectories,
    )


def split_games(packed: Tensors, parts: int) -> list[Tensors]:
    """Packed games in so many even parts, each with its own trajectories."""
    cuts = np.arange(1, parts) * len(packed["states"]) // parts
    shares: list[Tensors] = [{} for _ in range(parts)]
    for name, column in packed.items():
        is_trajectory = name.startswith(_TRAJECTORY)
        where = np.cumsum(packed["lengths"])[cuts - 1] if is_trajectory else cuts
        for share, piece in zip(shares, np.split(column, where), strict=True):
            share[name] = piece
    return shares


def join_games(parts: list[Tensors]) -> Tensors:
    """The reverse of `split_games`."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
