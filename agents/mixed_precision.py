"""Running a net in training, which is in bfloat16 where the hardware has it."""

from typing import Any

import torch
from torch import Tensor, nn

from gobblers.agents.modules import HALF_PRECISIONS, checked_tensors
from gobblers.support.devices import precision


class ExactTanh(torch.overrides.TorchFunctionMode):
    """Computes each tanh in float32. In bfloat16 it is 1 beyond 3, and has no gradient there by
    which the loss could undo that."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if call in (torch.tanh, Tensor.tanh) and args and args[0].dtype in HALF_PRECISIONS:
            args = (args[0].float(),)
        return call(*args, **kwargs or {})


def _in_float32(output: Any) -> Any:
    is_half = isinstance(output, Tensor) and output.dtype in HALF_PRECISIONS
    return output.float() if is_half else output


def autocast(device: torch.device, *, keeps_casts: bool = False) -> torch.autocast:
    """The block in which nets run at a device's `precision`. Each thread needs its own.

    If it `keeps_casts`, a weight is cast only once in the block, and so must not change there.
    """
    has_bfloat16 = precision(device) == torch.bfloat16
    return torch.autocast(
        device.type if has_bfloat16 else "cpu",  # not every kind of device has autocast
        torch.bfloat16,
        enabled=has_bfloat16,
        cache_enabled=keeps_casts,
    )


class MixedPrecision:
    """The learner's forward pass on one device."""

    def __init__(self, device: torch.device) -> None:
        self._autocast = autocast(device)

    def forward(self, net: nn.Module, observations: Tensor) -> tuple[Any, ...]:
        """All the net's outputs, once it is clear that the first two are logits and values."""
        with self._autocast, ExactTanh():
            outputs = net(observations)
        checked_tensors(outputs, len(observations))
        return tuple(map(_in_float32, outputs))
