"""`gobblers dataset`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from gobblers._base import notice
from gobblers._cli.options import parse
from gobblers.training.evaluation._measures import Source, Split, dataset


@dataclasses.dataclass
class Options:
    """Write positions with their exact values: states, observations, values and move_values."""

    out: Annotated[Path, tyro.conf.arg(metavar="FILE.npz")]
    """The file to write, for numpy.load."""
    positions: int = 100_000
    """How many, all distinct; up to 2,000,000."""
    split: Split = "train"
    """No board or image of it is on both sides, for any seed or size."""
    source: Source = "games"
    """Games of best and random moves, as for the exam; or the census, which has won boards only."""
    seed: int = 0
    """The seed of the draw. It does not change the split."""


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse(Options, "dataset", arguments)
    arrays = dataset(
        options.positions, options.split, options.seed, source=options.source, out=options.out
    )
    notice(f"Wrote {len(arrays['states']):,} {options.split} positions to {options.out}")
