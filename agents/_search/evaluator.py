"""What the search asks of an evaluator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gobblers._base import GobblersError, kernel
from gobblers.env._game import ACTIONS, States

LARGEST_VALUE = np.float32(1.0001)  # 1, and what rounding may add

Answer = tuple[np.ndarray, np.ndarray]
Evaluator = Callable[[States], Answer]
"""From states `[N]` to logits `[N, 108]` and values `[N]` in -1 to 1, for the side to move.
A logit may be minus infinity."""


def as_floats(numbers: Any) -> np.ndarray:
    """An array as kernels take it. What is not real numbers raises an error of Python's own."""
    if np.iscomplexobj(numbers):
        raise TypeError("complex numbers")
    array = np.asarray(numbers, np.float32, order="C")
    return array if array.flags.writeable else array.copy()


def checked(answer: Answer, count: int) -> Answer:
    """An answer about `count` states as kernels take it, or an error that says what is wrong."""
    try:
        logits, values = map(as_floats, answer)
    except (TypeError, ValueError):
        logits = values = np.empty(())
    if logits.shape != (count, ACTIONS) or values.shape != (count,):
        raise GobblersError(f"an evaluator must return logits [N, {ACTIONS}] and values [N]")
    if not _all_numbers(logits.reshape(-1), values):
        raise GobblersError("the net returned NaN or infinity")
    return logits, values


@kernel
def _all_numbers(logits: np.ndarray, values: np.ndarray) -> bool:
    faults = 0
    for index in range(len(logits)):
        faults |= not logits[index] < np.float32(1e30)
    for index in range(len(values)):
        faults |= not abs(values[index]) < np.float32(1e30)
    return not faults
