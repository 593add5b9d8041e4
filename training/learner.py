"""The learner: gradient steps on a replay buffer, all on one device.

Start reading at `Learner._gradient_step`. The loss is in `loss.py`, our optimiser in `muon.py`, and
what it takes to step and save any optimiser in `driver.py`.
"""

import dataclasses
import functools
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mixed_precision import MixedPrecision
from gobblers.agents.modules import LiveNet, fitted, load_module, to_arrays, weights_of
from gobblers.agents.nets import AnyNet, as_checkpoint
from gobblers.agents.network import Canonical
from gobblers.support import migrations
from gobblers.support.devices import falling_back, pick_device
from gobblers.support.errors import GobblersError, log, memory_for, quote
from gobblers.support.graphs import ReplayedStep
from gobblers.support.settings import Share, validated
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import seeded, working_on
from gobblers.training.config import Settings
from gobblers.training.driver import Driver
from gobblers.training.loss import Batch, default_loss, log_policies
from gobblers.training.machine import settings_here
from gobblers.training.muon import MuonAndAdamW
from gobblers.training.recipe import Loss, Optimiser, Schedule, as_recipe
from gobblers.training.replay import Replay
from gobblers.training.state_dicts import packed, unpacked

_WARM_UP_STEPS = 30
_FINAL_RATE = 0.01  # as a share of the peak
_EMA_WARM_UP_ITERATIONS = 10  # after which its decay may be a half
_ENTROPY_SAMPLES = 512  # of a batch, which are enough for that curve
_LEARNER_STREAM = 0  # sets its random numbers apart from self-play's
_STEPS_BEFORE_CAPTURE = 3  # in which torch chooses its kernels


def default_schedule(step: int, progress: float) -> float:
    """The factor on the learning rate: it warms up, then falls in a line to nearly 0."""
    warm_up = min(1, (step + 1) / _WARM_UP_STEPS)
    return warm_up * max(1 - progress, _FINAL_RATE)


def _checked_terms(terms: Any) -> dict[str, Tensor]:
    """What a loss returned, if that is scalar tensors by name, some of them with a gradient."""
    if not isinstance(terms, Mapping) or not terms:
        raise GobblersError(f"a loss must return a dict of scalar tensors, not {quote(terms)}")
    for name, term in terms.items():
        if not isinstance(term, Tensor) or term.numel() != 1:
            raise GobblersError(f"the loss's term {quote(name)} must be a scalar tensor")
    if not any(term.requires_grad for term in terms.values()):
        raise GobblersError("the loss has no gradient: it is detached from all that learns")
    return {name: term.reshape(()) for name, term in terms.items()}


class _Pass(NamedTuple):
    """What one forward and backward pass has computed."""

    loss: Tensor
    terms: dict[str, Tensor]
    logits: Tensor


class _StepRecord:
    """What the curves show of an iteration's steps. It stays in tensors, and changes them in place,
    so that a CUDA graph keeps it up to date and the host never waits."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}  # of each term of the loss
        self._logits = self._legal = torch.empty(0)  # of the last step, like the gradients
        self._gradients: list[Tensor] = []

    def clear(self) -> None:
        for total in self._sums.values():
            total.zero_()

    def add(self, done: _Pass, batch: Batch, net: nn.Module) -> None:
        for name, term in done.terms.items():
            if name not in self._sums:
                self._sums[name] = torch.zeros((), device=batch.legal.device)
            self._sums[name] += term.detach()
        self._logits = done.logits.detach()[:_ENTROPY_SAMPLES]
        self._legal = batch.legal[:_ENTROPY_SAMPLES]
        self._gradients = [w.grad.to_dense() for w in net.parameters() if w.grad is not None]

    def points(self, steps: int) -> dict[str, Tensor]:
        log_policy = log_policies(self._logits, self._legal)
        return {
            "loss/policy_entropy": -(log_policy.softmax(1) * log_policy).sum(1).mean(),
            "learner/gradient_norm": nn.utils.get_total_norm(self._gradients),
            **{f"loss/{name}": total / steps for name, total in self._sums.items()},
        }


class Learner:
    """Our gradient steps, for a loop that wants them: Muon with its schedule, bfloat16 where the
    hardware has it, and an exponential moving average (EMA) of the weights.

    It trains a copy of `net`, which is a torch module, a `Checkpoint` or a SPEC. The other
    arguments are as in `train`; of the settings it reads `learner`, `seed` and `device`. Hand the
    learner itself to `SelfPlay`, and its EMA plays. A canonical net learns from the samples as they
    lie in the replay, where self-play has put them turned. If some are not, it learns as it would
    in `Canonical`.
    """

    net: nn.Module
    """The module that learns, without any `Canonical` around it. To play, take `checkpoint()`."""
    device: torch.device
    """Where it learns. The replay must be there too."""
    steps: int
    """The gradient steps that it has taken."""
    iteration: int
    """How often `learn` has been called."""

    def __init__(
        self,
        net: AnyNet,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        loss: Loss | None = None,
        optimiser: Optimiser | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        settings = settings_here(settings)
        recipe = as_recipe({"loss": loss, "optimiser": optimiser, "schedule": schedule})
        self._first = dataclasses.replace(
            as_checkpoint(net),
            training={},
            rules=None,
            search=settings.search,
            simulations=settings.play_simulations,
            average_symmetries=settings.average_symmetries,
        )
        self._settings = settings.learner
        self._seed = settings.seed
        self._schedule = recipe.schedule
        self._loss = default_loss if recipe.loss is None else recipe.loss
        self._augment = settings.learner.augment and not self._first.canonical
        self.device = pick_device(settings.device)
        self.steps = 0
        self.iteration = 0

        with working_on(self.device):
            self.net = load_module(self._first).train()
            self._asked = self.net  # what a batch is given to
            # A loss that is a module may have weights, which learn along with the net's.
            self._loss_module = self._loss if isinstance(self._loss, nn.Module) else nn.Module()
            self._learned = nn.ModuleDict({"net": self.net, "loss": self._loss_module})
            self._learned.to(self.device)
            self._ema = {name: tensor.clone() for name, tensor in weights_of(self.net).items()}
            if recipe.optimiser is None:
                made = MuonAndAdamW(self._learned, settings.learner, self.device)
            else:
                made = recipe.optimiser(self.net)
            self._driver = Driver(made, self._learned)
            self._progress = torch.zeros((), device=self.device)
        self._precision = MixedPrecision(self.device)
        self._record = _StepRecord()
        self._before: tuple[dict[str, Tensor], int] | None = None  # for `undo`

        self._step = ReplayedStep(self.device, "learner")
        self._graphed_replay: Replay | None = None  # the one that a graph draws from
        self._steps_on_it = 0
        self._wants_graph = recipe.optimiser is None and self._may_graph()

    def _gradient_step(self, replay: Replay) -> None:
        """Draw a batch, find the gradients of its loss, and update the weights."""
        batch = replay.sample(self._settings.batch, self._augment)
        batch = batch._replace(value_weight=self._settings.value_weight, progress=self._progress)
        done = self._find_gradients(batch)
        self._record.add(done, batch, self.net)
        self._driver.update(done.loss, recompute=lambda: self._find_gradients(batch).loss)

    @torch.enable_grad()
    def _find_gradients(self, batch: Batch) -> _Pass:
        """Forward, loss, backward."""
        self._learned.zero_grad()
        outputs = self._precision.forward(self._asked, batch.observations)
        terms = _checked_terms(self._loss(outputs, batch))
        loss = functools.reduce(torch.add, terms.values())
        torch.autograd.backward(loss)
        return _Pass(loss, terms, logits=outputs[0])

    @memory_for("a gradient step", "learner.batch", "net.width")
    def learn(
        self,
        replay: Replay,
        progress: float = 0.0,
        steps: int | Callable[[int], bool] | None = None,
    ) -> dict[str, Any]:
        """Take an iteration's gradient steps on batches from `replay.sample`, then update the EMA.

        `progress` goes from 0 to 1 over your loop, and sets the learning rate. `steps` is their
        number, by default `learner.steps`, or a function that says from the number taken whether to
        take another. It returns the points for the curves, by names such as `loss/policy`. Some are
        tensors, since it does not wait for a GPU; so it does not check them for NaN either.
        """
        progress = validated("progress", progress, Share)
        wants_step = steps if callable(steps) else self._counting_to(steps)
        self._get_ready_for(replay)
        started = time.monotonic()
        with working_on(self.device):
            self._before = self._copy_state(), self.iteration
            points = self._take_steps(replay, progress, wants_step)
        self.iteration += 1
        return points | {"seconds/learner": time.monotonic() - started if points else 0.0}

    def _get_ready_for(self, replay: Replay) -> None:
        if not isinstance(replay, Replay):
            raise GobblersError(f"a learner learns from a Replay, not {type(replay).__name__}")
        if replay.device != self._progress.device:
            advice = "make it with Replay(capacity, learner.device)"
            raise GobblersError(f"the replay is not on the learner's {self.device}; {advice}")
        if self._first.canonical and not replay.is_canonical and self._asked is self.net:
            self.drop_graph()  # which would go on without turning the boards
            self._asked = Canonical(self.net).to(self.device)

    def _counting_to(self, steps: int | None) -> Callable[[int], bool]:
        wanted = (
            self._settings.steps if steps is None else validated("steps", steps, NonNegativeInt)
        )
        return lambda taken: taken < wanted

    def _take_steps(
        self, replay: Replay, progress: float, wants_step: Callable[[int], bool]
    ) -> dict[str, Any]:
        if not wants_step(0):
            return {}
        self._progress.fill_(progress)
        self._record.clear()
        # What a model draws, such as its dropout, follows from the seed and the iteration.
        rng = np.random.default_rng((self._seed, self.iteration, _LEARNER_STREAM))
        taken = 0
        with seeded(int(rng.integers(2**63)), self.device), self._driver.training():
            while taken == 0 or wants_step(taken):
                rate = self._driver.scale_rates(self._rate_factor(progress))
                self._launch_step(replay)
                self.steps += 1
                taken += 1
        self._driver.check_holds(self._loss_module)
        self._update_ema()
        return {**self._record.points(taken), "learner/steps": taken, "learner/learning_rate": rate}

    def _rate_factor(self, progress: float) -> float:
        if self._schedule is None:
            return default_schedule(self.steps, progress)
        factor = float(self._schedule(progress))
        if not 0 <= factor < math.inf:
            raise GobblersError(f"the schedule gave {factor}; it must be 0 or more")
        return factor

    def _update_ema(self) -> None:
        """ema = decay * ema + (1 - decay) * weights, once an iteration.

        Early on the weights change too fast for an average to help, so the decay warms up: it is
        at most n / (n + 10) after n iterations' worth of steps.
        """
        warm_ups = self.steps / self._settings.steps / _EMA_WARM_UP_ITERATIONS
        decay = min(self._settings.ema_decay, 1 - 1 / (1 + warm_ups))
        for name, tensor in weights_of(self.net).items():
            ema = self._ema[name]
            if tensor.is_floating_point() and decay and not self._driver.averages:
                mixed = ema.lerp(tensor, 1 - decay)
                ema.copy_(torch.where(ema == tensor, ema, mixed))  # an infinity would become NaN
            else:
                ema.copy_(tensor)

    # On CUDA the whole gradient step is recorded once as a graph, and from then on replayed in one
    # launch. A graph repeats no Python, so a user's code goes into one only if they ask for that.

    def _may_graph(self) -> bool:
        if self.device.type != "cuda":
            return False
        runs_own_code = self._first.model is not None or self._loss is not default_loss
        if runs_own_code and not self._settings.graph_own_code:
            log.info(
                "Your model or loss learns without a CUDA graph. If it keeps no state in Python, "
                "--learner.graph-own-code can make a small net's steps several times as fast."
            )
            return False
        return True

    @property
    def has_graph(self) -> bool:
        """Whether its gradient step is replayed as a CUDA graph."""
        return self._step.graph is not None

    def drop_graph(self) -> None:
        """Take any further steps without a CUDA graph. On a GPU, call this when you are done with a
        learner, before another one learns on that card."""
        self._wants_graph = False
        self._step.drop_graph()

    def _launch_step(self, replay: Replay) -> None:
        """Take a gradient step: by the graph if there is one, and else operation by operation."""
        step = functools.partial(self._gradient_step, replay)
        if self._graphed_replay is None and (
            type(replay) is Replay or self._settings.graph_own_code
        ):
            self._graphed_replay = replay
        if replay is not self._graphed_replay:
            step()
            return
        if self._wants_graph and self._steps_on_it == _STEPS_BEFORE_CAPTURE:
            instead = "The learner launches each operation by itself, as a CUDA graph fails"
            with falling_back(self.device, instead):
                self._step.capture(step)
        self._step(step)
        self._steps_on_it += 1

    # The net that plays, and the state that a resumed run goes on from.

    def checkpoint(self) -> Checkpoint:
        """A copy of the net that plays, which has the EMA as its weights."""
        return playing_net(self).checkpoint()

    def state(self) -> Tensors:
        """The weights, their EMA and the state of the optimiser and the loss, for `restore`."""
        return to_arrays(self._copy_state())

    def _copy_state(self) -> dict[str, Tensor]:
        tensors = {f"weights/{name}": tensor for name, tensor in weights_of(self.net).items()}
        tensors |= {f"average/{name}": tensor for name, tensor in self._ema.items()}
        layout = packed([self._driver.state_dict(), self._loss_module.state_dict()], tensors)
        text = bytearray(json.dumps(layout).encode())
        tensors["layout.json"] = torch.frombuffer(text, dtype=torch.uint8)
        tensors["steps"] = torch.tensor(self.steps)
        return {name: tensor.detach().clone() for name, tensor in tensors.items()}

    def restore(self, state: Tensors, iteration: int = 0) -> None:
        """Return to what `state` gave after so many calls of `learn`."""
        self.steps = int(state["steps"])
        self.iteration = iteration
        _copy_into(weights_of(self.net), state, prefix="weights/")
        _copy_into(self._ema, state, prefix="average/")
        if "layout.json" in state:
            of_optimiser, of_loss = unpacked(json.loads(state["layout.json"].tobytes()), state)
            self._loss_module.load_state_dict(of_loss)
        else:  # the state is of version 1 or 2
            fresh = self._driver.state_dict()
            weights = list(self.net.parameters())
            of_optimiser = migrations.optimiser_state(state, fresh, weights, unpacked)
        self._driver.load_state_dict(of_optimiser)

    def undo(self) -> None:
        """Return to where the last `learn` began, as a run does when it gives up an iteration."""
        if self._before is not None:
            tensors, iteration = self._before
            self.restore(to_arrays(tensors), iteration)


def playing_net(learner: Learner) -> LiveNet:
    """The learner's EMA as it lies on the device, for self-play to copy."""
    return LiveNet(learner._first, learner._ema)


def _copy_into(tensors: Mapping[str, Tensor], state: Tensors, prefix: str) -> None:
    """Overwrite some weights in place with the arrays of a state that have this prefix."""
    stored = {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
    for name, tensor in fitted(stored, tensors, "net.width and net.blocks, or the model").items():
        tensors[name].copy_(tensor)


def as_numbers(points: Mapping[str, Any]) -> dict[str, float]:
    """Wait for the points that `learn` returned, and stop the run if one is NaN or infinite."""
    numbers = {name: float(value) for name, value in points.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise GobblersError("the loss became NaN or infinite; try a lower learning rate")
    return numbers
