"""The games that the measures draw their positions from, and the split of all boards."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from gobblers.agents.solver import Solver
from gobblers.env import rules
from gobblers.env.batch import outcomes, pick, play_moves, two_ply_values
from gobblers.env.checks import States
from gobblers.env.rules import ONE_SIDE, SIDE_BITS
from gobblers.env.symmetry import symmetry_classes
from gobblers.support.settings import validated

MAX_POSITIONS = 500_000
# The search sees two plies ahead by the rules. A result this many plies off needs knowledge.
BEYOND_THE_RULES = 3

_GAMES_AT_ONCE = 2048
_RANDOM_MOVE_SHARE = 0.5
_BOARD_AND_MOVER = rules.BOARD | (1 << rules.COLOUR_BIT)  # the bits in which positions are distinct

Split = Literal["train", "test"]
_TEST_ONE_IN = 5  # of all boards
# The two rounds of SplitMix64's mixer. Each has a shift and a factor.
_HASH_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


class Positions(NamedTuple):
    """Positions in the order in which they were played, game by game."""

    states: States
    values: np.ndarray
    """`[N]`: the exact value of each."""
    move_values: np.ndarray
    """`[N, 108]`: the exact value of each move, or `ILLEGAL`."""
    previous: States
    """The state one ply earlier. At the start of a game it is the same state."""

    def where(self, chosen: np.ndarray | slice) -> "Positions":
        """The positions that a mask, a list of rows or a slice picks."""
        return Positions(*(column[chosen] for column in self))


def check_count(count: int, most: int = MAX_POSITIONS) -> int:
    """A number of positions as an `int`. It is an error unless that lies from 1 to `most`."""
    kind = Annotated[int, Field(ge=1, le=most)]
    return int(validated("the number of positions", count, kind))


def draw(
    seed: int, count: int, wanted: Callable[[Positions], np.ndarray], *, distinct: bool
) -> Positions:
    """Play games until they have given `count` positions of some kind, and return those.

    `wanted` marks the positions of that kind in a batch. With `distinct`, a position is passed
    over if an earlier one had the same board and the same side to move.
    """
    solver = Solver()
    rng = np.random.default_rng(seed)
    seen: set[int] = set()
    batches = []
    found = 0
    while found < count:
        batch = _play_games(solver, rng)
        batch = batch.where(wanted(batch))
        if distinct:
            batch = batch.where(_first_sightings(batch.states, seen))
        batches.append(batch)
        found += len(batch.states)
    return _joined(batches).where(slice(count))


def _play_games(solver: Solver, rng: np.random.Generator) -> Positions:
    """All the positions of a batch of games that either side starts.

    With equal odds, each move is a best one or a safe random one. A move is safe if it neither ends
    the round nor allows a win on the next ply.
    """
    starts = [rules.start(rules.DARK), rules.start(rules.LIGHT)]
    states = rng.choice(starts, _GAMES_AT_ONCE)
    previous = states
    games = np.arange(_GAMES_AT_ONCE)  # the numbers of those that are still going
    positions_by_ply = []
    games_by_ply = []
    while len(states):
        values, move_values = solver.look_up(states)
        positions_by_ply.append(Positions(states, values, move_values, previous))
        games_by_ply.append(games)

        best = pick(rules.best_moves(move_values), rng)
        safe = pick(two_ply_values(states) == rules.OPEN, rng)  # -1 where no move is safe
        plays_at_random = (rng.random(len(states)) < _RANDOM_MOVE_SHARE) & (safe >= 0)
        after = play_moves(states, np.where(plays_at_random, safe, best))

        going = outcomes(after) == rules.UNDECIDED
        previous = states[going]
        states = after[going]
        games = games[going]
    game_by_game = np.argsort(np.concatenate(games_by_ply), kind="stable")
    return _joined(positions_by_ply).where(game_by_game)


def _first_sightings(states: States, seen: set[int]) -> np.ndarray:
    """Mark the states whose board and side to move are new, and add them to `seen`."""
    is_new = []
    for key in (states & _BOARD_AND_MOVER).tolist():
        is_new.append(key not in seen)
        seen.add(key)
    return np.array(is_new, np.bool_)


def _joined(batches: list[Positions]) -> Positions:
    """Several batches as one, in their order."""
    return Positions(*(np.concatenate(column) for column in zip(*batches, strict=True)))


def on_side(states: States, split: Split | None) -> np.ndarray:
    """Which states lie on that side of the split; with None, all. A fifth are on the test side.

    It depends on a hash of the board's symmetry class alone, and not on the colours, the side to
    move or the plies played. Users' data sets rest on it, so it must never change.
    """
    split = validated("split", split, Split | None)
    if split is None:
        return np.ones(len(states), np.bool_)
    is_test: np.ndarray = _board_hashes(states) % np.uint64(_TEST_ONE_IN) == 0
    return is_test if split == "test" else ~is_test


def _board_hashes(states: States) -> np.ndarray:
    """A 32-bit hash of each board, which its images share, also with the two sides swapped."""
    movers = states & ONE_SIDE
    opponents = (states >> SIDE_BITS) & ONE_SIDE
    swapped = (movers << SIDE_BITS) | opponents
    mixed = np.minimum(symmetry_classes(states), symmetry_classes(swapped)).view(np.uint64)
    for shift, factor in _HASH_ROUNDS:
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed >> np.uint64(32))  # the upper half is the better mixed
