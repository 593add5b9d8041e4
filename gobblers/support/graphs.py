"""CUDA graphs: recording a step once, and replaying it in one launch."""

import collections
import contextlib
from collections.abc import Callable
from typing import Any

import torch

from gobblers.support.devices import GPU_TURN, stream_for

_QUEUE = 48  # steps that the host may be ahead of the card, which a stop has to wait for


class ReplayedStep:
    """A step that is repeated many times, and can be replayed on CUDA as a graph in one launch.

    Its `work` must keep its shapes, use the same tensors each time, and read nothing back.
    """

    def __init__(self, device: torch.device, purpose: str) -> None:
        self._device, self._queue = device, collections.deque[Any]()
        self.stream = stream_for(device, purpose) if device.type == "cuda" else None
        self.graph: Any = None

    def capture(self, work: Callable[[], None]) -> None:
        """Record `work` without doing it. It should have run before, to set its libraries up."""
        cuda: Any = torch.cuda
        graph, stream, pool = cuda.CUDAGraph(), self.stream, cuda.graph_pool_handle()
        with GPU_TURN, cuda.stream(stream):  # which a failed capture would leave as the current one
            try:
                with cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    work()
            except Exception:
                # torch's allocator and its random numbers still believe in the capture, and the
                # latter refuse all work. A capture that succeeds ends that.
                with contextlib.suppress(RuntimeError):
                    torch._C._cuda_endAllocateToPool(self._device.index, pool)
                with cuda.graph(cuda.CUDAGraph(), capture_error_mode="thread_local"):
                    torch.zeros(1, device=self._device)
                raise
        self.graph = graph

    def __call__(self, work: Callable[[], None]) -> None:
        (work if self.graph is None else self.graph.replay)()
        if self._device.type == "cuda":
            self._queue.append(torch.cuda.current_stream(self._device).record_event())
            if len(self._queue) > _QUEUE:
                self._queue.popleft().synchronize()
