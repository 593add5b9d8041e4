"""A streak of rounds against a ladder: the one place that counts wins."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from gobblers.env.batch import play_moves
from gobblers.env.notation import winner
from gobblers.env.player import Player, moves_of
from gobblers.env.rules import DARK, LIGHT, colour, start

Starter = Literal["alternate", "human"]


def human_starts(round_number: int, starter: Starter = "alternate") -> bool:
    """Whether the human starts a round. Rounds count from 0, so within a run that is the streak."""
    return starter == "human" or round_number % 2 == 0


class Streak:
    """Rounds in a row: a won round adds 1 to the streak, and a lost or drawn one ends it.

    `opponent(wins)` is the player to meet after so many wins. The human is dark and starts the
    first round, unless `first` is another state to start from. After that the sides take turns,
    unless the `starter` is always the human. Everything follows from the list of the round's
    states, so taking moves back is safe.
    """

    def __init__(
        self,
        opponent: Callable[[int], Player],
        first: int | None = None,
        starter: Starter = "alternate",
    ) -> None:
        self.opponent = opponent
        self.starter = starter
        self.round_number = 0
        self.earlier_wins = 0  # before this round
        self.states = [start(DARK) if first is None else first]  # of this round, like the actions
        self.actions: list[int] = []

    @property
    def state(self) -> int:
        """The position on the board now."""
        return self.states[-1]

    @property
    def winner(self) -> str:
        """Who has won this round: `"dark"`, `"light"`, `"draw"`, or `""` while undecided."""
        return winner(self.state)

    @property
    def wins(self) -> int:
        """The length of the streak, with this round if the human has won it."""
        if self.winner == "dark":
            return self.earlier_wins + 1
        return self.earlier_wins

    @property
    def over(self) -> bool:
        """Whether this round has ended the streak."""
        return self.winner in {"light", "draw"}

    def play(self, action: int) -> None:
        """Play an action for the side to move. An illegal one raises, and changes nothing."""
        self.states.append(int(play_moves(self.state, action)[0]))
        self.actions.append(int(action))

    def reply(self, rng: np.random.Generator) -> None:
        """Let the opponent move, if it is its turn and the round is undecided."""
        if not self.winner and colour(self.state) == LIGHT:
            player = self.opponent(self.earlier_wins)
            actions = moves_of(player, np.array([self.state], np.int64), rng)
            self.play(actions[0])

    def take_back(self) -> bool:
        """Return to before the human's last move. False if there is none in this round."""
        for ply in reversed(range(len(self.actions))):
            if colour(self.states[ply]) == DARK:
                del self.states[ply + 1 :]
                del self.actions[ply:]
                return True
        return False

    def next_round(self) -> None:
        """Clear the board for the next round. After a loss or a draw the streak is 0 again."""
        self.earlier_wins = 0 if self.over else self.wins
        self.round_number += 1
        self.states = [start(DARK if human_starts(self.round_number, self.starter) else LIGHT)]
        self.actions = []
