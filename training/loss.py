"""The loss that the learner minimises, and the batch that it gets. It loads no torch."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from torch import Tensor

_LOWEST_LOGIT = -1e4  # stands for minus infinity, which would make the loss NaN
_SATURATED, _SATURATION_WEIGHT = 0.98, 0.1


class Batch(NamedTuple):
    """Positions and their learning targets, as tensors on the learner's device."""

    observations: "Tensor"
    """The positions, as float32 `[N, 61]`."""
    legal: "Tensor"
    """The legal actions, as bool `[N, 108]`."""
    policies: "Tensor"
    """The search's policies, as float32 `[N, 108]`, with 0 where the action is illegal."""
    values: "Tensor"
    """The value targets, as float32 `[N]` from -1 to 1."""
    value_weight: float = 1.0
    """The setting `learner.value_weight`, which `default_loss` applies."""
    states: "Tensor" = cast("Tensor", None)
    """The same positions as int64 `[N]`, which `search` and the rules take."""
    progress: "Tensor" = cast("Tensor", None)
    """The share of the run's budget that is spent, as a scalar from 0 to 1."""


def log_policies(logits: "Tensor", legal: "Tensor") -> "Tensor":
    """The logarithms of the net's probabilities, among the legal moves alone."""
    from torch import threshold  # noqa: PLC0415 - on a CPU, far quicker than `clamp` and `where`

    finite = threshold(logits.float(), _LOWEST_LOGIT, _LOWEST_LOGIT)
    return finite.add(~legal, alpha=-1e9).log_softmax(1)  # the illegal lie far below all


def default_loss(outputs: Sequence["Tensor"], batch: Batch) -> dict[str, "Tensor"]:
    """AlphaZero's two terms: the `policy`'s cross-entropy, and the `value`'s squared error times
    the batch's `value_weight`. A third, `saturation`, pulls back values of the wrong sign beyond
    0.98, where a tanh leaves the squared error almost no gradient. Outputs after the logits and the
    values are ignored."""
    logits, values = outputs[0], outputs[1].float()
    wrong = (-values * batch.values.sign()).clamp(_SATURATED, 1 - 1e-6)
    excess = (wrong.atanh() - math.atanh(_SATURATED)).relu().mean()
    return {
        "policy": -(batch.policies * log_policies(logits, batch.legal)).sum() / len(values),
        "value": batch.value_weight * (values - batch.values).square().mean(),
        "saturation": batch.value_weight * _SATURATION_WEIGHT * excess,
    }
