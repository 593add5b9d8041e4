"""How the learner schedules, steps, saves and restores an optimiser, ours or any user's.

It goes by torch's protocols alone, which `docs/reference.md` lists.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gobblers.agents.modules import plain_name
from gobblers.support.errors import GobblersError, quote


def _takes_closure(optimiser: Any) -> bool:
    """Whether `step` gets a closure. Of torch's own only L-BFGS needs one, and that is the one
    whose closure has no default. Another package's gets one if it can take it."""
    arguments = inspect.signature(optimiser.step).parameters.values()
    if type(optimiser).__module__.startswith("torch.optim."):
        return any(argument.default is argument.empty for argument in arguments)
    return len(arguments) > 0


def _options_of(group: dict[str, Any]) -> dict[str, str]:
    """A parameter group's options, as text that tells whether one was edited."""
    return {name: repr(value) for name, value in group.items() if name not in {"params", "lr"}}


class Driver:
    """Drives an optimiser of the `learned` module's parameters."""

    def __init__(self, optimiser: Any, learned: nn.Module) -> None:
        if not hasattr(optimiser, "param_groups"):
            raise GobblersError(f"optimiser must return a torch optimiser, not {quote(optimiser)}")
        self._optimiser = optimiser
        self._names: dict[Tensor, str] = {
            weight: plain_name(name) for name, weight in learned.named_parameters()
        }
        self._takes_closure = _takes_closure(optimiser)
        # A schedule-free optimiser averages the weights itself, and shows that point after `eval`.
        self.averages = hasattr(optimiser, "eval")
        if self.averages:
            optimiser.eval()
        self.scale_rates(1)
        self._first_options = [_options_of(group) for group in optimiser.param_groups]

    def _weights(self) -> list[Tensor]:
        return [weight for group in self._optimiser.param_groups for weight in group["params"]]

    def _names_by_group(self) -> list[list[str]]:
        if not self._names.keys() >= set(self._weights()):
            advice = "the module that it is given, which is a copy of yours, or from a loss module"
            raise GobblersError(f"an optimiser takes weights only from {advice}")
        groups = self._optimiser.param_groups
        return [[self._names[weight] for weight in group["params"]] for group in groups]

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """The block in which steps are taken. Outside it, an optimiser that `averages` holds the
        weights at its evaluation point."""
        with contextlib.ExitStack() as stack:
            if self.averages:
                self._optimiser.train()
                stack.callback(self._optimiser.eval)
            yield

    def scale_rates(self, factor: float) -> float:
        """Set each group's rate to its first times the factor, as torch's schedulers do, and return
        the first group's."""
        for group in self._optimiser.param_groups:
            if "initial_lr" not in group:
                group["initial_lr"] = float(group.get("lr") or 0)
            if isinstance(group.get("lr"), Tensor):
                group["lr"].fill_(group["initial_lr"] * factor)
            elif group["initial_lr"]:  # some optimisers have no rate
                group["lr"] = group["initial_lr"] * factor
        return float(self._optimiser.param_groups[0]["initial_lr"] * factor)

    def check_holds(self, loss: nn.Module) -> None:
        """Refuse a loss with a weight that gets a gradient, but is not the optimiser's."""
        for name, weight in loss.named_parameters():
            if weight.grad is not None and weight not in set(self._weights()):
                raise GobblersError(f"give the loss's {quote(name)} to the optimiser, or freeze it")

    def update(self, loss: Tensor, recompute: Callable[[], Tensor]) -> None:
        """Step the weights by the gradients of `loss`, which are there already.

        Some optimisers read those, and also call a closure for the gradients at other points.
        `recompute` finds them, unless no weight and no gradient has changed since the first time.
        """
        if not self._takes_closure:
            self._optimiser.step()
            return
        first_point = self._weights_and_gradients()

        def closure() -> Tensor:
            is_unchanged = torch.equal(first_point, self._weights_and_gradients())
            return loss if is_unchanged else recompute()

        self._optimiser.step(closure)

    def _weights_and_gradients(self) -> Tensor:
        weights = self._weights()
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        return torch.cat([tensor.detach().to_dense().flatten() for tensor in weights + gradients])

    def state_dict(self) -> dict[str, Any]:
        """The optimiser's state, with what is needed to tell whether it fits another."""
        return {
            "kind": type(self._optimiser).__name__,
            "state": self._optimiser.state_dict(),
            "groups": self._names_by_group(),
            "made": self._first_options,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        """Return to a `state_dict`. Options that were edited since keep their new values."""
        if saved["kind"] != type(self._optimiser).__name__:
            raise GobblersError(f"it was trained with another optimiser, {quote(saved['kind'])}")
        groups_as_made = [dict(group) for group in self._optimiser.param_groups]
        self._add_groups(saved["groups"][len(groups_as_made) :])
        if saved["groups"] != self._names_by_group():
            raise GobblersError("its optimiser had other parameters or groups; use --init instead")
        self._optimiser.load_state_dict(saved["state"])
        self._keep_edited_options(groups_as_made, first_options_then=saved["made"])
        self._mend_slots(saved["state"].get("state", {}))

    def _add_groups(self, added: list[list[str]]) -> None:
        """Add again the groups, by their weights' names, that joined in the course of the run."""
        weights = {name: weight for weight, name in self._names.items()}
        for names in added:
            held = {name for group in self._names_by_group() for name in group}
            if held.isdisjoint(names):
                thawed = [weights[name].requires_grad_() for name in names]
                self._optimiser.add_param_group({"params": thawed})

    def _keep_edited_options(
        self, groups_as_made: list[dict[str, Any]], first_options_then: list[dict[str, str]]
    ) -> None:
        """Loading has put every option back, counters too. Undo that for the options that the
        user's code now gives other first values than it did then."""
        for number, then in enumerate(first_options_then[: len(self._first_options)]):
            group = self._optimiser.param_groups[number]
            for name, now in self._first_options[number].items():
                if name not in group or then.get(name, now) != now:
                    group[name] = groups_as_made[number][name]

    def _mend_slots(self, saved: dict[int, dict[str, Any]]) -> None:
        """Undo what torch's loading does to the slots that an optimiser keeps for each weight.

        It casts a tensor to its weight's type, and takes text for a sequence. It also leaves the
        memory's layout as it was stored, where a fused kernel needs the weight's.
        """
        for place, weight in enumerate(self._weights()):
            for name, stored in saved.get(place, {}).items():
                slots = self._optimiser.state[weight]
                if isinstance(stored, str):
                    slots[name] = stored
                elif isinstance(stored, Tensor) and name in slots:
                    is_alike = stored.shape == weight.shape and stored.ndim and not stored.is_sparse
                    model = weight if is_alike else slots[name]
                    slots[name] = torch.empty_like(model, dtype=stored.dtype).copy_(stored)
