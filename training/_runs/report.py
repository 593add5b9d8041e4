"""What `on_iteration` is told."""

import dataclasses
from collections.abc import Callable

from gobblers.agents._nets import Checkpoint
from gobblers.agents._players import NetPlayer


class UnfinishedRunWarning(UserWarning):
    """`train` returned after a signal, before its budget was spent."""


@dataclasses.dataclass(frozen=True)
class Report:
    """An iteration that has just ended."""

    iteration: int
    """Counted from 1."""
    seconds: float
    """The training time so far."""
    scalars: dict[str, float]
    """Its points on the curves. The first has no losses, and only snapshots have scores."""
    checkpoint: Checkpoint = dataclasses.field(repr=False)
    """The net as it is after this iteration."""

    def player(self, simulations: int | None = None) -> NetPlayer:
        """That net as a player."""
        return NetPlayer(self.checkpoint, simulations)


OnIteration = Callable[[Report], object]
