"""What the learner learns from. Needs no torch."""

from typing import Any, NamedTuple


class Samples(NamedTuple):
    """Positions and their learning targets, as arrays or as tensors."""

    states: Any  # int64 [N]
    policies: Any  # float32 [N, 108], -1 where the action is illegal
    values: Any  # float32 [N]

    def first(self, count: int) -> "Samples":
        """The first rows."""
        return Samples(*(column[:count] for column in self))
