"""Checks of the states and actions that users give. Kernels trust what has passed them."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers.env.rules import is_valid
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import kernel

States = NDArray[np.int64]
Actions = NDArray[np.int64]

_LARGEST = 2**63 - 1


def _whole_numbers(given: Any, kind: str) -> np.ndarray:
    """Integers in any container as the flat int64 array that kernels take, or an error."""
    try:
        array = np.ravel(given)
        if array.dtype.kind == "O":  # such as integers of any size
            array = np.array([operator.index(item) for item in array.tolist()], np.int64)
    except OverflowError:
        raise GobblersError(f"{quote(given)} is too large for {kind}") from None
    except (TypeError, ValueError, RuntimeError):
        array = np.array(["?"])
    if array.dtype.kind == "f" and (array == np.rint(array)).all():
        if (np.abs(array) >= 2.0 ** (np.finfo(array.dtype).nmant + 1)).any():
            raise GobblersError(f"{kind} must be an integer (int64): as a float it has lost digits")
    elif array.dtype.kind not in "iu" and array.size:
        raise GobblersError(f"{kind} must be an integer (int64), not {quote(given)}")
    if array.dtype.kind != "i" and array.size and int(np.abs(array).max()) > _LARGEST:
        raise GobblersError(f"{quote(given)} is too large for {kind}")
    return np.require(array if array.size else [], np.int64, ["C", "W", "A", "E"])


@kernel
def _first_invalid(states: States) -> int:
    for row in range(len(states)):
        if not is_valid(states[row]):
            return row
    return -1


def as_states(states: ArrayLike) -> States:
    array = _whole_numbers(states, "a state")
    if (row := _first_invalid(array)) >= 0:
        raise GobblersError(f"{array[row]} is no position's state; parse_position gives those")
    return array


def as_actions(actions: ArrayLike) -> Actions:
    """One action or several, as a flat array. They may be illegal, or out of range."""
    return _whole_numbers(actions, "an action")


def only_one(numbers: np.ndarray, kind: str) -> int:
    if len(numbers) != 1:
        raise GobblersError(f"one {kind} is wanted, not {len(numbers)}")
    return int(numbers[0])


def as_state(state: ArrayLike) -> int:
    if type(state) is int and 0 <= state <= _LARGEST and is_valid(state):  # the quick way
        return state
    return only_one(as_states(state), "state")
