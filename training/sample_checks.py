"""Checks of what a loop gives the replay. Each returns tensors, or raises a `GobblersError`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers.agents.mcts.evaluator import LARGEST_VALUE
from gobblers.env.batch import legal_masks, require_undecided
from gobblers.env.rules import ACTIONS
from gobblers.support.errors import GobblersError, quote
from gobblers.training.samples import DETAILS, Samples

_ROUNDING = 0.02  # in the sum of a policy, which may have been computed in bfloat16


def _as_tensor(name: str, given: Any) -> Tensor:
    if isinstance(given, Tensor):
        return given.detach()
    try:
        return torch.from_numpy(np.array(given, order="C"))
    except (TypeError, ValueError, RuntimeError):
        raise GobblersError(f"{name} must be an array of numbers, not {quote(given)}") from None


def _shaped(name: str, given: Any, *shape: int) -> Tensor:
    tensor = _as_tensor(name, given)
    if tensor.shape != shape:
        raise GobblersError(f"{name} must have the shape {list(shape)}, not {list(tensor.shape)}")
    return tensor


def _flat(name: str, given: Any) -> Tensor:
    tensor = _as_tensor(name, given)
    if tensor.ndim != 1:
        raise GobblersError(f"{name} must have the shape [N], not {list(tensor.shape)}")
    return tensor


def _check_range(name: str, tensor: Tensor, lowest: int) -> None:
    """Refuse NaN, and what is above 1 or below `lowest` by more than rounding."""
    if tensor.numel():
        least, most = (float(bound) for bound in torch.aminmax(tensor))
        if not (least >= lowest * LARGEST_VALUE and most <= LARGEST_VALUE):
            raise GobblersError(
                f"{name} must lie from {lowest} to 1, not from {least:g} to {most:g}"
            )


def _check_totals(totals: Tensor) -> None:
    """Refuse a policy that sums neither to 1 nor, for a sample that has only a value, to 0."""
    is_off = (totals != 0) & ((totals - 1).abs() > _ROUNDING)
    if is_off.any():
        row = int(is_off.nonzero()[0, 0])
        raise GobblersError(f"policy {row} sums to {float(totals[row]):g}, and must sum to 1")


def checked_rows(rows: Any, held: int) -> Tensor:
    """Rows of a replay that holds so many samples, as int64."""
    tensor = _flat("rows", rows)
    if not len(tensor):
        return tensor.long()
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise GobblersError(f"rows must be whole numbers, not {tensor.dtype}")
    tensor = tensor.long()
    for row in map(int, torch.aminmax(tensor)):
        if not 0 <= row < held:
            raise GobblersError(f"there is no row {row}; the replay has rows 0 to {held - 1}")
    return tensor


def checked_policies(policies: Any, legal: Tensor) -> Tensor:
    """Probabilities for some positions, with what lay on illegal moves shared among the legal."""
    given = _shaped("policies", policies, *legal.shape).to(legal.device).float()
    _check_range("policies", given, 0)
    kept = given * legal.float()
    total = given.sum(1, keepdim=True)
    _check_totals(total)
    total_kept = kept.sum(1, keepdim=True)
    if torch.equal(total, total_kept):
        return kept
    lost = (total > 0) & (total_kept == 0)
    if lost.any():
        raise GobblersError(f"policy {int(lost.nonzero()[0, 0])} has only illegal moves")
    return torch.where(total > total_kept, kept / total_kept * total, kept)


def checked_values(values: Any, count: int) -> Tensor:
    """So many values from -1 to 1."""
    tensor = _shaped("values", values, count).float()
    _check_range("values", tensor, -1)
    return tensor


def checked_samples(samples: Samples) -> Samples:
    """Samples as tensors of the right shapes, with their `legal` moves by the rules.

    Of self-play's samples on a GPU only the shapes are checked, so that the host need not wait.
    """
    if not isinstance(samples, Samples):
        raise GobblersError(f"a replay takes Samples, not {type(samples).__name__}")
    states = _flat("states", samples.states)
    count = len(states)
    if states.is_cpu or samples.legal is None:
        states = torch.from_numpy(require_undecided(states.cpu().numpy()))
        legal = torch.from_numpy(legal_masks(states.numpy()))
        policies = checked_policies(samples.policies, legal)
        values = checked_values(samples.values, count)
    else:
        legal = _shaped("legal", samples.legal, count, ACTIONS).bool()
        policies = _shaped("policies", samples.policies, count, ACTIONS)
        values = _shaped("values", samples.values, count)
    details = {
        name: _shaped(name, given, count, ACTIONS)
        for name in DETAILS
        if (given := getattr(samples, name)) is not None
    }
    return Samples(states, policies, values, legal, **details)
