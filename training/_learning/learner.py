"""The learner: gradient steps on the replay buffer, all on one device."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers._base import GobblersError, Tensors, users_code
from gobblers.agents._nets import Checkpoint, check_fit, checked_outputs, module_for, to_arrays
from gobblers.training._learning.device import mixed_precision, precision
from gobblers.training._learning.muon import Muon
from gobblers.training._learning.replay import Replay
from gobblers.training._learning.settings import LearnerSettings

SCALARS = ("loss/policy", "loss/value", "loss/policy_entropy", "learner/gradient_norm")
_WARM_UP_STEPS = 30
_FINAL_RATE = 0.01


def learning_rate(peak: float, step: int, progress: float) -> float:
    """The rate at a step, with `progress` (0 to 1) of the budget spent."""
    return peak * min(1, (step + 1) / _WARM_UP_STEPS) * max(1 - progress, _FINAL_RATE)


class Learner:
    """A net, its optimisers, and the exponential moving average (EMA) of its weights."""

    def __init__(self, first: Checkpoint, settings: LearnerSettings, device: torch.device) -> None:
        # Samples and leaves come in the orientation that the net is to see.
        self._first = dataclasses.replace(first, average_symmetries=False, canonical=False)
        self._settings, self._device = settings, device
        self._net = module_for(self._first).to(device).train()
        self._ema = {name: tensor.clone() for name, tensor in self._net.state_dict().items()}
        self._steps = 0
        self._parameters = [weight for weight in self._net.parameters() if weight.requires_grad]
        if not self._parameters:
            raise GobblersError("the model has no parameter to learn")
        matrices = [weight for weight in self._parameters if weight.ndim >= 2]
        biases = [weight for weight in self._parameters if weight.ndim < 2]
        decay, fused = settings.weight_decay, device.type in {"cpu", "cuda"}
        adamw = functools.partial(torch.optim.AdamW, betas=(0.9, 0.99), fused=fused)
        self._optimisers: list[torch.optim.Optimizer] = [
            adamw([{"params": biases}], weight_decay=0),
            Muon(matrices, decay, precision(device))
            if settings.optimiser == "muon"
            else adamw([{"params": matrices}], weight_decay=decay),
        ]

    def rate(self, progress: float) -> float:
        """The next step's learning rate."""
        return learning_rate(self._settings.learning_rate, self._steps, progress)

    def _step(self, observations: Tensor, policies: Tensor, values: Tensor, rate: float) -> Tensor:
        with mixed_precision(self._device):
            logits, predictions = checked_outputs(self._net(observations), len(values))
        targets = policies.float()  # -1 where the action is illegal
        log_policies = (logits.float().clamp(min=-1e4) + 1e4 * targets.clamp(max=0)).log_softmax(1)
        policy_loss = -(targets.clamp(min=0) * log_policies).sum() / len(values)
        value_loss = (predictions.float() - values).square().mean()
        torch.autograd.backward(policy_loss + self._settings.value_weight * value_loss)
        gradients = [weight.grad for weight in self._parameters if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            some = log_policies[:64]
            entropy = -(some.softmax(1) * some).sum(1).mean()
            return torch.stack([policy_loss, value_loss, entropy, norm])

    def learn(
        self,
        replay: Replay,
        rng: np.random.Generator,
        progress: float,
        wants_step: Callable[[int], bool],
    ) -> Tensor:
        """Take steps while `wants_step(taken)`. Returns each one's `SCALARS`, without waiting."""
        settings = self._settings
        losses: list[Tensor] = []
        while wants_step(len(losses)):
            batch = replay.sample(settings.batch, rng, settings.augment)
            with users_code("the model") if self._first.shape is None else contextlib.nullcontext():
                losses.append(self._step(*batch, self.rate(progress)))
            self._steps += 1
        # Early on the weights change too fast for an average to help.
        decay = min(settings.averaging, 1 - 1 / (1 + self._steps / settings.steps / 10))
        for name, tensor in self._net.state_dict().items():
            if tensor.is_floating_point() and decay:
                ema = self._ema[name]  # a buffer may hold infinities, which no mean can keep
                ema.copy_(torch.where(ema == tensor, ema, ema.lerp(tensor, 1 - decay)))
            else:
                self._ema[name].copy_(tensor)
        return torch.stack(losses)

    def playing_weights(self) -> dict[str, Tensor]:
        """The EMA of the parameters and buffers, on the device."""
        return self._ema

    def checkpoint(self) -> Checkpoint:
        """A copy of the EMA."""
        return dataclasses.replace(self._first, weights=to_arrays(self._ema))

    def state(self) -> Tensors:
        """All that `restore` needs."""
        tensors = {f"weights/{name}": tensor for name, tensor in self._net.state_dict().items()}
        tensors |= {f"average/{name}": ema for name, ema in self._ema.items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser{number}/{index}/{k}": v for k, v in slots.items()}
        return {**to_arrays(tensors), "steps": np.array(self._steps)}

    def restore(self, state: Tensors) -> None:
        """Return to a saved state."""
        self._steps = int(state["steps"])
        for part, tensors in (("weights/", self._net.state_dict()), ("average/", self._ema)):
            stored = {k.removeprefix(part): v for k, v in state.items() if k.startswith(part)}
            check_fit(
                stored, tensors, "net.width and net.blocks" if self._first.shape else "the model"
            )
            for name, tensor in tensors.items():
                tensor.copy_(torch.tensor(stored[name]))
        for number, optimiser in enumerate(self._optimisers):
            slots: dict[int, dict[str, Tensor]] = {}
            for name, array in state.items():
                if name.startswith(f"optimiser{number}/"):
                    _, index, slot = name.split("/")
                    slots.setdefault(int(index), {})[slot] = torch.tensor(array)
            if any(("momentum" in slot) != isinstance(optimiser, Muon) for slot in slots.values()):
                raise GobblersError("it was trained with another learner.optimiser")
            optimiser.load_state_dict({**optimiser.state_dict(), "state": slots})


def wait_for(losses: Tensor | None, counts: Any) -> tuple[dict[str, float], list[int]]:
    """The mean of an iteration's `SCALARS`, and self-play's counts: the one wait for the device.

    It stops the run if the losses are not numbers.
    """
    means: Any = [] if losses is None else losses.mean(0)
    if isinstance(counts, Tensor) and isinstance(means, Tensor):
        both = torch.cat([means.double(), counts.double()]).tolist()
        means, counts = both[: len(SCALARS)], both[len(SCALARS) :]
    means, counts = (part if isinstance(part, list) else part.tolist() for part in (means, counts))
    if not all(map(math.isfinite, means)):
        raise GobblersError("the loss became NaN or infinite; try a lower learning rate")
    return dict(zip(SCALARS, means, strict=False)), list(map(int, counts))
