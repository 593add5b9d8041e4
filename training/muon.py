"""Muon."""

import collections
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from gobblers.agents.modules import fitted
from gobblers.support.devices import precision
from gobblers.training.config import LearnerSettings

_MOMENTUM = 0.9
# Each step's polynomial is the quintic nearest to 1 on the range that the step before leaves, as in
# Polar Express (Amsel et al., 2025). Singular values from 0.007 up end within about 0.4 of 1.
_NEWTON_SCHULZ = ((8.060, -22.733, 16.164), (3.740, -2.688, 0.500), (2.921, -2.110, 0.440))
_ADAMW: Any = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False, "maximize": False}


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `[N, rows, columns]` near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for a, b, c in _NEWTON_SCHULZ:
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class MuonAndAdamW:
    """Muon or AdamW on the matrices, and AdamW on the rest. A CUDA graph can hold its step.

    It acts as a torch optimiser but is none, since making one takes as long as loading torch.
    """

    def __init__(self, module: nn.Module, settings: LearnerSettings, device: torch.device) -> None:
        self._weights, self._settings, self._device = list(module.parameters()), settings, device
        self._rate = torch.zeros((), device=device)  # a graph would fix a plain number
        group = {"params": self._weights, "lr": self._rate, "initial_lr": settings.learning_rate}
        self.param_groups, self.state = [group], dict[Tensor, dict[str, Tensor]]()

    def _slots(self, weight: Tensor) -> dict[str, Tensor]:
        if weight not in self.state:
            by_muon = weight.ndim >= 2 and self._settings.optimiser == "muon"
            names = ["momentum"] if by_muon else ["exp_avg", "exp_avg_sq"]
            step = {"step": torch.zeros((), device=weight.device if weight.is_cuda else "cpu")}
            slots = {name: torch.zeros_like(weight) for name in names}
            self.state[weight] = slots if by_muon else slots | step
        return self.state[weight]

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, in one call for all the weights that are alike."""
        alike, by_muon = collections.defaultdict(list), self._settings.optimiser == "muon"
        for weight in self._weights:
            if weight.grad is not None:
                kind = weight.ndim >= 2 and (weight.shape if by_muon else True)
                alike[kind].append((weight, weight.grad.to_dense(), *self._slots(weight).values()))
        for is_matrix, rows in alike.items():
            update: Any = self._muon if is_matrix and by_muon else self._adamw
            decay = self._settings.weight_decay if is_matrix else 0
            update(decay, *map(list, zip(*rows, strict=True)))

    def _muon(self, decay: float, weights: Any, gradients: Any, momenta: Any) -> None:
        """Nesterov momentum, as a nearly orthogonal matrix about as large as AdamW's step. A
        convolution's kernel has one row for each output channel."""
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        directions = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        updates = _orthogonalise(directions.flatten(2).to(precision(self._device)))
        size = 0.2 * max(updates.shape[1:]) ** 0.5 * self._rate
        directions.copy_(updates.reshape(directions.shape)).mul_(size)
        torch._foreach_mul_(weights, 1 - self._rate * decay)
        torch._foreach_sub_(weights, list(directions))

    def _adamw(self, decay: float, weights: Any, gradients: Any, *slots: Any) -> None:
        kind, (means, squares, steps) = self._device.type, slots
        options = _ADAMW | {"fused": kind in {"cpu", "cuda"}, "capturable": kind == "cuda"}
        options |= {"lr": self._rate, "weight_decay": decay}
        adamw(weights, gradients, means, squares, [], steps, **options)

    def state_dict(self) -> dict[str, Any]:
        """The slots of each weight that has learned, by its place among all, frozen or not."""
        return {"state": {n: self.state[w] for n, w in enumerate(self._weights) if w in self.state}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.state.clear()
        for place, stored in saved["state"].items():
            slots = self._slots(self._weights[place])
            for name, tensor in fitted(stored, slots, "learner.optimiser").items():
                slots[name].copy_(tensor)
