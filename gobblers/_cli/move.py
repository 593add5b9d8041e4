"""`gobblers move`."""

import dataclasses
from typing import Annotated

import numpy as np
import tyro

from gobblers._cli.options import PLAYER_HELP, LadderFile, ModelName, Simulations, parse
from gobblers._cli.positions import waiting_positions
from gobblers.agents._players import load_player
from gobblers.env._game import format_move, moves_of


@dataclasses.dataclass
class Options:
    """Read positions on standard input, one a line, and write one move a line."""

    player: Annotated[str, tyro.conf.arg(metavar="SPEC", help=PLAYER_HELP)]
    simulations: Simulations = None
    seed: int | None = None
    """Make a sampling player's draws repeatable."""
    ladder: LadderFile = None
    model: ModelName = None


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "move", arguments)
    player = load_player(options.player, options.simulations, options.ladder, model=options.model)
    rng = np.random.default_rng(options.seed)
    for states in waiting_positions():
        print("\n".join(map(format_move, moves_of(player, states, rng).tolist())), flush=True)
