"""`gobblers dataset`: positions with their labels, as a file of arrays."""

from gobblers.cli.flags import File, Folder
from gobblers.support.errors import GobblersError, log
from gobblers.support.settings import Group, Seed
from gobblers.training.evaluation.datasets import Source, dataset, replay_samples
from gobblers.training.evaluation.positions import Split


class Dataset(Group):
    """Write positions with their exact values, or with --replay a run's self-play samples.

    Example: `gobblers dataset --out train.npz --positions 100000 --split train`

    Usual flags: --out names the file, --positions its size, and --split the side of the train and
    test split.
    """

    out: File
    """The .npz file to write, for numpy.load."""
    positions: int = 100_000
    """The number of positions, up to 2,000,000. They are all distinct."""
    split: Split = "train"
    """The side of the split to draw from. No board, nor any image of one, is on both sides."""
    source: Source = "games"
    """Draw from games of best and random moves, as the exam does, or from the census of wins."""
    seed: Seed = 0
    """The seed of the draw. It does not change the split."""
    replay: Folder | None = None
    """Write this run's samples instead: states, observations, legal, policies and values."""

    def run(self) -> None:
        """Write the file, and say how many positions it has."""
        if self.replay is None:
            arrays = dataset(
                self.positions, split=self.split, seed=self.seed, source=self.source, out=self.out
            )
        else:
            has_other_flags = self != Dataset(out=self.out, replay=self.replay)
            if has_other_flags:
                raise GobblersError(
                    "--replay writes all of a run's samples, so it takes only --out"
                )
            arrays = replay_samples(self.replay, out=self.out)
        log.info(f"Wrote {len(arrays['states']):,} positions to {self.out}")
