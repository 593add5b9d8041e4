"""The optimisers and their learning rate: Muon and AdamW, or a user's own.

Muon is Keller Jordan's (2024). Ours orthogonalises the layers of one shape in one batched call.
`torch.optim.Muon` takes one matrix at a time and always in bfloat16, which many CPUs emulate.
"""

import inspect
import itertools
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from gobblers.devices import precision
from gobblers.errors import GobblersError, quote
from gobblers.files import Tensors
from gobblers.training.config import LearnerSettings
from gobblers.training.recipe import Recipe

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan's coefficients
_ITERATIONS = 4


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix in `[N, rows, columns]` near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def muon(
    matrices: list[Tensor],
    gradients: list[Tensor],
    momenta: list[Tensor],
    rate: Tensor,
    weight_decay: float,
    dtype: torch.dtype,
) -> None:
    """A step of Nesterov momentum that is a nearly orthogonal matrix, about as large as AdamW's.

    The matrices have one shape. A convolution's kernel has one row for each output channel.
    """
    torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
    directions = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
    updates = _orthogonalise(directions.flatten(2).to(dtype))
    size = 0.2 * max(updates.shape[1:]) ** 0.5 * rate
    directions.copy_(updates.reshape(directions.shape)).mul_(size)
    torch._foreach_mul_(matrices, 1 - rate * weight_decay)
    torch._foreach_sub_(matrices, list(directions))


_WARM_UP_STEPS = 30
_FINAL_RATE = 0.01
_ADAMW: Any = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "amsgrad": False, "maximize": False}


def learning_rate(peak: float, step: int, progress: float) -> float:
    """The rate at a step, with `progress` (0 to 1) of the budget spent."""
    return peak * min(1, (step + 1) / _WARM_UP_STEPS) * max(1 - progress, _FINAL_RATE)


def _slots(weight: Tensor, by_muon: bool) -> dict[str, Tensor]:
    """What an optimiser remembers of a weight. It lies in memory as the weight does, since fused
    kernels walk both by their addresses."""
    if by_muon:
        return {"momentum": torch.zeros_like(weight)}
    step = torch.zeros((), device=weight.device if weight.is_cuda else "cpu")
    return {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")} | {"step": step}


class Optimisers:
    """Ours: Muon or AdamW on the matrices, and AdamW on the rest. A CUDA graph can hold them.

    They are functions, because making a torch optimiser takes as long as loading torch."""

    fits_a_graph = True

    def __init__(self, net: nn.Module, settings: LearnerSettings, recipe: Recipe) -> None:
        weights = [each for each in net.parameters() if each.requires_grad]
        if not weights:
            raise GobblersError("the model has no parameter to learn")
        self._schedule, self._peak = recipe.schedule, settings.learning_rate
        self._device, self._decay = weights[0].device, settings.weight_decay
        self._rate = torch.zeros((), device=self._device)  # a graph would fix a plain number
        self._by_muon, shapes = settings.optimiser == "muon", [each.shape for each in weights]
        matrices = [each for each in weights if each.ndim >= 2]
        if self._by_muon:
            matrices.sort(key=lambda each: shapes.index(each.shape))
        self._groups = (
            {each: _slots(each, False) for each in weights if each.ndim < 2},
            {each: _slots(each, self._by_muon) for each in matrices},
        )

    def _scheduled(self, peak: float, step: int, progress: float) -> float:
        if self._schedule is None:
            return learning_rate(peak, step, progress)
        factor = float(self._schedule(progress))
        if not 0 <= factor < math.inf:
            raise GobblersError(
                f"the schedule gave {factor} at {progress:.3g}; it must be 0 or more"
            )
        return peak * factor

    def set_rate(self, step: int, progress: float) -> float:
        """Set the learning rate of the next step, and return it."""
        self._rate.fill_(rate := self._scheduled(self._peak, step, progress))
        return rate

    def step(self, backward: Callable[[], Tensor]) -> None:
        """Have `backward` compute the loss and its gradients, and apply them."""
        backward()
        with torch.no_grad():
            vectors, matrices = (
                [
                    (w, w.grad.to_dense(), *own.values())
                    for w, own in group.items()
                    if w.grad is not None
                ]
                for group in self._groups
            )
            self._adamw(vectors, 0)
            if not self._by_muon:
                self._adamw(matrices, self._decay)
                return
            for _, alike in itertools.groupby(matrices, lambda row: row[0].shape):
                weights, gradients, momenta = map(list, zip(*alike, strict=True))
                muon(weights, gradients, momenta, self._rate, self._decay, precision(self._device))

    def _adamw(self, rows: list[tuple[Tensor, ...]], decay: float) -> None:
        if rows:
            weights, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
            fused, on_cuda = self._device.type in {"cpu", "cuda"}, self._device.type == "cuda"
            rate, tensors = self._rate, (weights, gradients, means, squares, list[Tensor](), steps)
            adamw(*tensors, lr=rate, weight_decay=decay, fused=fused, capturable=on_cuda, **_ADAMW)

    def tensors(self) -> dict[str, Tensor]:
        """The optimisers' state by name, for `restore`."""
        return {
            f"optimiser{number}/{index}/{name}": slot
            for number, group in enumerate(self._groups)
            for index, slots in enumerate(group.values())
            for name, slot in slots.items()
        }

    def restore(self, state: Tensors) -> None:
        """Return to a saved state, which may lack the slots of a weight that has not learned."""
        slots = self.tensors()
        if any(name.startswith("optimiser") and name not in slots for name in state):
            raise GobblersError("it was trained with another learner.optimiser")
        for name, slot in slots.items():
            slot.copy_(torch.tensor(state.get(name, 0)))


def _packed(value: Any, tensors: dict[str, Tensor]) -> Any:
    """A state for JSON, in which each container is tagged and each tensor named."""
    if isinstance(value, Tensor) and value.is_sparse:  # as it is: the order of its sums matters
        parts = [value._indices(), value._values(), list(value.shape), value.is_coalesced()]
        return {"sparse": _packed(parts, tensors)}
    if isinstance(value, Tensor):
        tensors[name := f"optimiser/{len(tensors)}"] = value
        return {"tensor": [name, str(value.dtype).removeprefix("torch.")]}
    if isinstance(value, dict):
        return {"dict": [[_packed(part, tensors) for part in item] for item in value.items()]}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [_packed(item, tensors) for item in value]}
    if not isinstance(value, int | float | str | np.generic | None):
        raise GobblersError(f"the optimiser's state holds {quote(value)}, which cannot be saved")
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any, arrays: Tensors) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "sparse":
        *parts, coalesced = _unpacked(content, arrays)
        return torch.sparse_coo_tensor(*parts, is_coalesced=coalesced, check_invariants=True)
    if kind == "tensor":
        name, dtype = content
        return torch.tensor(arrays[name], dtype=getattr(torch, dtype))
    if kind == "dict":
        return {_unpacked(key, arrays): _unpacked(item, arrays) for key, item in content}
    return (list if kind == "list" else tuple)(_unpacked(item, arrays) for item in content)


def _has_a_layout(slot: Tensor, weight: Tensor) -> bool:
    return slot.ndim > 1 and slot.shape == weight.shape and not slot.is_sparse


class UsersOptimiser(Optimisers):
    """Any torch optimiser. It may count in Python, which a CUDA graph would not repeat."""

    fits_a_graph = False

    def __init__(self, net: nn.Module, settings: LearnerSettings, recipe: Recipe) -> None:
        assert recipe.optimiser
        self._own, self._schedule = recipe.optimiser(net), recipe.schedule
        if not isinstance(self._own, torch.optim.Optimizer):
            raise GobblersError(f"optimiser must return a torch optimiser, not {quote(self._own)}")
        moved = {weight for group in self._own.param_groups for weight in group["params"]}
        if moved.isdisjoint(net.parameters()):
            raise GobblersError("the optimiser must be made from the module that it is given")
        self._peaks = [float(group.get("lr") or 0) for group in self._own.param_groups]

    def set_rate(self, step: int, progress: float) -> float:
        factor = self._scheduled(1, step, progress)
        for group, peak in zip(self._own.param_groups, self._peaks, strict=True):
            if peak:
                group["lr"] = peak * factor
        return self._peaks[0] * factor

    def step(self, backward: Callable[[], Tensor]) -> None:
        """It gets `backward` as its closure, which L-BFGS and the like call again."""
        ready = [backward()]
        if inspect.signature(self._own.step).parameters:
            self._own.step(lambda: ready.pop() if ready else backward())
        else:
            self._own.step()

    def tensors(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        layout = [type(self._own).__name__, _packed(self._own.state_dict(), tensors)]
        text = bytearray(json.dumps(layout).encode())
        return tensors | {"optimiser.json": torch.frombuffer(text, dtype=torch.uint8)}

    def restore(self, state: Tensors) -> None:
        kind, layout = json.loads(state["optimiser.json"].tobytes())
        if kind != type(self._own).__name__:
            raise GobblersError(f"it was trained with another optimiser, {quote(kind)}")
        saved = _unpacked(layout, state)
        self._own.load_state_dict(saved)
        weights = [weight for group in self._own.param_groups for weight in group["params"]]
        for index, slots in saved["state"].items():  # torch has changed types, and left layouts
            loaded = self._own.state[weight := weights[index]]
            for name, slot in slots.items():
                if isinstance(slot, str):
                    loaded[name] = slot
                elif isinstance(slot, Tensor) and _has_a_layout(slot, weight):
                    loaded[name] = torch.empty_like(weight, dtype=slot.dtype).copy_(slot)
                elif isinstance(slot, Tensor):
                    loaded[name] = slot.to(loaded[name].device)
