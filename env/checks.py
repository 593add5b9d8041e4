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

_LARGEST_INT64 = 2**63 - 1


def _too_large(given: Any, what: str) -> GobblersError:
    return GobblersError(f"{quote(given)} is too large for {what}")


def _not_an_integer(given: Any, what: str) -> GobblersError:
    return GobblersError(f"{what} must be an integer (int64), not {quote(given)}")


def _check_conversion(array: np.ndarray, given: Any, what: str) -> None:
    """Refuse an array of anything but signed integers, unless int64 holds its numbers exactly."""
    is_unsigned = array.dtype.kind == "u"
    is_whole_floats = array.dtype.kind == "f" and (array == np.rint(array)).all()
    if not (is_unsigned or is_whole_floats):
        raise _not_an_integer(given, what)
    largest = np.abs(array).max()
    if is_whole_floats:
        first_inexact = 2.0 ** (np.finfo(array.dtype).nmant + 1)
        if largest >= first_inexact:
            raise GobblersError(f"{what} must be an integer (int64): as a float it has lost digits")
    if int(largest) > _LARGEST_INT64:
        raise _too_large(given, what)


def _whole_numbers(given: Any, what: str) -> NDArray[np.int64]:
    """Integers in any container as the flat int64 array that kernels take.

    `what` names one of them in an error, such as "a state".
    """
    try:
        array = np.ravel(given)
        if array.dtype.kind == "O":  # Python objects, such as integers of any size
            array = np.array([operator.index(item) for item in array.tolist()], np.int64)
    except OverflowError:
        raise _too_large(given, what) from None
    except (TypeError, ValueError, RuntimeError):
        raise _not_an_integer(given, what) from None
    if not array.size:
        return np.empty(0, np.int64)
    if array.dtype.kind != "i":
        _check_conversion(array, given, what)
    # numba would compile each kernel again for an array that lacks one of these properties.
    return np.require(array, np.int64, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED", "ENSUREARRAY"])


@kernel
def _first_invalid(states: States) -> int:
    """The row of the first number that is no state, or -1 if all are states."""
    for row in range(len(states)):
        if not is_valid(states[row]):
            return row
    return -1


def as_states(states: ArrayLike) -> States:
    """One state or several, as a flat array. A number that is no valid state is refused."""
    array = _whole_numbers(states, "a state")
    row = _first_invalid(array)
    if row >= 0:
        raise GobblersError(f"{array[row]} is no position's state; parse_position gives those")
    return array


def as_actions(actions: ArrayLike) -> Actions:
    """One action or several, as a flat array. They may be illegal, or out of range."""
    return _whole_numbers(actions, "an action")


def only_one(numbers: np.ndarray, what: str) -> int:
    """The number in an array that must hold exactly one. `what` names it in the error."""
    if len(numbers) != 1:
        raise GobblersError(f"one {what} is wanted, not {len(numbers)}")
    return int(numbers[0])


def as_state(state: ArrayLike) -> int:
    """Exactly one valid state, alone or in any container, as a plain integer."""
    # The environments come here on every step, so a plain integer is spared the array.
    if type(state) is int and 0 <= state <= _LARGEST_INT64 and is_valid(state):
        return state
    return only_one(as_states(state), "state")
