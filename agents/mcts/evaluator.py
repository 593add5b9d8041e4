"""What the search asks of an evaluator, and the one check of what any net returns."""

import itertools
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from gobblers.agents.mcts.tree import MASKED
from gobblers.env.checks import States
from gobblers.env.notation import format_position
from gobblers.env.rules import ACTIONS, is_legal
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import internal, kernel

LARGEST_VALUE = np.float32(1.0001)  # 1, and what rounding may add
_INFINITE = -MASKED
# What can be wrong with a net's answer. Kernels give the number, and errors the words.
_SOUND, _NOT_A_NUMBER, _OUT_OF_RANGE, _NO_MOVE = range(4)
FAULTS = {
    _NOT_A_NUMBER: "NaN or infinity",
    _OUT_OF_RANGE: "a value outside -1 to 1",
    _NO_MOVE: "-inf for every legal move",
}

Answer = tuple[np.ndarray, np.ndarray]
Evaluator = Callable[[States], Answer]
"""From states `[N]` to logits `[N, 108]` and values `[N]` in -1 to 1, for the side to move.
A logit may be minus infinity."""


def empty_answer(count: int) -> Answer:
    """Room for the logits and the values of `count` states, for a kernel to fill."""
    logits = np.empty((count, ACTIONS), np.float32)
    values = np.empty(count, np.float32)
    return logits, values


def is_module(found: object) -> bool:
    """Whether something is a torch module. Asking does not load torch."""
    return "torch" in sys.modules and isinstance(found, sys.modules["torch"].nn.Module)


def as_evaluator(net: Any) -> Evaluator:
    """An evaluator, given either itself or a torch module, of which it then holds a copy."""
    if not is_module(net):
        return cast(Evaluator, net)
    from gobblers.agents.module_evaluator import ModuleEvaluator  # noqa: PLC0415 - loads torch
    from gobblers.agents.modules import checkpoint_of  # noqa: PLC0415

    return ModuleEvaluator(checkpoint_of(net))


def as_floats(numbers: Any) -> np.ndarray:
    """Real numbers as the writable float32 array that kernels take."""
    if type(numbers) is np.ndarray and numbers.dtype == np.float32 and numbers.flags.carray:
        return numbers
    if np.iscomplexobj(numbers):
        raise TypeError("complex numbers")
    with np.errstate(over="ignore"):  # callers refuse the infinity by name
        return np.asarray(numbers, np.float32).copy()


def logits_and_values(outputs: Any, count: int) -> tuple[Any, Any]:
    """The first two of a net's outputs about `count` positions, if they have the right shapes."""
    parts = outputs[:2] if isinstance(outputs, tuple | list) else [outputs]
    shapes = [list(getattr(part, "shape", ())) for part in parts]
    if shapes != [[count, ACTIONS], [count]]:
        found = f"for N = {count} it returned {quote(' and '.join(map(str, shapes)))}"
        raise GobblersError(f"a net must return logits [N, {ACTIONS}] and values [N]; {found}")
    return parts[0], parts[1]


@internal
def fault_in(state: int, logits: np.ndarray, value: float) -> int:
    """What is wrong with the answer about a state, as a key of `FAULTS`, or 0 if nothing is."""
    # NaN fails every comparison. These are `any(...)`, in a form that the compiler vectorises.
    any_broken = 0 if abs(value) < _INFINITE else 1
    any_masked = 0
    for action in range(ACTIONS):
        any_broken |= 0 if logits[action] < _INFINITE else 1
        any_masked |= 0 if logits[action] > MASKED else 1
    if any_broken:
        return _NOT_A_NUMBER
    if abs(value) > LARGEST_VALUE:
        return _OUT_OF_RANGE
    if not any_masked:
        return _SOUND
    for action in range(ACTIONS):
        if logits[action] > MASKED and is_legal(state, action):
            return _SOUND
    return _NO_MOVE


@kernel
def _first_fault(states: States, logits: np.ndarray, values: np.ndarray) -> tuple[int, int]:
    """The first row whose answer has a fault, and that fault."""
    for row in range(len(states)):
        fault = fault_in(states[row], logits[row], values[row])
        if fault:
            return row, fault
    return 0, _SOUND


def checked(answer: Answer, states: States) -> Answer:
    """A net's answer as kernels take it, or an error that says what is wrong with it."""
    try:
        parts = list(map(as_floats, itertools.islice(answer, 2)))
    except (TypeError, ValueError, RuntimeError) as error:
        raise GobblersError(f"a net must return arrays of real numbers: {quote(error)}") from None
    logits, values = logits_and_values(parts, len(states))
    row, fault = _first_fault(states, logits, values)
    if fault:
        raise GobblersError(f"the net returned {FAULTS[fault]} in {format_position(states[row])}")
    return logits, values
