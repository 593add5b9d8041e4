"""Our optimiser, Muon with AdamW, and how the learner drives it or any other.

Muon is Keller Jordan's (2024). Ours orthogonalises the layers of one shape in one batched call.
`torch.optim.Muon` takes one matrix at a time and always in bfloat16, which many CPUs emulate.
"""

import collections
import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from gobblers.agents.modules import fitted, plain_name
from gobblers.devices import precision
from gobblers.errors import GobblersError, quote
from gobblers.files import Tensors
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


class Driver:
    """Schedules, steps, saves and restores any optimiser of the `learned` module's parameters."""

    def __init__(self, optimiser: Any, learned: nn.Module) -> None:
        if not hasattr(optimiser, "param_groups"):
            raise GobblersError(f"optimiser must return a torch optimiser, not {quote(optimiser)}")
        self._optimiser = optimiser
        self._names = {weight: plain_name(name) for name, weight in learned.named_parameters()}
        takes = inspect.signature(optimiser.step).parameters.values()
        torchs = type(optimiser).__module__.startswith("torch.optim.")  # of which L-BFGS needs one
        self._takes_closure = any(not torchs or each.default is each.empty for each in takes)
        self.averages = hasattr(optimiser, "eval")  # as a schedule-free one does
        if self.averages:
            optimiser.eval()
        self.scale_rates(1)
        self._made = [
            {name: repr(value) for name, value in group.items() if name not in {"params", "lr"}}
            for group in optimiser.param_groups
        ]

    def _weights(self) -> list[Tensor]:
        return [weight for group in self._optimiser.param_groups for weight in group["params"]]

    def _groups(self) -> list[list[str]]:
        if not self._names.keys() >= set(self._weights()):
            raise GobblersError("an optimiser takes weights from the module or a loss module only")
        return [[self._names[w] for w in each["params"]] for each in self._optimiser.param_groups]

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """An optimiser that `averages` holds the weights at its evaluation point outside this."""
        with contextlib.ExitStack() as stack:
            if self.averages:
                self._optimiser.train()
                stack.callback(self._optimiser.eval)
            yield

    def scale_rates(self, factor: float) -> float:
        """Set each group's rate as torch's schedulers do, and return the first group's."""
        for group in self._optimiser.param_groups:
            if "initial_lr" not in group:
                group["initial_lr"] = float(group.get("lr") or 0)
            if isinstance(group.get("lr"), Tensor):
                group["lr"].fill_(group["initial_lr"] * factor)
            elif group["initial_lr"]:
                group["lr"] = group["initial_lr"] * factor
        return float(self._optimiser.param_groups[0]["initial_lr"] * factor)

    def check_holds(self, loss: nn.Module) -> None:
        for name, weight in loss.named_parameters():
            if weight.grad is not None and weight not in set(self._weights()):
                raise GobblersError(f"give the loss's {quote(name)} to the optimiser, or freeze it")

    def _point(self) -> Tensor:
        tensors = (t for weight in self._weights() for t in (weight, weight.grad) if t is not None)
        return torch.cat([tensor.detach().to_dense().flatten() for tensor in tensors])

    def step(self, backward: Callable[[], Tensor]) -> None:
        """Some optimisers read the gradients before they call their closure, so `backward` comes
        first. The closure repeats it, unless no weight and no gradient has changed since."""
        loss = backward()
        if not self._takes_closure:
            self._optimiser.step()
            return
        point = self._point()
        self._optimiser.step(lambda: loss if torch.equal(point, self._point()) else backward())

    def state_dict(self) -> dict[str, Any]:
        """The optimiser's state, with what is needed to tell whether it fits another."""
        kind, state = type(self._optimiser).__name__, self._optimiser.state_dict()
        return {"kind": kind, "state": state, "groups": self._groups(), "made": self._made}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a `state_dict`. Options that were edited since keep their new values."""
        optimiser, fresh = self._optimiser, [dict(group) for group in self._optimiser.param_groups]
        if saved["kind"] != type(optimiser).__name__:
            raise GobblersError(f"it was trained with another optimiser, {quote(saved['kind'])}")
        weights = {name: weight for weight, name in self._names.items()}
        for added in saved.get("groups", [])[len(fresh) :]:  # while the run was under way
            if not set(added) & {name for group in self._groups() for name in group}:
                optimiser.add_param_group({"params": [weights[n].requires_grad_() for n in added]})
        if saved.get("groups", self._groups()) != self._groups():
            raise GobblersError("its optimiser had other parameters or groups; use --init instead")
        optimiser.load_state_dict(state := saved["state"])
        made = zip(optimiser.param_groups, fresh, self._made, saved["made"], strict=False)
        for group, options, now, then in made:
            group |= {k: options[k] for k in now if k not in group or then.get(k, now[k]) != now[k]}
        # torch casts each slot to its weight's type. A fused kernel needs the weight's layout too.
        for place, weight in enumerate(self._weights()):
            for name, slot in state.get("state", {}).get(place, {}).items():
                if isinstance(slot, Tensor) and name in (slots := optimiser.state[weight]):
                    alike = slot.shape == weight.shape and slot.ndim and not slot.is_sparse
                    like = weight if alike else slots[name]
                    slots[name] = torch.empty_like(like, dtype=slot.dtype).copy_(slot)
                elif isinstance(slot, str):  # which torch takes for a sequence
                    optimiser.state[weight][name] = slot


def packed(value: Any, tensors: dict[str, Tensor]) -> Any:
    """A `state_dict` for JSON: each container is tagged, and each tensor put into `tensors`."""
    if isinstance(value, Tensor) and value.is_sparse:  # as it is: the order of its sums matters
        parts = [value._indices(), value._values(), list(value.shape), value.is_coalesced()]
        return {"sparse": packed(parts, tensors)}
    if isinstance(value, Tensor):
        tensors[name := f"optimiser/{len(tensors)}"] = value
        return {"tensor": [name, str(value.dtype).removeprefix("torch.")]}
    if isinstance(value, dict):
        return {"dict": [[packed(part, tensors) for part in item] for item in value.items()]}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [packed(item, tensors) for item in value]}
    if not isinstance(value, int | float | str | np.generic | None):
        raise GobblersError(f"a state_dict holds {quote(value)}, which cannot be saved")
    return value.item() if isinstance(value, np.generic) else value


def unpacked(value: Any, arrays: Tensors) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "sparse":
        *parts, coalesced = unpacked(content, arrays)
        return torch.sparse_coo_tensor(*parts, is_coalesced=coalesced, check_invariants=True)
    if kind == "tensor":
        name, dtype = content
        return torch.tensor(arrays[name], dtype=getattr(torch, dtype))
    if kind == "dict":
        return {unpacked(key, arrays): unpacked(item, arrays) for key, item in content}
    return (list if kind == "list" else tuple)(unpacked(item, arrays) for item in content)
