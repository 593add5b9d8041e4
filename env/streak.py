"""A streak of rounds against a ladder: the one place that counts wins."""

from collections.abc import Callable

import numpy as np

from gobblers.env.batch import play_moves
from gobblers.env.notation import winner
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import DARK, LIGHT, colour, start


class Streak:
    """A won round adds 1 to the streak; a lost or drawn one ends it.

    `opponent(streak)` is the player to meet. The human is dark and starts, and then each in turn.
    Everything follows from the list of the round's states, so taking moves back is safe.
    """

    def __init__(self, opponent: Callable[[int], Player], first: int | None = None) -> None:
        self.opponent = opponent
        self.round_number = 0
        self.earlier_wins = 0
        self.states = [start(DARK) if first is None else first]
        self.actions: list[int] = []

    @property
    def state(self) -> int:
        return self.states[-1]

    @property
    def winner(self) -> str:
        """Of this round: `"dark"`, `"light"`, `"draw"`, or `""` while undecided."""
        return winner(self.state)

    @property
    def wins(self) -> int:
        return self.earlier_wins + (self.winner == "dark")

    @property
    def over(self) -> bool:
        return self.winner in {"light", "draw"}

    def play(self, action: int) -> None:
        self.states.append(int(play_moves(self.state, action)[0]))
        self.actions.append(int(action))

    def reply(self, rng: np.random.Generator) -> None:
        if not self.winner and colour(self.state) == LIGHT:
            player = self.opponent(self.earlier_wins)
            self.play(moves_of(player, np.array([self.state], np.int64), rng)[0])

    def take_back(self) -> bool:
        """Return to before the human's last move. False if there is none in this round."""
        for ply in reversed(range(len(self.actions))):
            if colour(self.states[ply]) == DARK:
                del self.states[ply + 1 :], self.actions[ply:]
                return True
        return False

    def next_round(self) -> None:
        self.earlier_wins = 0 if self.over else self.wins
        self.round_number += 1
        self.states, self.actions = [start(LIGHT if self.round_number % 2 else DARK)], []
