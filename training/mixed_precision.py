"""A forward pass for learning: in bfloat16 where the hardware has it, with outputs in float32."""

from typing import Any

import torch
from torch import Tensor, nn

from gobblers.agents.modules import HALF_PRECISIONS, checked_tensors
from gobblers.support.devices import precision


class _ExactTanh(torch.overrides.TorchFunctionMode):
    """Computes each tanh in float32. In bfloat16 it is 1 beyond 3, and has no gradient there by
    which the loss could undo that."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if call in (torch.tanh, Tensor.tanh) and args and args[0].dtype in HALF_PRECISIONS:
            args = (args[0].float(),)
        return call(*args, **kwargs or {})


def _in_float32(output: Any) -> Any:
    is_half = isinstance(output, Tensor) and output.dtype in HALF_PRECISIONS
    return output.float() if is_half else output


class MixedPrecision:
    """Runs nets on one device at its `precision`."""

    def __init__(self, device: torch.device) -> None:
        has_bfloat16 = precision(device) == torch.bfloat16
        self._autocast = torch.autocast(
            device.type if has_bfloat16 else "cpu",  # not every kind of device has autocast
            torch.bfloat16,
            enabled=has_bfloat16,
            cache_enabled=False,  # a cached cast of a weight would outlive its update
        )

    def forward(self, net: nn.Module, observations: Tensor) -> tuple[Any, ...]:
        """All the net's outputs, once it is clear that the first two are logits and values."""
        with self._autocast, _ExactTanh():
            outputs = net(observations)
        checked_tensors(outputs, len(observations))
        return tuple(map(_in_float32, outputs))
