"""What the search asks of an evaluator."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from gobblers._base import GobblersError, kernel
from gobblers.env._game import ACTIONS, States

Answer = tuple[np.ndarray, np.ndarray]
Evaluator = Callable[[States], Answer]
"""From states `[N]` to logits `[N, 108]` and values `[N]` in -1 to 1, for the side to move."""


@runtime_checkable
class Overlapping(Protocol):
    """An evaluator that works elsewhere, such as on a GPU, while the caller goes on."""

    def submit(self, states: States) -> Callable[[], Answer]:
        """Start on `states`; the result waits for the answer. Two may be under way at once."""


def checked(answer: Answer, count: int) -> Answer:
    """An answer about `count` states as kernels take it, or an error that says what is wrong."""
    logits, values = (np.ascontiguousarray(part, np.float32) for part in answer)
    if logits.shape != (count, ACTIONS) or values.shape != (count,):
        raise GobblersError(f"an evaluator must return logits [N, {ACTIONS}] and values [N]")
    if not _all_finite(logits.reshape(-1), values):
        raise GobblersError("the net returned NaN or infinity")
    return logits, values


@kernel
def _all_finite(logits: np.ndarray, values: np.ndarray) -> bool:
    faults = 0
    for index in range(len(logits)):
        faults |= not abs(logits[index]) < np.float32(1e30)
    for index in range(len(values)):
        faults |= not abs(values[index]) < np.float32(1e30)
    return not faults
