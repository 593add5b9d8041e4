"""Playing many rounds between two players at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gobblers.env import rules
from gobblers.env.batch import outcomes, play_moves
from gobblers.env.checks import States
from gobblers.env.player import Player, moves_of

NO_MOVE = -1  # fills a round's moves after its end


class Rounds(NamedTuple):
    """Finished rounds, one in each row."""

    results: np.ndarray
    """`[N]`: +1 for a win, 0 for a draw and -1 for a loss."""
    moves: np.ndarray
    """`[N, 60]`: the action of each ply, and `NO_MOVE` after the end."""
    states: States
    """`[N, 60]`: the state before each move, and the empty board after the end."""

    def actions_of(self, row: int) -> list[int]:
        """The actions that were played in one round."""
        moves = self.moves[row]
        actions: list[int] = moves[moves != NO_MOVE].tolist()
        return actions


def play_rounds(first: Player, second: Player, states: States, rng: np.random.Generator) -> Rounds:
    """Play all the states to their end, asking each player for a whole batch of moves at a time.

    `first` has the side to move in each state, and the results are for that player.
    """
    shape = (len(states), rules.PLY_LIMIT)
    rounds = Rounds(
        results=np.zeros(len(states), np.int8),
        moves=np.full(shape, NO_MOVE, np.int8),
        states=np.zeros(shape, np.int64, order="F"),  # so that plies never played take no memory
    )
    rows = np.arange(len(states))  # of the rounds that are still going
    ply = 0
    while len(rows):
        first_moves = ply % 2 == 0
        actions = moves_of(first if first_moves else second, states, rng)
        rounds.states[rows, ply] = states
        rounds.moves[rows, ply] = actions
        states = play_moves(states, actions)

        # An outcome is for the side that is now to move, so `LOST` means that the mover has won.
        outcome = outcomes(states)
        movers_win = 1 if first_moves else -1
        rounds.results[rows[outcome == rules.LOST]] = movers_win
        rounds.results[rows[outcome == rules.WON]] = -movers_win

        going = outcome == rules.UNDECIDED
        states = states[going]
        rows = rows[going]
        ply += 1
    return rounds


def seated(
    player: Player,
    other: Player,
    starts: bool,
    games: int,
    seed: int | Sequence[int] | np.random.Generator,
) -> Rounds:
    """Play rounds from the empty board, as in a streak, with `player` in the same seat in each.

    `starts` says whether that player moves first. The results are for it in either case.
    """
    states = np.full(games, rules.start())
    rng = np.random.default_rng(seed)
    if starts:
        return play_rounds(player, other, states, rng)
    rounds = play_rounds(other, player, states, rng)
    return rounds._replace(results=-rounds.results)
