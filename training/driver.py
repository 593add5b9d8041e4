"""Driver."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gobblers.agents.modules import plain_name
from gobblers.support.errors import GobblersError, quote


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
