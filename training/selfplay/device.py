"""The device engine: games, trees, samples and the playing net all stay in tensors on one device.

A step is the net on every slot's leaf, then the kernel `step`. Its shapes never change, so on CUDA
it is captured once and replayed as a graph, on a stream of its own beside the learner's.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.features import FEATURES, write_all_features
from gobblers.agents.mixed_precision import MixedPrecision
from gobblers.agents.modules import LiveNet, load_module, weights_of
from gobblers.agents.network import NetOnFeatures
from gobblers.env.batch import OBSERVATION_SIZE, write_observations
from gobblers.env.rules import ACTIONS
from gobblers.support.devices import free_memory, precision
from gobblers.support.graphs import ReplayedStep
from gobblers.support.tensor_files import Tensors
from gobblers.training.selfplay.arrays import POSITIONS, Request, Totals, Work, allocate, map_arrays
from gobblers.training.selfplay.engine import Engine, Played
from gobblers.training.selfplay.games import pack
from gobblers.training.selfplay.step import step

_NODE_BYTES = 800  # with its edges
_MAX_NODES = 1 << 26  # their edges are numbered in 32 bits
_NET_BYTES = 8192  # for each slot: the activations of a net like the gpu preset's, in float32
_LAUNCH_SECONDS = 0.05  # that self-play may keep the host from the learner
# An iteration makes up for the positions that earlier ones fell short of their quota, or went over
# it, but searches no less and no more than these shares of its own.
_LEAST_OF_QUOTA, _MOST_OF_QUOTA = 0.5, 1.25


class NetInputs(NamedTuple):
    """What a net reads about a position, and the kernel that writes it from states."""

    write: Any
    columns: int
    dtype: type


FEATURE_INPUTS = NetInputs(write_all_features, FEATURES, np.uint8)  # for our net
OBSERVATION_INPUTS = NetInputs(write_observations, OBSERVATION_SIZE, np.float32)  # for a user's


def bind(kernel: Any, device: torch.device, threads: int, *tensors: Any) -> Callable[[], None]:
    """A function that launches a kernel on these tensors, compiled for their device."""
    if device.type == "cpu":
        return functools.partial(kernel, *map_arrays(Tensor.numpy, tensors))
    from gobblers.training.selfplay import cuda  # noqa: PLC0415 - an extra

    return cuda.bind(kernel, device, threads, *tensors)


def slots_within(memory: int, wanted: int, simulations: int) -> int:
    """How many games to search at a time: halved until they take at most a third of the memory."""
    nodes_each = simulations + 1
    bytes_each = nodes_each * _NODE_BYTES + _NET_BYTES
    most = min(memory // 3 // bytes_each, _MAX_NODES // nodes_each)
    slots = wanted
    while slots > max(most, 1):
        slots = math.ceil(slots / 2)
    return slots


def _on_device(work: Work, device: torch.device) -> Work:
    """The arrays as tensors on a device. The trees and samples are large and still empty, so they
    are made there instead of being copied."""

    def copied(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    def blank(array: np.ndarray) -> Tensor:
        return torch.empty_like(torch.from_numpy(array), device=device)

    trees = work.trees._replace(
        nodes=map_arrays(blank, work.trees.nodes),
        edges=map_arrays(blank, work.trees.edges),
        roots=map_arrays(copied, work.trees.roots),
        params=map_arrays(copied, work.trees.params),
    )
    return work._replace(
        trees=trees,
        games=map_arrays(copied, work.games),
        streams=map_arrays(copied, work.streams),
        slots=map_arrays(copied, work.slots),
        samples=map_arrays(blank, work.samples),
        totals=map_arrays(copied, work.totals),
    )


def _playing_module(net: Checkpoint, device: torch.device) -> tuple[nn.Module, NetInputs]:
    """A net as a module on the device, and the inputs that it takes."""
    if net.shape is None:
        return load_module(net).to(device), OBSERVATION_INPUTS
    return NetOnFeatures(net).to(precision(device)).to(device), FEATURE_INPUTS


class DeviceEngine(Engine):
    """The host only launches steps. A search that ends moves on at once, and one that an iteration
    leaves unfinished goes on in the next, with the new weights."""

    is_on_cores = False

    def __init__(
        self, request: Request, net: Checkpoint, device: torch.device, *, endless: bool = True
    ) -> None:
        settings = request.settings
        games = len(request.games["states"])
        slots = slots_within(free_memory(device), min(settings.batch, games), settings.simulations)
        self.description = f"the device engine, {slots:,} games at a time"
        self._device = device
        self._settings = settings
        self._slots = slots
        self._opened_with = net
        self._work = _on_device(allocate(request, slots, endless=endless), device)

        # The host cannot see how far the games are, so it plans each iteration's steps ahead.
        self._quota = games * settings.plies  # positions an iteration
        self._evaluations_a_position = settings.simulations + 1.0  # as last measured
        self._owed_positions = 0
        self._steps = 0  # of this iteration
        self._owed_steps = 0  # of those, the ones that are not launched yet
        self._is_first_iteration = False

        self._net, inputs = _playing_module(net, device)
        self._forward: Callable[[Tensor], Any] = self._net  # ours has its weights cast already
        if net.shape is None:
            self._forward = functools.partial(MixedPrecision(device).forward, self._net)
        self._weights = weights_of(self._net)
        self._inputs = torch.tensor(np.zeros((slots, inputs.columns), inputs.dtype), device=device)
        logits = torch.empty(slots, ACTIONS, device=device)
        values = torch.empty(slots, device=device)
        self._answer = logits, values
        self._encode = bind(inputs.write, device, slots, self._work.slots.leaves, self._inputs)
        self._advance = bind(step, device, slots, self._work, logits, values)
        self._step = ReplayedStep(device, "self-play")
        self._stream = self._step.stream
        self.run(1)  # sets the libraries up

    def _launch_step(self) -> None:
        self._encode()
        with torch.no_grad():
            for buffer, output in zip(self._answer, self._forward(self._inputs), strict=False):
                buffer.copy_(output)
        self._advance()

    def capture(self) -> None:
        """Record the step as a CUDA graph, which is replayed from then on."""
        self._step.capture(self._launch_step)
        self.description += ", as a CUDA graph"

    def run(self, steps: int) -> None:
        """Launch that many steps, after whatever torch's current stream has been given."""
        self._fork()
        self._launch(steps, math.inf)

    def _launch(self, steps: int, seconds: float) -> int:
        """Launch steps for about so long, and return how many are left."""
        deadline = time.monotonic() + seconds
        on_cuda = self._stream is not None
        with torch.cuda.stream(self._stream) if on_cuda else contextlib.nullcontext():
            while steps and time.monotonic() < deadline:
                if self._is_first_iteration and self._has_met_quota():
                    self._steps -= steps
                    return 0
                self._step(self._launch_step)
                steps -= 1
        return steps

    def _has_met_quota(self) -> bool:
        """Whether the steps so far have searched an iteration's positions. The host waits."""
        return int(self._work.totals[POSITIONS]) >= self._quota

    def _fork(self) -> None:
        """Have the steps wait for the current stream. The host does not."""
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(self._device))

    def _join(self) -> None:
        """Have the current stream wait for the steps. The host does not."""
        if self._stream is not None:
            torch.cuda.current_stream(self._device).wait_stream(self._stream)

    def can_play(self, net: Checkpoint) -> bool:
        """Its module is built once, so only the weights may change."""
        ours = self._opened_with
        return (net.shape, net.model, net.canonical) == (ours.shape, ours.model, ours.canonical)

    def start(self, net: LiveNet, iteration: int) -> None:
        """Launch the steps that should search `games * plies` positions.

        The first iteration has the steps of one whole search, so that the learner gets samples at
        once. Proofs can end many searches in those, so it also stops as soon as it has enough.
        """
        self._join()
        for name, tensor in net.weights.items():
            self._weights[name].copy_(tensor)  # which casts it
        self._owed_positions += self._quota
        self._is_first_iteration = self._steps == 0
        if self._is_first_iteration:
            positions = float(self._slots)
        else:
            self._work.totals.zero_()
            positions = max(self._owed_positions, _LEAST_OF_QUOTA * self._quota)
            positions = min(positions, _MOST_OF_QUOTA * self._quota)
        self._steps = math.ceil(positions * self._evaluations_a_position / self._slots)
        self._fork()
        self._owed_steps = self._launch(self._steps, _LAUNCH_SECONDS)

    def finished(self, patience: float = 0) -> bool:
        """Launch steps for at most so many seconds, and say whether all have been launched."""
        self._owed_steps = self._launch(self._owed_steps, patience)
        return not self._owed_steps

    def _played(self) -> Played:
        self._join()
        totals = Totals(*self._work.totals.tolist())  # here the host waits for the device
        totals = totals._replace(evaluations=self._steps * self._slots)
        self._owed_positions -= totals.positions
        measured = totals.evaluations / max(totals.positions, 1)
        self._evaluations_a_position = min(measured, self._settings.simulations + 1)
        samples = map_arrays(Tensor.clone, self._work.samples.first(totals.samples))
        return Played(samples, totals, {})

    def games(self) -> Tensors:
        """The games under way. A search in progress is not stored, and starts again on a resume."""
        self._join()
        return pack(map_arrays(lambda rows: rows.to("cpu", copy=True).numpy(), self._work.games))

    def close(self) -> None:
        """Let the launched steps end first, so that no memory is reused while one still runs."""
        self._join()
        self._step.drop_graph()
