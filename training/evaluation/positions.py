"""The games that the measures draw their positions from, and the split of all boards."""

from collections.abc import Callable, Iterator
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
_GAMES_AT_ONCE = 2048
_IDENTITY = rules.BOARD | 1 << rules.COLOUR_BIT  # positions are distinct by board and side to move
Split = Literal["train", "test"]


class Positions(NamedTuple):
    """Positions in the order in which they were played, game by game."""

    states: States
    values: np.ndarray  # exact
    move_values: np.ndarray  # exact, [N, 108]
    previous: States  # the state one ply earlier; the same state at the start of a game

    def where(self, chosen: np.ndarray | slice) -> "Positions":
        return Positions(*(column[chosen] for column in self))


def _join(parts: list[Positions]) -> Positions:
    return Positions(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _games(seed: int) -> Iterator[Positions]:
    """Batches of games that either side starts. With equal odds, each move is a best one or a
    random one that neither ends the round nor allows a win on the next ply."""
    solver, rng = Solver(), np.random.default_rng(seed)
    while True:
        starts = [rules.start(rules.DARK), rules.start(rules.LIGHT)]
        states = previous = rng.choice(starts, _GAMES_AT_ONCE)
        numbers = np.arange(_GAMES_AT_ONCE)
        plies, owners = [], []
        while len(states):
            values, move_values = solver.look_up(states)
            best = pick(rules.best_moves(move_values), rng)
            plies.append(Positions(states, values, move_values, previous))
            owners.append(numbers)
            safe = pick(two_ply_values(states) == rules.OPEN, rng)
            at_random = (rng.random(len(states)) < 0.5) & (safe >= 0)
            after = play_moves(states, np.where(at_random, safe, best))
            going = outcomes(after) == rules.UNDECIDED
            states, previous, numbers = after[going], states[going], numbers[going]
        yield _join(plies).where(np.argsort(np.concatenate(owners), kind="stable"))


def check_count(count: int, most: int = MAX_POSITIONS) -> int:
    kind = Annotated[int, Field(ge=1, le=most)]
    return int(validated("the number of positions", count, kind))


def draw(
    seed: int, count: int, wanted: Callable[[Positions], np.ndarray], *, distinct: bool
) -> Positions:
    """The first `count` positions of a kind, or the first `count` distinct ones."""
    parts: list[Positions] = []
    source, seen = _games(seed), set[int]()
    while sum(len(part.states) for part in parts) < count:
        batch = next(source)
        batch = batch.where(wanted(batch))
        if distinct:
            fresh = []
            for key in (batch.states & _IDENTITY).tolist():
                fresh.append(key not in seen)
                seen.add(key)
            batch = batch.where(np.array(fresh, np.bool_))
        parts.append(batch)
    return _join(parts).where(slice(count))


def on_side(states: States, split: Split | None) -> np.ndarray:
    """Which states lie on that side; a fifth of all boards are on the test side.

    It depends on a hash of the board's symmetry class alone, and not on the colours, the side to
    move or the plies played. Users' data sets rest on it, so it must never change.
    """
    if (split := validated("split", split, Split | None)) is None:
        return np.ones(len(states), np.bool_)
    swapped = (states & ONE_SIDE) << SIDE_BITS | (states >> SIDE_BITS) & ONE_SIDE
    mixed = np.minimum(symmetry_classes(states), symmetry_classes(swapped)).view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(((mixed >> np.uint64(32)) % np.uint64(5) == 0) == (split == "test"))
