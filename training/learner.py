"""The learner: gradient steps on the replay buffer, all on one device."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers.agents.checkpoint import Checkpoint, with_symmetry
from gobblers.agents.modules import checked_tensors, fitted, load_module, to_arrays, weights_of
from gobblers.devices import ReplayedStep, mixed_precision, seeded, trial_failure
from gobblers.display import log
from gobblers.errors import GobblersError, is_out_of_memory, memory_for, one_line, quote
from gobblers.files import Tensors
from gobblers.training.config import LearnerSettings
from gobblers.training.loss import Batch, default_loss, log_policies
from gobblers.training.optimisers import Optimisers, UsersOptimiser
from gobblers.training.recipe import Recipe
from gobblers.training.replay import Replay

_BATCHES, _MODEL = 0, 2  # streams of random numbers; self-play has 1
_STEPS_BEFORE_CAPTURE = 3  # in which torch chooses its kernels
_SATURATION_WEIGHT = 0.1
_OURS = Recipe()


def _in_float32(output: Any) -> Any:
    """Whatever precision the model ran in, the loss is computed outside it."""
    coarse = isinstance(output, Tensor) and output.dtype in {torch.bfloat16, torch.float16}
    return output.float() if coarse else output


def _checked_terms(terms: Any) -> dict[str, Tensor]:
    if not isinstance(terms, Mapping) or not terms:
        raise GobblersError(f"a loss must return a dict of scalar tensors, not {quote(terms)}")
    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.numel() != 1:
            kind = f"of shape {list(term.shape)}" if isinstance(term, Tensor) else quote(term)
            raise GobblersError(
                f"the loss's term {quote(name)} must be a scalar tensor; it is {kind}"
            )
    if not any(term.requires_grad for term in terms.values()):
        raise GobblersError(
            "the loss has no gradient: the model's outputs, or the loss's terms, are detached "
            "from every parameter that learns"
        )
    return {f"loss/{name}": term.reshape(()) for name, term in terms.items()}


class Learner:
    """A net, its optimisers, and the exponential moving average (EMA) of its weights."""

    def __init__(
        self,
        first: Checkpoint,
        settings: LearnerSettings,
        device: torch.device,
        recipe: Recipe = _OURS,
    ) -> None:
        # Samples and leaves come in the orientation that the net is to see.
        self._first = with_symmetry(first, "none")
        self._settings, self._device, self._loss = settings, device, recipe.loss or default_loss
        self._net = load_module(first).to(device).train()
        self._ema = {name: tensor.clone() for name, tensor in weights_of(self._net).items()}
        kind = UsersOptimiser if recipe.optimiser else Optimisers
        self._optimisers = kind(self._net, settings, recipe)
        self.steps = 0
        self._sums: dict[str, Tensor] = {}  # of the curves' points, over an iteration's steps
        self._step, self._launched = ReplayedStep(device, "learner"), 0
        self._generator = (  # a graph knows CUDA's default one
            torch.cuda.default_generators[device.index]
            if device.type == "cuda"
            else torch.Generator(device)
        )
        self._before: dict[str, Tensor] = {}

    def _gradient_step(self, replay: Replay) -> None:
        settings, points = self._settings, dict[str, Tensor]()
        batch = replay.sample(settings.batch, self._generator, settings.augment)
        saturation = 0.0 if self._first.model is None else _SATURATION_WEIGHT
        batch = batch._replace(value_weight=settings.value_weight, saturation_weight=saturation)

        @torch.enable_grad()
        def backward() -> Tensor:
            self._net.zero_grad()
            with mixed_precision(self._device):
                outputs = self._net(batch.observations)
            logits, _ = checked_tensors(outputs, settings.batch)
            terms = _checked_terms(self._loss(tuple(map(_in_float32, outputs)), batch))
            loss = functools.reduce(torch.add, terms.values())
            torch.autograd.backward(loss)
            if not points:  # a user's optimiser may call this several times
                points.update(self._diagnostics(logits, batch) | terms)
            return loss

        self._optimisers.step(backward)
        for name, point in points.items():
            if name not in self._sums:
                self._sums[name] = torch.zeros((), device=self._device)
            self._sums[name] += point.detach()

    @torch.no_grad()
    def _diagnostics(self, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        some = log_policies(logits[:64], batch.legal[:64])
        gradients = [w.grad.to_dense() for w in self._net.parameters() if w.grad is not None]
        return {
            "loss/policy_entropy": -(some.softmax(1) * some).sum(1).mean(),
            "learner/gradient_norm": torch.nn.utils.get_total_norm(gradients),
        }

    def _capture(self, work: Callable[[], None]) -> None:
        try:
            self._step.capture(work)
        except Exception as error:
            if is_out_of_memory(error) or trial_failure(self._device):
                raise
            cause = one_line(error.__context__ or error)
            log.info(
                f"The learner launches each operation by itself, as a CUDA graph fails: {cause}"
            )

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
        if not len(replay):
            return {"seconds/learner": 0.0}
        started, taken = time.monotonic(), 0
        work = functools.partial(self._gradient_step, replay)
        graphs = self._device.type == "cuda" and self._optimisers.fits_a_graph
        self._before = {name: tensor.clone() for name, tensor in self._tensors().items()}
        for total in self._sums.values():
            total.zero_()
        streams = (np.random.default_rng((*seed, stream)) for stream in (_MODEL, _BATCHES))
        for_model, for_batches = (int(stream.integers(2**63)) for stream in streams)
        with seeded(for_model, self._device):
            self._generator.manual_seed(for_batches)
            while wants_step(taken):
                rate = self._optimisers.set_rate(self.steps, progress)
                if graphs and self._launched == _STEPS_BEFORE_CAPTURE:
                    self._capture(work)
                self._step(work)
                taken, self.steps, self._launched = taken + 1, self.steps + 1, self._launched + 1
        self._update_ema()
        return {name: total / taken for name, total in self._sums.items()} | {
            "learner/steps": taken,
            "learner/learning_rate": rate,
            "seconds/learner": time.monotonic() - started,
        }

    def _update_ema(self) -> None:
        """Early on the weights change too fast for an average to help, so its decay warms up."""
        decay = min(self._settings.ema_decay, 1 - 1 / (1 + self.steps / self._settings.steps / 10))
        for name, tensor in weights_of(self._net).items():
            ema = self._ema[name]
            if tensor.is_floating_point() and decay:  # it may hold infinities, which no mean keeps
                ema.copy_(torch.where(ema == tensor, ema, ema.lerp(tensor, 1 - decay)))
            else:
                ema.copy_(tensor)

    def undo(self) -> None:
        """Return to where the last `learn` began."""
        if self._before:
            self.restore(to_arrays(self._before))

    def playing_weights(self) -> dict[str, Tensor]:
        """The EMA of the parameters and buffers, on the device."""
        return self._ema

    def checkpoint(self) -> Checkpoint:
        """A checkpoint of the EMA, which is the net that plays."""
        return dataclasses.replace(self._first, weights=to_arrays(self._ema))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {f"weights/{name}": tensor for name, tensor in weights_of(self._net).items()}
        tensors |= {f"average/{name}": ema for name, ema in self._ema.items()}
        return tensors | self._optimisers.tensors() | {"steps": torch.tensor(self.steps)}

    def state(self) -> Tensors:
        """The weights, their EMA and the optimisers' state, for `restore`."""
        return to_arrays(self._tensors())

    def restore(self, state: Tensors) -> None:
        """Return to a saved state."""
        self.steps = int(state["steps"])
        for part, tensors in (("weights/", weights_of(self._net)), ("average/", self._ema)):
            stored = {k.removeprefix(part): v for k, v in state.items() if k.startswith(part)}
            for name, array in fitted(
                stored, tensors, "net.width and net.blocks, or the model"
            ).items():
                tensors[name].copy_(torch.tensor(array))
        self._optimisers.restore(state)


def as_numbers(losses: dict[str, Any]) -> dict[str, float]:
    """Wait for the points that `learn` returned, and stop the run if one is NaN or infinite."""
    numbers = {name: float(value) for name, value in losses.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise GobblersError("the loss became NaN or infinite; try a lower learning rate")
    return numbers
