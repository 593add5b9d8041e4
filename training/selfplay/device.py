"""The device engine: games, trees, samples and the playing net all stay in tensors on one device.

A step is the net on every slot's leaf, then `step`. Its shapes never change, so on CUDA it is
captured once and replayed as a graph, on a stream of its own beside the learner's.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.features import FEATURES, write_all_features
from gobblers.agents.modules import load_module, weights_of
from gobblers.agents.network import NetOnFeatures
from gobblers.env.batch import OBSERVATION_SIZE, write_observations
from gobblers.env.rules import ACTIONS
from gobblers.support.devices import free_memory, precision
from gobblers.support.graphs import ReplayedStep
from gobblers.support.tensor_files import Tensors
from gobblers.training.selfplay.arrays import Request, Totals, allocate, map_arrays, pack
from gobblers.training.selfplay.engine import Engine, Result
from gobblers.training.selfplay.step import step

_NODE_BYTES = 800
_MAX_NODES = 1 << 26  # their edges are numbered in 32 bits
_NET_BYTES = 8192  # for each slot: the activations of a net like the gpu preset's, in float32
_LAUNCH_SECONDS = 0.05  # that self-play may keep the host from the learner
# What our net and a user's model read: the kernel that writes it, its columns and its type.
FEATURE_INPUTS: tuple[Any, int, type] = write_all_features, FEATURES, np.uint8
OBSERVATION_INPUTS: tuple[Any, int, type] = write_observations, OBSERVATION_SIZE, np.float32


def bind(kernel: Any, device: torch.device, threads: int, *tensors: Any) -> Callable[[], None]:
    """A launch of a kernel on tensors, compiled for their device."""
    if device.type == "cpu":
        return functools.partial(kernel, *map_arrays(Tensor.numpy, tensors))
    from gobblers.training.selfplay import cuda  # noqa: PLC0415 - an extra

    return cuda.bind(kernel, device, threads, *tensors)


def slots_within(memory: int, wanted: int, simulations: int) -> int:
    """How many games to search at a time: halved until they take at most a third of the memory."""
    nodes, slots = simulations + 1, wanted
    most = min(memory // 3 // (nodes * _NODE_BYTES + _NET_BYTES), _MAX_NODES // nodes)
    while slots > max(most, 1):
        slots = -(-slots // 2)
    return slots


def _on_device(work: Any, device: torch.device) -> Any:
    """Move the arrays to a device. The trees and samples are empty, so they are not copied."""

    def blank(array: np.ndarray) -> Tensor:
        return torch.empty_like(torch.from_numpy(array), device=device)

    large = work.trees.nodes, work.trees.edges, work.samples
    nodes, edges, samples = map_arrays(blank, large)
    work = work._replace(trees=work.trees._replace(nodes=None, edges=None), samples=None)
    work = map_arrays(lambda array: torch.from_numpy(array).to(device), work)
    return work._replace(trees=work.trees._replace(nodes=nodes, edges=edges), samples=samples)


class DeviceEngine(Engine):
    """The host only launches steps. A search that ends moves on at once, and one that an iteration
    leaves unfinished goes on in the next, with the new weights."""

    keeps_pace = False

    def __init__(
        self, request: Request, net: Checkpoint, device: torch.device, *, endless: bool = True
    ) -> None:
        self._device, self._settings = device, request.settings
        games, budget = len(request.games["states"]), request.settings.simulations
        wanted = min(request.settings.batch, games)
        self._slots = slots = slots_within(free_memory(device), wanted, budget)
        self.description = f"the device engine, {slots:,} games at a time"
        self._work = _on_device(allocate(request, slots, endless=endless), device)
        self._quota = games * request.settings.plies  # positions an iteration
        self._owed_positions = self._owed_steps = self._steps = 0
        self._cost = budget + 1.0  # of a position, in evaluations

        write, columns, dtype = FEATURE_INPUTS if net.shape else OBSERVATION_INPUTS
        module = NetOnFeatures(net).to(precision(device)) if net.shape else load_module(net)
        self._net = module.to(device)
        self._weights = weights_of(self._net)
        self._inputs = torch.tensor(np.zeros((slots, columns), dtype), device=device)
        self._answer = torch.empty(slots, ACTIONS, device=device), torch.empty(slots, device=device)
        self._encode = bind(write, device, slots, self._work.slots.leaves, self._inputs)
        self._advance = bind(step, device, slots, self._work, *self._answer)
        self._step = ReplayedStep(device, "self-play")
        self._stream = self._step.stream
        self.run(1)  # sets the libraries up

    def _launch_step(self) -> None:
        self._encode()
        with torch.no_grad():
            for buffer, output in zip(self._answer, self._net(self._inputs), strict=False):
                buffer.copy_(output)
        self._advance()

    def capture(self) -> None:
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
                self._step(self._launch_step)
                steps -= 1
        return steps

    def _fork(self) -> None:
        """Have the steps wait for the current stream. The host does not."""
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(self._device))

    def _join(self) -> None:
        """Have the current stream wait for the steps. The host does not."""
        if self._stream is not None:
            torch.cuda.current_stream(self._device).wait_stream(self._stream)

    def start(self, learner: Any, iteration: int) -> None:
        """Launch the steps that should search `games * plies` positions. The first iteration has
        only one search for each slot, so that the learner gets samples at once."""
        self._join()
        for name, tensor in learner.ema.items():
            self._weights[name].copy_(tensor)  # which casts it
        self._owed_positions += self._quota
        positions: float = self._slots
        if self._steps:
            self._work.totals.zero_()
            positions = min(max(self._owed_positions, self._quota / 2), 1.25 * self._quota)
        self._steps = math.ceil(positions * self._cost / self._slots)
        self._fork()
        self._owed_steps = self._launch(self._steps, _LAUNCH_SECONDS)

    def finished(self, patience: float = 0) -> bool:
        self._owed_steps = self._launch(self._owed_steps, patience)
        return not self._owed_steps

    def _result(self) -> Result:
        self._join()
        totals = Totals(*self._work.totals.tolist())  # here the host waits for the device
        totals = totals._replace(evaluations=self._steps * self._slots)
        self._owed_positions -= totals.positions
        cost = totals.evaluations / max(totals.positions, 1)
        self._cost = min(cost, self._settings.simulations + 1)
        return Result(self._work.samples.first(totals.samples), totals, {})

    def games(self) -> Tensors:
        """The games under way. A search in progress is not stored, and starts again on a resume."""
        self._join()
        return pack(map_arrays(lambda rows: rows.to("cpu", copy=True).numpy(), self._work.games))

    def close(self) -> None:
        self._join()  # so that no memory is reused while a step still runs
