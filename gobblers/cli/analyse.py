"""`gobblers analyse`: positions with their exact values, and what a player makes of them.

This is the command. `position_report.py` finds what it shows, and lays that out.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from gobblers.agents.mcts.inspection import tree_picture
from gobblers.agents.players import SearchPlayer
from gobblers.agents.solver import Solver
from gobblers.cli.flags import File, Reporting, Spec, WithPlayers, positional
from gobblers.cli.position_input import bare_position, waiting_positions
from gobblers.cli.position_report import PositionReport, print_report, report_on
from gobblers.env.checks import States, as_states
from gobblers.env.notation import parse_undecided
from gobblers.support.display import print_json
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import check_output, write_atomically
from gobblers.support.settings import Seed

_WORDS_IN_A_POSITION = 3  # the board, the side to move and the plies


class Analyse(WithPlayers, Reporting):
    """Show the exact value of positions and of every move. The first use solves the game.

    Example: `gobblers analyse ".,.,./.,sL,./.,.,. light 2" --player champion`

    Usual flags: --player shows a net's search beside the exact values, and --picture draws it.
    """

    positions: Annotated[tuple[str, ...], Parameter(metavar="POSITION")] = positional(())
    """Positions in quotes, such as '.,.,./.,sL,./.,.,. light 2'. By default, standard input's."""
    player: Spec | None = None
    """Also show this player's move, and for a net its policy, its value and its search."""
    seed: Seed = 0
    """The seed of a player that samples its moves."""
    picture: File | None = None
    """Draw one position into this .svg file, with the search of --player, by default champion."""

    def __post_init__(self) -> None:
        if self.picture and check_output(self.picture, ".svg").suffix.lower() != ".svg":
            raise GobblersError("--picture takes a file that ends in .svg")

    def run(self) -> None:
        """Show each position as it arrives, or with `--picture` draw and show the only one."""
        batches = self._batches()
        rng = np.random.default_rng(self.seed)
        if self.picture:
            self._draw(self.picture, batches, rng)
            return
        player = None if self.player is None else self.load(self.player)
        for states in batches:
            solver = Solver()  # not before a position has been read, as it may solve the game
            for report in report_on(states, solver, player, rng):
                self._show(report, solver)
            sys.stdout.flush()

    def _batches(self) -> Iterable[States]:
        """The positions of the command line as one batch, or else those of standard input."""
        if not self.positions:
            if sys.stdin and sys.stdin.isatty():
                log.info("Type positions, one a line, such as: .,.,./.,.,./.,.,. dark 0")
            return waiting_positions()
        texts = self.positions
        if len(texts) == _WORDS_IN_A_POSITION and "/" not in "".join(texts[1:]):
            texts = (" ".join(texts),)  # it is one position, typed without quotes
        return [as_states([parse_undecided(bare_position(text)) for text in texts])]

    def _draw(self, file: Path, batches: Iterable[States], rng: np.random.Generator) -> None:
        """Draw a net's search of the one position in `batches`, and then show that position."""
        spec = "champion" if self.player is None else self.player
        player = self.load(spec)
        states = [state for batch in batches for state in batch.tolist()]
        if len(states) != 1:
            raise GobblersError(f"--picture takes one position, not {len(states)}")
        if not isinstance(player, SearchPlayer):
            raise GobblersError(f"--picture needs a player with a net, unlike {quote(spec)}")

        solver = Solver()
        (report,) = report_on(as_states(states), solver, player, rng)
        assert report.opinion is not None
        # The same seed again gives the search that the report has.
        root = player.tree(report.state, np.random.default_rng(self.seed))
        picture = tree_picture(root, report.move_values, report.opinion.move)
        write_atomically(file, picture.encode())
        self._show(report, solver)

    def _show(self, report: PositionReport, solver: Solver) -> None:
        if self.json:
            print_json(report.as_json())
        else:
            print_report(report, solver)
