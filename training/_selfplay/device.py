"""The device engine: games, trees, samples and the playing net all stay in tensors on one device.

A step is the net on every slot's leaf, then `step`. Its shapes never change, so on CUDA it is
captured once and replayed as a graph, on a stream of its own beside the learner's.
"""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gobblers._base import Tensors
from gobblers.agents._nets import (
    FEATURES,
    Checkpoint,
    NetOnFeatures,
    module_for,
    write_all_features,
)
from gobblers.env._game import ACTIONS, OBSERVATION_SIZE, write_observations
from gobblers.training._learning import precision
from gobblers.training._selfplay.arrays import allocate, map_arrays, pack
from gobblers.training._selfplay.engine import Order, Rollout, Weights
from gobblers.training._selfplay.game_step import step
from gobblers.training._selfplay.settings import SelfPlaySettings

_MAX_NODES = 1 << 21  # 1.7 GB of trees


def bind(kernel: Any, device: torch.device, threads: int, *tensors: Any) -> Callable[[], None]:
    """A launch of a kernel on tensors, compiled for their device."""
    if device.type == "cpu":
        return functools.partial(kernel, *(map_arrays(Tensor.numpy, part) for part in tensors))
    from gobblers.training._selfplay.cuda import compiler_for  # noqa: PLC0415 - an extra

    return compiler_for(device).bind(kernel, threads, *tensors)


def slots_on_device(settings: SelfPlaySettings) -> int:
    """The most games that are searched at a time."""
    return max(1, min(settings.batch, _MAX_NODES // (settings.simulations + 1)))


class DeviceEngine:
    """An `Engine` that the host never waits for. A search that ends moves on at once, and one that
    an iteration leaves unfinished goes on in the next, with the new weights."""

    keeps_pace = False

    def __init__(
        self,
        games: Tensors,
        settings: SelfPlaySettings,
        net: Checkpoint,
        device: torch.device,
        seed: tuple[int, ...],
        *,
        endless: bool = True,
    ) -> None:
        self._device, self.description = device, "the device engine"
        arrays = allocate(
            games, settings, net.search, seed, slots_on_device(settings), endless=endless
        )
        self._work = map_arrays(lambda array: torch.from_numpy(array).to(device), arrays)
        self._slots = slots = len(arrays.slots.rows)
        self._wanted = len(arrays.games.states) * settings.plies  # positions an iteration
        self._budget = settings.simulations
        self._last: tuple[int, int] | None = None  # the steps, and the run's positions before them

        # Our own net takes its features, and has its weights cast. A user's is left as it is.
        net = dataclasses.replace(net, average_symmetries=False)
        if net.shape:
            self._net: nn.Module = NetOnFeatures(net).to(device, precision(device))
            self._inputs = torch.empty(slots, FEATURES, dtype=torch.uint8, device=device)
        else:
            self._net = module_for(net).to(device)
            self._inputs = torch.empty(slots, OBSERVATION_SIZE, device=device)
        encode = write_all_features if net.shape else write_observations
        self._answer = torch.empty(slots, ACTIONS, device=device), torch.empty(slots, device=device)
        self._encode = bind(encode, device, slots, self._work.slots.leaves, self._inputs)
        self._advance = bind(step, device, slots, self._work, *self._answer)
        self._stream: Any = _stream_of(device) if device.type == "cuda" else None
        self._one_step: Callable[[], None] = self._launch_step
        self.run(1)  # compiles

    def _launch_step(self) -> None:
        self._encode()
        with torch.no_grad():
            for buffer, output in zip(self._answer, self._net(self._inputs), strict=True):
                buffer.copy_(output)
        self._advance()

    def capture(self) -> None:
        """From now on, replay the step as a CUDA graph."""
        graph = torch.cuda.CUDAGraph()
        # A capture that fails does not put the current stream back by itself.
        with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
            self._launch_step()
        self._one_step, self.description = graph.replay, "the device engine, as a CUDA graph"

    def run(self, steps: int) -> None:
        """Launch that many steps, after whatever torch's current stream has been given."""
        with contextlib.ExitStack() as stack:
            if self._stream is not None:
                self._stream.wait_stream(torch.cuda.current_stream(self._device))
                stack.enter_context(torch.cuda.stream(self._stream))
            for _ in range(steps):
                self._one_step()

    def _join(self) -> None:
        """Have the current stream wait for the steps. The host does not."""
        if self._stream is not None:
            torch.cuda.current_stream(self._device).wait_stream(self._stream)

    def _steps_for(self, order: Order) -> int:
        """As many steps as should keep the run's positions at `games * plies` an iteration."""
        # Evaluations a position. The first estimate is the most, so that there are samples at once.
        cost = self._budget + 1.0
        if self._last is not None:
            steps, before = self._last
            cost = min(steps * self._slots / max(order.positions - before, 1), cost)
        owed = (order.iteration + 1) * self._wanted - order.positions
        return math.ceil(min(max(owed, self._wanted / 2), 1.25 * self._wanted) * cost / self._slots)

    def start(self, weights: Weights, order: Order) -> None:
        """See `Engine`."""
        self._join()
        self._net.load_state_dict(weights.playing_weights())  # in place, and cast as they go
        work: Any = self._work
        work.conduct.blunders.fill_(order.blunders)
        if self._last is not None:
            work.totals.zero_()
        self._last = self._steps_for(order), order.positions
        self.run(self._last[0])

    def finished(self) -> bool:
        """See `Engine`."""
        return self._stream is None or bool(self._stream.query())

    def collect(self) -> Rollout:
        """See `Engine`."""
        self._join()
        return Rollout(self._work.samples, self._work.totals, {})

    def games(self) -> Tensors:
        """See `Engine`. A search under way is not part of them, so it starts again on a resume."""
        self._join()
        return pack(
            map_arrays(lambda tensor: tensor.to("cpu", copy=True).numpy(), self._work.games)
        )

    def close(self) -> None:
        """See `Engine`."""
        self._join()  # so that no memory is reused while a step still runs


@functools.cache
def _stream_of(device: torch.device) -> Any:
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
