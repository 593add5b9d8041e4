"""`gobblers move`: a player as a filter, from positions to moves."""

import numpy as np

from gobblers.cli.flags import Spec, WithPlayers
from gobblers.cli.position_input import waiting_positions
from gobblers.env import format_move
from gobblers.env.player import moves_of
from gobblers.support.settings import Seed


class Move(WithPlayers):
    """Read positions on standard input, one a line, and write one move a line.

    Example: `gobblers move --player champion < positions.txt`

    Usual flags: --player names who answers, and --simulations changes its search budget.
    """

    player: Spec
    """The player that answers."""
    seed: Seed | None = None
    """The seed of a player that samples its moves."""

    def run(self) -> None:
        """Answer each batch of lines as it arrives, so that another program can play through it."""
        player = self.load(self.player)
        rng = np.random.default_rng(self.seed)
        for states in waiting_positions():
            actions = moves_of(player, states, rng).tolist()
            print("\n".join(map(format_move, actions)), flush=True)
