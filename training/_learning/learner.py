"""The learner: gradient steps on the replay buffer, all on one device."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gobblers._base import GobblersError, Tensors
from gobblers.agents._nets import Checkpoint, Net
from gobblers.training._learning.device import mixed_precision, precision, upload
from gobblers.training._learning.muon import Muon
from gobblers.training._learning.replay import Replay
from gobblers.training._learning.settings import LearnerSettings

LOSSES = ("loss/policy", "loss/value", "loss/policy_entropy")
_WARM_UP_STEPS = 30
_FINAL_RATE = 0.01


def learning_rate(peak: float, step: int, progress: float) -> float:
    """The rate at a step, with `progress` (0 to 1) of the budget spent."""
    return peak * min(1, (step + 1) / _WARM_UP_STEPS) * max(1 - progress, _FINAL_RATE)


class Learner:
    """A net, its optimisers, and the exponential moving average (EMA) of its weights."""

    def __init__(self, first: Checkpoint, settings: LearnerSettings, device: torch.device) -> None:
        self._settings, self._device, self._shape = settings, device, first.shape
        self._net = Net(first).to(device)
        self._weights = dict(self._net.named_parameters())
        self._ema = {name: w.detach().clone() for name, w in self._weights.items()}
        self._steps = 0
        matrices = [weight for weight in self._weights.values() if weight.ndim == 2]
        biases = [weight for weight in self._weights.values() if weight.ndim == 1]
        decay, fused = settings.weight_decay, device.type in {"cpu", "cuda"}
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(biases, betas=(0.9, 0.99), weight_decay=0, fused=fused),
            Muon(matrices, decay, precision(device))
            if settings.optimiser == "muon"
            else torch.optim.AdamW(matrices, betas=(0.9, 0.99), weight_decay=decay, fused=fused),
        ]

    def _step(self, pieces: Tensor, policies: Tensor, values: Tensor, rate: float) -> Tensor:
        with mixed_precision(self._device):
            logits, predictions = self._net(pieces)
        targets = policies.float()
        log_policies = logits.add(targets.clamp(max=0), alpha=1e4).log_softmax(1)  # illegal is -1
        policy_loss = -(targets.clamp_(min=0) * log_policies).sum() / len(values)
        value_loss = (predictions - values).square().mean()
        torch.autograd.backward(policy_loss + self._settings.value_weight * value_loss)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            some = log_policies[:64]
            return torch.stack([policy_loss, value_loss, -(some.softmax(1) * some).sum(1).mean()])

    def learn(
        self,
        replay: Replay,
        rng: np.random.Generator,
        progress: float,
        wants_step: Callable[[int], bool],
    ) -> Tensor:
        """Take steps while `wants_step(taken)`. Returns each one's `LOSSES`, without waiting."""
        settings = self._settings
        losses: list[Tensor] = []
        while wants_step(len(losses)):
            rate = learning_rate(settings.learning_rate, self._steps, progress)
            losses.append(self._step(*replay.sample(settings.batch, rng, settings.augment), rate))
            self._steps += 1
        # Early on the weights change too fast for an average to help.
        decay = min(settings.averaging, 1 - 1 / (1 + self._steps / settings.steps / 10))
        for name, ema in self._ema.items():
            ema.lerp_(self._weights[name].detach(), 1 - decay)
        return torch.stack(losses)

    def checkpoint(self) -> Checkpoint:
        """A copy of the EMA."""
        weights = {name: w.to("cpu", copy=True).numpy() for name, w in self._ema.items()}
        return Checkpoint(self._shape, weights)

    def state(self) -> Tensors:
        """All that `restore` needs."""
        tensors = {f"weights/{name}": weight.detach() for name, weight in self._weights.items()}
        tensors |= {f"average/{name}": ema for name, ema in self._ema.items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{k}": v for k, v in slots.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        return {**arrays, "steps": np.array(self._steps)}

    def restore(self, state: Tensors) -> None:
        """Return to a saved state."""
        self._steps = int(state["steps"])
        for name, weight in self._weights.items():
            weight.detach().copy_(upload(state[f"weights/{name}"], self._device))
            self._ema[name].copy_(upload(state[f"average/{name}"], self._device))
        for number, optimiser in enumerate(self._optimisers):
            slots: dict[int, dict[str, Tensor]] = {}
            for name, array in state.items():
                if name.startswith(f"optimiser{number}/"):
                    _, index, slot = name.split("/")
                    slots.setdefault(int(index), {})[slot] = torch.tensor(array)
            optimiser.load_state_dict({**optimiser.state_dict(), "state": slots})


def read_losses(losses: Tensor) -> dict[str, float]:
    """Wait for an iteration's losses, and stop the run if they are not numbers."""
    numbers = dict(zip(LOSSES, losses.mean(0).tolist(), strict=True))
    if not all(map(math.isfinite, numbers.values())):
        raise GobblersError("the loss became NaN or infinite; try a lower learning rate")
    return numbers
