"""The loss that the learner minimises, and the batch that it gets. This loads no torch."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from gobblers.agents.mcts.evaluator import logits_and_values
from gobblers.training.samples import ABSENT

if TYPE_CHECKING:
    from torch import Tensor

_LOWEST_LOGIT = -1e4  # stands for minus infinity, which would make the loss NaN
_ILLEGAL_LOGIT = -1e9  # far below even that
_SATURATED = 0.98  # beyond this a tanh is nearly flat
_ALMOST_1 = 1 - 1e-6  # whose atanh is still finite
_SATURATION_WEIGHT = 0.1


class Batch(NamedTuple):
    """Positions and their learning targets, as tensors on the replay's device."""

    observations: "Tensor"
    """The positions, as float32 `[N, 61]`."""
    legal: "Tensor"
    """The legal actions, as bool `[N, 108]`."""
    policies: "Tensor"
    """The search's policies, as float32 `[N, 108]`, with 0 where the action is illegal."""
    values: "Tensor"
    """The value targets, as float32 `[N]` from -1 to 1."""
    value_weight: float = 1.0
    """The weight that `default_loss` gives the value. A `Learner` sets `learner.value_weight`."""
    states: "Tensor" = ABSENT
    """The same positions as int64 `[N]`, which `search` and the rules take."""
    progress: "Tensor" = ABSENT
    """How far the run has come, as a scalar from 0 to 1. Only a `Learner` sets it."""
    rows: "Tensor" = ABSENT
    """Where each sample lies in the replay, as int64 `[N]`."""
    move_values: "Tensor" = ABSENT
    """As in `Samples`, like the next two: None unless those had details."""
    visits: "Tensor" = ABSENT
    """The simulations that went down each move."""
    move_proofs: "Tensor" = ABSENT
    """What the search proved of each move."""


def log_policies(logits: "Tensor", legal: "Tensor") -> "Tensor":
    """The logarithms of the net's probabilities, among the legal moves alone."""
    from torch import threshold  # noqa: PLC0415 - loads torch

    # These stand for `clamp` and `where`, which are far slower on a CPU.
    finite = threshold(logits.float(), _LOWEST_LOGIT, _LOWEST_LOGIT)
    return finite.add(~legal, alpha=_ILLEGAL_LOGIT).log_softmax(1)


def _saturation(values: "Tensor", targets: "Tensor") -> "Tensor":
    """How far values of the wrong sign lie beyond `_SATURATED`, measured before a tanh."""
    wrong_way = (-values * targets.sign()).clamp(_SATURATED, _ALMOST_1)
    return (wrong_way.atanh() - math.atanh(_SATURATED)).relu().mean()


def default_loss(outputs: Sequence["Tensor"], batch: Batch) -> dict[str, "Tensor"]:
    """AlphaZero's two terms: the `policy`'s cross-entropy, and the `value`'s squared error times
    the batch's `value_weight`. A third, `saturation`, pulls back values of the wrong sign beyond
    0.98, where a tanh leaves the squared error almost no gradient. Outputs after the logits and the
    values are ignored."""
    count = len(batch.legal)
    logits, values = logits_and_values(outputs, count)
    values = values.float()
    saturation = _saturation(values, batch.values)
    cross_entropy = -(batch.policies * log_policies(logits, batch.legal)).sum() / count
    squared_error = (values - batch.values).square().mean()
    return {
        "policy": cross_entropy,
        "value": batch.value_weight * squared_error,
        "saturation": batch.value_weight * _SATURATION_WEIGHT * saturation,
    }
