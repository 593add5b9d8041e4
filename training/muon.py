"""Our optimiser: Muon on the weight matrices, and AdamW on the rest.

Muon (Keller Jordan, 2024) is SGD with momentum, in which each matrix's step is first made nearly
orthogonal, so that it moves as far in its weak directions as in its strong ones. Ours does that for
all the layers of one shape in one batched call. `torch.optim.Muon` takes one matrix at a time and
always in bfloat16, which many CPUs emulate.
"""

import collections
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from gobblers.agents.modules import fitted
from gobblers.support.devices import precision
from gobblers.training.config import LearnerSettings

_MOMENTUM = 0.9
_ADAMW_STEP_SIZE = 0.2  # the usual root mean square of AdamW's steps, over their rate
# Each step's polynomial is the quintic nearest to 1 on the range that the step before leaves, as in
# Polar Express (Amsel et al., 2025). Singular values from 0.007 up end within about 0.4 of 1.
_NEWTON_SCHULZ = ((8.060, -22.733, 16.164), (3.740, -2.688, 0.500), (2.921, -2.110, 0.440))


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `[N, rows, columns]` near 1.

    With G = X X', a Newton-Schulz step is X = a X + (b G + c G G) X. It keeps the singular vectors,
    and takes each singular value s to a s + b s**3 + c s**5.
    """
    if matrices.shape[1] > matrices.shape[2]:  # G is smaller the other way round
        return _orthogonalise(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for a, b, c in _NEWTON_SCHULZ:
        gram = torch.bmm(x, x.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, polynomial, x, beta=a)
    return x


def _gradients_of(weights: list[Tensor]) -> list[Tensor]:
    return [weight.grad.to_dense() for weight in weights if weight.grad is not None]


class MuonAndAdamW:
    """Muon or AdamW on the matrices, and AdamW on the rest. A CUDA graph can hold its step.

    It acts as a torch optimiser but is none, since making one takes as long as loading torch.
    """

    def __init__(self, module: nn.Module, settings: LearnerSettings, device: torch.device) -> None:
        self._weights: list[Tensor] = list(module.parameters())
        self._settings = settings
        self._device = device
        self._rate = torch.zeros((), device=device)  # a graph would fix a plain number
        self.param_groups = [
            {"params": self._weights, "lr": self._rate, "initial_lr": settings.learning_rate}
        ]
        self.state: dict[Tensor, dict[str, Tensor]] = {}

    def _is_for_muon(self, weight: Tensor) -> bool:
        return weight.ndim >= 2 and self._settings.optimiser == "muon"

    def _slots(self, weight: Tensor) -> dict[str, Tensor]:
        """What the optimiser remembers about a weight, under torch's names. It begins at 0."""
        if weight in self.state:
            return self.state[weight]
        if self._is_for_muon(weight):
            self.state[weight] = {"momentum": torch.zeros_like(weight)}
        else:
            self.state[weight] = {
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
                "step": torch.zeros((), device=weight.device if weight.is_cuda else "cpu"),
            }
        return self.state[weight]

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, in one call for all the weights that are alike."""
        muons_by_shape = collections.defaultdict(list)
        adamws_matrices = []
        adamws_vectors = []
        for weight in self._weights:
            if weight.grad is None:
                continue
            if self._is_for_muon(weight):
                muons_by_shape[weight.shape].append(weight)
            elif weight.ndim >= 2:
                adamws_matrices.append(weight)
            else:
                adamws_vectors.append(weight)

        for matrices in muons_by_shape.values():
            self._muon(matrices)
        if adamws_matrices:
            self._adamw(adamws_matrices, self._settings.weight_decay)
        if adamws_vectors:
            self._adamw(adamws_vectors, weight_decay=0)

    def _muon(self, weights: list[Tensor]) -> None:
        """Step some matrices W of one shape, by their gradients G and momenta M:

            M = momentum * M + (1 - momentum) * G
            D = momentum * M + (1 - momentum) * G        (Nesterov's look ahead)
            W = (1 - rate * weight_decay) * W - rate * size * orthogonalised(D)

        `size` makes the step about as large as AdamW's, so that one rate serves both. A
        convolution's kernel counts as a matrix with one row for each output channel.
        """
        gradients = _gradients_of(weights)
        momenta = [self._slots(weight)["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        directions = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        orthogonal = _orthogonalise(directions.flatten(2).to(precision(self._device)))
        size = _ADAMW_STEP_SIZE * max(orthogonal.shape[1:]) ** 0.5
        # In place of `.to(...)`, this reuses memory that has the weights' type and layout.
        steps = directions.copy_(orthogonal.reshape(directions.shape)).mul_(size * self._rate)
        torch._foreach_mul_(weights, 1 - self._rate * self._settings.weight_decay)
        torch._foreach_sub_(weights, list(steps))

    def _adamw(self, weights: list[Tensor], weight_decay: float) -> None:
        slots = [self._slots(weight) for weight in weights]
        adamw(
            params=weights,
            grads=_gradients_of(weights),
            exp_avgs=[each["exp_avg"] for each in slots],
            exp_avg_sqs=[each["exp_avg_sq"] for each in slots],
            max_exp_avg_sqs=[],
            state_steps=[each["step"] for each in slots],
            lr=self._rate,
            weight_decay=weight_decay,
            beta1=0.9,
            beta2=0.99,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=self._device.type in {"cpu", "cuda"},
            capturable=self._device.type == "cuda",
        )

    def state_dict(self) -> dict[str, Any]:
        """The slots of each weight that has learned, by its place among all, frozen or not."""
        places = enumerate(self._weights)
        return {"state": {n: self.state[weight] for n, weight in places if weight in self.state}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a `state_dict`. Tensors that a CUDA graph may hold are overwritten in place."""
        for place, weight in enumerate(self._weights):
            if place not in saved["state"]:
                self.state.pop(weight, None)
                continue
            slots = self._slots(weight)
            for name, tensor in fitted(saved["state"][place], slots, "learner.optimiser").items():
                slots[name].copy_(tensor)
