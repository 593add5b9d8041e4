"""The moves of one round: as the game holds them, and as it writes them in files and requests."""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from gobblers.env.notation import format_move, format_position, parse_move, state_of
from gobblers.env.record import Round


class Played(NamedTuple):
    """A round so far. There is a state before each action, and one more after the last."""

    states: list[int]
    actions: list[int]


class Written(TypedDict):
    """A round so far in notation: the position that it started from, and its moves."""

    start: str
    moves: list[str]


def written(played: Played) -> Written:
    """Put a round into notation, from which `replayed` makes it again."""
    moves = [format_move(action) for action in played.actions]
    return Written(start=format_position(played.states[0]), moves=moves)


def replayed(start: str, moves: Iterable[str]) -> Played:
    """Play some moves in notation from a position. A bad or illegal one raises `GobblersError`."""
    actions = [parse_move(move) for move in moves]
    states = Round(start=state_of(start), actions=actions, dark="", light="").states()
    return Played(states, actions)
