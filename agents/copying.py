"""A copy of a user's torch module that shares no weight with it.

We never change a module that a user hands us, and a player must not change as that module learns
on. `copy.deepcopy` does most of that. This mends the three cases in which it does not.
"""

import copy
import operator
import types
from typing import Any

import torch
from torch import Tensor, nn


class _DetachingCopies(torch.overrides.TorchFunctionMode):
    """torch refuses to copy a computed tensor, such as a log-probability that a module has kept.
    Under this mode its values are copied, without their history."""

    def __torch_function__(self, call: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        if call is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return call(*args, **kwargs or {})


def _with_copied_closure(function: types.FunctionType, copies: dict[int, Any]) -> Any:
    """A function like `lambda x: self.layer(x)`, but with the copy of each module it names."""
    cells = []
    for cell in function.__closure__ or ():
        held = None if cell == types.CellType() else cell.cell_contents  # a cell may be empty
        is_copied = isinstance(held, nn.Module | Tensor) and id(held) in copies
        cells.append(types.CellType(copies[id(held)]) if is_copied else cell)
    if all(map(operator.is_, cells, function.__closure__ or ())):
        return function
    rebound = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, tuple(cells)
    )
    rebound.__kwdefaults__ = function.__kwdefaults__
    return rebound


def _rebind_closures(layer: nn.Module, copies: dict[int, Any]) -> None:
    """`deepcopy` shares functions, so one that closes over a module would call the original."""
    for name, value in vars(layer).items():
        if isinstance(value, types.FunctionType):
            vars(layer)[name] = _with_copied_closure(value, copies)


def independent_copy(module: nn.Module) -> nn.Module:
    """A deep copy. A part such as a lock or an open file raises, as it does in `copy.deepcopy`."""
    copies: dict[int, Any] = {}  # by the id of the original
    with _DetachingCopies():
        copied = copy.deepcopy(module, copies)
    for layer in copied.modules():
        _rebind_closures(layer, copies)
    for weight in copied.parameters():
        if not weight.is_leaf:  # TorchScript's copies would pass their gradients to the original
            weight.detach_().requires_grad_()
    return copied
