"""The loss that the learner minimises, and the batch that it gets. It loads no torch."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

_LOWEST_LOGIT = -1e4  # stands for minus infinity, which would make the loss NaN
_SATURATED = 0.98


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
    saturation_weight: float = 0.0
    """The weight of the saturation term: 0.1 for a model of your own, and 0 for our net."""


def log_policies(logits: "Tensor", legal: "Tensor") -> "Tensor":
    """The logarithms of the net's probabilities, among the legal moves alone."""
    finite = logits.float().clamp(min=_LOWEST_LOGIT)
    return finite.where(legal, 2 * _LOWEST_LOGIT).log_softmax(1)  # the illegal lie far below all


def default_loss(outputs: Sequence["Tensor"], batch: Batch) -> dict[str, "Tensor"]:
    """AlphaZero's two terms: the `policy`'s cross-entropy, and the `value`'s squared error times
    the batch's `value_weight`. With a `saturation_weight`, a third term pulls back values of the
    wrong sign beyond 0.98, where a tanh leaves the squared error almost no gradient. Outputs after
    the logits and the values are ignored."""
    logits, values = outputs[:2]
    cross_entropy = -(batch.policies * log_policies(logits, batch.legal)).sum() / len(values)
    squared_error = (values.float() - batch.values).square().mean()
    terms = {"policy": cross_entropy, "value": batch.value_weight * squared_error}
    if batch.saturation_weight:
        wrong = (-values.float() * batch.values.sign()).clamp(_SATURATED, 1 - 1e-6)
        excess = (wrong.atanh() - math.atanh(_SATURATED)).relu().mean()
        terms["saturation"] = batch.value_weight * batch.saturation_weight * excess
    return terms
