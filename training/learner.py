"""The learner: gradient steps on the replay buffer, all on one device."""

import collections
import dataclasses
import functools
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint, with_symmetry
from gobblers.agents.modules import checked_tensors, fitted, load_module, to_arrays, weights_of
from gobblers.support import migrations
from gobblers.support.devices import falling_back, precision
from gobblers.support.errors import GobblersError, log, memory_for, quote
from gobblers.support.graphs import ReplayedStep
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import seeded
from gobblers.training.config import LearnerSettings
from gobblers.training.driver import Driver
from gobblers.training.loss import default_loss, log_policies
from gobblers.training.muon import MuonAndAdamW
from gobblers.training.recipe import Recipe
from gobblers.training.replay import Replay
from gobblers.training.state_dicts import packed, unpacked

_STREAM = 0  # of random numbers; self-play has 1
_STEPS_BEFORE_CAPTURE = 3  # in which torch chooses its kernels
_WARM_UP_STEPS = 30
_FINAL_RATE = 0.01
_COARSE = (torch.bfloat16, torch.float16)


class _ExactTanh(torch.overrides.TorchFunctionMode):
    """A tanh in bfloat16 is 1 beyond 3, and has no gradient by which the loss could undo that."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if call in (torch.tanh, Tensor.tanh) and args and args[0].dtype in _COARSE:
            args = (args[0].float(),)
        return call(*args, **kwargs or {})


def _checked_terms(terms: Any) -> dict[str, Tensor]:
    if not isinstance(terms, Mapping) or not terms:
        raise GobblersError(f"a loss must return a dict of scalar tensors, not {quote(terms)}")
    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.numel() != 1:
            raise GobblersError(f"the loss's term {quote(name)} must be a scalar tensor")
    if not any(term.requires_grad for term in terms.values()):
        raise GobblersError("the loss has no gradient: it is detached from all that learns")
    return {f"loss/{name}": term.reshape(()) for name, term in terms.items()}


class Learner:
    """A net, its loss and optimiser, and the exponential moving average (EMA) of its weights."""

    def __init__(
        self,
        first: Checkpoint,
        settings: LearnerSettings,
        device: torch.device,
        recipe: Recipe = Recipe(),  # noqa: B008 - a tuple
    ) -> None:
        # Samples and leaves come in the orientation that the net is to see.
        self._first, self._settings, self._device = with_symmetry(first, "none"), settings, device
        self._net, self._schedule = load_module(first).train(), recipe.schedule
        self._loss = default_loss if recipe.loss is None else recipe.loss
        self._loss_module = self._loss if isinstance(self._loss, nn.Module) else nn.Module()
        self._learned = nn.ModuleDict({"net": self._net, "loss": self._loss_module}).to(device)
        self.ema = {name: tensor.clone() for name, tensor in weights_of(self._net).items()}
        own = recipe.optimiser
        optimiser = own(self._net) if own else MuonAndAdamW(self._learned, settings, device)
        self._driver = Driver(optimiser, self._learned)
        runs_own_code = first.model is not None or self._loss is not default_loss
        can_graph = device.type == "cuda" and not own  # an optimiser may count in Python
        self._wants_graph = can_graph and (settings.graph_own_code or not runs_own_code)
        if can_graph and not self._wants_graph:
            log.info(
                "Your model or loss learns without a CUDA graph. If it keeps no state in Python, "
                "--learner.graph-own-code can make a small net's steps several times as fast."
            )
        self.steps = self._launched = 0
        self._step, self._progress = ReplayedStep(device, "learner"), torch.zeros((), device=device)
        self._sums = collections.defaultdict[str, Tensor](lambda: torch.zeros((), device=device))
        coarse = precision(device) == torch.bfloat16  # a cached cast would outlive an update
        kind = device.type if coarse else "cpu"  # not every kind of device has autocast
        self._autocast = torch.autocast(kind, torch.bfloat16, coarse, cache_enabled=False)

    def _gradient_step(self, replay: Replay) -> None:
        settings, calls = self._settings, list[dict[str, Tensor]]()
        batch = replay.sample(settings.batch, settings.augment)
        batch = batch._replace(value_weight=settings.value_weight, progress=self._progress)

        @torch.enable_grad()
        def backward() -> Tensor:
            self._learned.zero_grad()
            with self._autocast, _ExactTanh():
                outputs = self._net(batch.observations)
            logits, _ = checked_tensors(outputs, settings.batch)
            outputs = tuple(x.float() if getattr(x, "dtype", 0) in _COARSE else x for x in outputs)
            calls.append(_checked_terms(self._loss(outputs, batch)))
            loss = functools.reduce(torch.add, calls[-1].values())
            torch.autograd.backward(loss)
            grads = [w.grad.to_dense() for w in self._net.parameters() if w.grad is not None]
            self._last = logits.detach(), batch.legal, grads  # which a graph's replay writes again
            return loss

        self._driver.step(backward)
        for name, term in calls[0].items():  # an optimiser may call it several times
            self._sums[name] += term.detach()

    def _set_rate(self, progress: float) -> float:
        own, warmed_up = self._schedule, min(1, (self.steps + 1) / _WARM_UP_STEPS)
        factor = float(own(progress)) if own else warmed_up * max(1 - progress, _FINAL_RATE)
        if not 0 <= factor < math.inf:
            raise GobblersError(f"the schedule gave {factor}; it must be 0 or more")
        return self._driver.scale_rates(factor)

    @memory_for("a gradient step", "learner.batch", "net.width")
    def learn(
        self,
        replay: Replay,
        seed: tuple[int, ...],
        progress: float,
        wants_step: Callable[[int], bool],
    ) -> dict[str, Any]:
        """Take steps while `wants_step(taken)`, always on the same `replay`. Returns the points of
        its curves. The losses are tensors, since it does not wait for the device."""
        started, self._before = time.monotonic(), self._tensors()
        if not len(replay):
            return {"seconds/learner": 0.0}
        work, taken = functools.partial(self._gradient_step, replay), 0
        self._progress.fill_(progress)
        for total in self._sums.values():
            total.zero_()
        replay.drawn.fill_(self.steps * self._settings.batch)
        for_model = int(np.random.default_rng((*seed, _STREAM)).integers(2**63))
        with seeded(for_model, self._device), self._driver.training():
            while wants_step(taken):
                rate = self._set_rate(progress)
                if self._wants_graph and self._launched == _STEPS_BEFORE_CAPTURE:
                    instead = "The learner launches each operation by itself, as a CUDA graph fails"
                    with falling_back(self._device, instead):
                        self._step.capture(work)
                self._step(work)
                taken, self.steps, self._launched = taken + 1, self.steps + 1, self._launched + 1
        self._driver.check_holds(self._loss_module)
        self._update_ema()
        logits, legal, grads = self._last
        some = log_policies(logits[:512], legal[:512])
        return {
            "loss/policy_entropy": -(some.softmax(1) * some).sum(1).mean(),
            "learner/gradient_norm": nn.utils.get_total_norm(grads),
            "learner/steps": taken,
            "learner/learning_rate": rate,
            "seconds/learner": time.monotonic() - started,
        } | {name: total / taken for name, total in self._sums.items()}

    def _update_ema(self) -> None:
        """Early on the weights change too fast for an average to help, so its decay warms up."""
        decay = min(self._settings.ema_decay, 1 - 1 / (1 + self.steps / self._settings.steps / 10))
        for name, tensor in weights_of(self._net).items():
            ema = self.ema[name]
            if tensor.is_floating_point() and decay and not self._driver.averages:
                ema.copy_(torch.where(ema == tensor, ema, ema.lerp(tensor, 1 - decay)))  # keeps inf
            else:
                ema.copy_(tensor)

    def checkpoint(self) -> Checkpoint:
        return dataclasses.replace(self._first, weights=to_arrays(self.ema))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {f"weights/{name}": tensor for name, tensor in weights_of(self._net).items()}
        tensors |= {f"average/{name}": ema for name, ema in self.ema.items()}
        layout = packed([self._driver.state_dict(), self._loss_module.state_dict()], tensors)
        text = torch.frombuffer(bytearray(json.dumps(layout).encode()), dtype=torch.uint8)
        tensors |= {"layout.json": text, "steps": torch.tensor(self.steps)}
        return {name: tensor.detach().clone() for name, tensor in tensors.items()}

    def state(self) -> Tensors:
        """The weights, their EMA and the state of the optimiser and the loss, for `restore`."""
        return to_arrays(self._tensors())

    def undo(self) -> None:
        """Return to where the last `learn` began."""
        self.restore(to_arrays(self._before))

    def restore(self, state: Tensors) -> None:
        self.steps, taker = int(state["steps"]), "net.width and net.blocks, or the model"
        for part, tensors in (("weights/", weights_of(self._net)), ("average/", self.ema)):
            stored = {k.removeprefix(part): v for k, v in state.items() if k.startswith(part)}
            for name, tensor in fitted(stored, tensors, taker).items():
                tensors[name].copy_(tensor)
        if "layout.json" in state:
            optimiser, loss = unpacked(json.loads(state["layout.json"].tobytes()), state)
        else:
            optimiser = migrations.optimiser_state(state, [*self._net.parameters()], unpacked)
            loss = self._loss_module.state_dict()
        self._loss_module.load_state_dict(loss)
        self._driver.load_state_dict(optimiser)


def as_numbers(losses: dict[str, Any]) -> dict[str, float]:
    """Wait for the points that `learn` returned, and stop the run if one is NaN or infinite."""
    numbers = {name: float(value) for name, value in losses.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise GobblersError("the loss became NaN or infinite; try a lower learning rate")
    return numbers
