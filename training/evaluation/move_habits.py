"""Habits: how often a player does something that a person would notice, such as taking a win.

Most are tested on positions. For each of those, one function in `POSITION_HABITS` says which
positions give an occasion for it and which moves show it. Two more are counted in whole rounds.
"""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gobblers.agents.attention import threatens
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import plies_played
from gobblers.env.player import Player, moves_of
from gobblers.support.display import Table
from gobblers.training.evaluation.positions import Positions, check_count, draw
from gobblers.training.evaluation.rounds import seated
from gobblers.training.evaluation.statistics import Rate, rate_of

HABIT_SIZE = 2000
_EARLY_MOVES = 3  # a line needs three pieces, so until then a person mostly puts pieces down
_SIZES = 3

# These keep the player's draws apart from each other, and from those that made the positions.
_POSITION_STREAM = 2
_ROUND_STREAM = 3

# Masks over the 108 actions.
_SOURCES, _TARGETS = np.divmod(np.arange(rules.ACTIONS), rules.CELLS)
_TO_CENTRE = _TARGETS == rules.CENTRE
_LARGE_FROM_TRAY = _SOURCES == rules.CELLS + rules.LARGE

# Kernels on one state, for arrays of states.
_tops = np.vectorize(rules.tops)
_in_tray = np.vectorize(rules.in_tray)
_is_threatened = np.vectorize(threatens)


class Marks(NamedTuple):
    """Where a habit can be seen, in a batch of positions."""

    is_occasion: np.ndarray
    """`[N]`: whether the position tests the habit."""
    shows_habit: np.ndarray
    """`[N, 108]`, or `[108]` if it is the same everywhere: whether the move shows the habit."""


def _legal(positions: Positions) -> np.ndarray:
    """Which moves are legal, `[N, 108]`."""
    return np.asarray(positions.move_values != rules.ILLEGAL)


def _keeps_value(positions: Positions) -> np.ndarray:
    """Which moves are worth as much as their position, `[N, 108]`."""
    return np.asarray(positions.move_values == positions.values[:, None])


def _takes_wins(positions: Positions) -> Marks:
    """The player can win on the spot, and does."""
    return Marks(is_occasion=positions.values == 1, shows_habit=_keeps_value(positions))


def _defends(positions: Positions) -> Marks:
    """The player has no win on the spot, faces a threat that it can stop, and stops it."""
    loses_at_once = np.isin(positions.move_values, (-1, -2))  # by this move, or by the reply
    holds_on = _legal(positions) & ~loses_at_once
    must_defend = (positions.values != 1) & _is_threatened(positions.states)
    return Marks(is_occasion=must_defend & holds_on.any(axis=1), shows_habit=holds_on)


def _punishes(positions: Positions) -> Marks:
    """The last move uncovered the player's colour and left it a short win, which it plays."""
    tops_now = _tops(positions.states, rules.MOVER)
    tops_before = _tops(positions.previous, rules.OPPONENT)  # a ply ago, it was the opponent
    was_uncovered = (tops_now & ~tops_before) != 0
    wins_soon = np.isin(positions.values, (1, 3))  # with this move or with its next
    return Marks(is_occasion=was_uncovered & wins_soon, shows_habit=_keeps_value(positions))


def _takes_centre(positions: Positions) -> Marks:
    """The centre is empty at the player's first move, and it plays there."""
    is_first_move = plies_played(positions.states) < 2
    is_empty = _legal(positions)[:, _TO_CENTRE].sum(axis=1) == _SIZES  # any size may go there
    return Marks(is_occasion=is_first_move & is_empty, shows_habit=_TO_CENTRE)


def _wastes_large(positions: Positions) -> Marks:
    """The player brings out its last large piece, though every best move leaves it in the tray."""
    has_one_left = _in_tray(positions.states, rules.MOVER, rules.LARGE) == 1
    can = (_legal(positions) & _LARGE_FROM_TRAY).any(axis=1)
    should = (rules.best_moves(positions.move_values) & _LARGE_FROM_TRAY).any(axis=1)
    return Marks(is_occasion=has_one_left & can & ~should, shows_habit=_LARGE_FROM_TRAY)


POSITION_HABITS: dict[str, Callable[[Positions], Marks]] = {
    "takes_wins": _takes_wins,
    "defends": _defends,
    "punishes": _punishes,
    "takes_centre": _takes_centre,
    "wastes_large": _wastes_large,
}


@functools.lru_cache(maxsize=2 * len(POSITION_HABITS))
def occasions(name: str, size: int, seed: int) -> tuple[Positions, np.ndarray]:
    """`size` positions that test a habit, and a mask `[size, 108]` of the moves that show it."""
    marks_of = POSITION_HABITS[name]
    positions = draw(seed, size, lambda batch: marks_of(batch).is_occasion, distinct=False)
    shows_habit = np.broadcast_to(marks_of(positions).shows_habit, (size, rules.ACTIONS))
    return positions, shows_habit


def habit(player: Player, name: str, size: int, seed: int) -> Rate:
    """How often a player shows one of the `POSITION_HABITS`, on `size` occasions."""
    positions, shows_habit = occasions(name, size, seed)
    actions = moves_of(player, positions.states, np.random.default_rng([seed, _POSITION_STREAM]))
    return rate_of(shows_habit[np.arange(size), actions])


def _round_habits(player: Player, size: int, seed: int) -> dict[str, Rate]:
    """In how many rounds a player covers its own piece, and moves a placed piece early.

    It plays `size` rounds against `casual`, or one more, with half of them in each seat.
    """
    casual = load_player("casual")
    games = (size + 1) // 2
    covers_own = []
    moves_early = []
    for seat in (0, 1):  # which is also the player's first ply
        rounds = seated(player, casual, seat == 0, games=games, seed=[seed, _ROUND_STREAM, seat])
        own_states = rounds.states[:, seat::2]
        sources, targets = np.divmod(rounds.moves[:, seat::2], rules.CELLS)
        # After a round's end the board is empty and the source is -1, so neither counts there.
        lands_on_own = (_tops(own_states, rules.MOVER) >> targets) & 1
        from_the_board = (sources >= 0) & (sources < rules.CELLS)
        covers_own.append(lands_on_own.any(axis=1))
        moves_early.append(from_the_board[:, :_EARLY_MOVES].any(axis=1))
    return {
        "covers_own": rate_of(np.concatenate(covers_own)),
        "moves_early": rate_of(np.concatenate(moves_early)),
    }


def habits(player: Player | str, size: int = HABIT_SIZE, seed: int = 0) -> dict[str, Rate]:
    """`takes_wins`, `defends`, `punishes`, `takes_centre` and `wastes_large`, on `size` positions
    each, and `covers_own` and `moves_early`, in `size` rounds against `casual` in either seat."""
    player = load_player(player)
    size = check_count(size)
    in_rounds = _round_habits(player, size, seed)
    in_positions = {name: habit(player, name, size, seed) for name in POSITION_HABITS}
    return in_positions | in_rounds


def habit_table(rates: Mapping[str, Rate]) -> Table:
    """The result of `habits`, with a row for each habit."""
    rows = [(name.replace("_", " "), rate) for name, rate in rates.items()]
    return Table("Habits", ("Habit", "Rate (95% interval)"), rows)
