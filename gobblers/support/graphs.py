"""CUDA graphs: recording a step once, and replaying it in one launch."""

import collections
import contextlib
from collections.abc import Callable
from typing import Any

import torch

from gobblers.support.devices import GPU_TURN, stream_for

_MAX_STEPS_AHEAD = 48  # of the card, that the host may have launched; a stop has to wait for them
_cuda: Any = torch.cuda  # whose graphs have no type annotations in some releases


class ReplayedStep:
    """A step that is repeated many times, and can be replayed on CUDA as a graph in one launch.

    Its `work` must keep its shapes, use the same tensors each time, and read nothing back.
    """

    def __init__(self, device: torch.device, purpose: str) -> None:
        self._device = device
        self._steps_ahead = collections.deque[Any]()  # a CUDA event for the end of each
        self.stream = stream_for(device, purpose) if device.type == "cuda" else None
        self.graph: Any = None  # until a capture has succeeded

    def capture(self, work: Callable[[], None]) -> None:
        """Record `work` without doing it. It should have run before, to set its libraries up."""
        graph = _cuda.CUDAGraph()
        pool = _cuda.graph_pool_handle()
        # A failed capture leaves its stream as the current one, and the outer block undoes that.
        with GPU_TURN, _cuda.stream(self.stream):
            try:
                with _cuda.graph(graph, pool, self.stream, capture_error_mode="thread_local"):
                    work()
            except Exception:
                self._end_failed_capture(pool)
                raise
        self.graph = graph

    def _end_failed_capture(self, pool: Any) -> None:
        """Tell torch's allocator and its random numbers that no capture is under way any more.

        Until then the random numbers refuse all work. Only a capture that succeeds convinces them.
        """
        with contextlib.suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(self._device.index, pool)
        with _cuda.graph(_cuda.CUDAGraph(), capture_error_mode="thread_local"):
            torch.zeros(1, device=self._device)

    def drop_graph(self) -> None:
        """Destroy the graph now, once its replays have ended.

        That frees cuBLAS's workspace for the stream (pytorch issue 193402). If it were left to the
        garbage collector, a later graph on that stream might be using the workspace by then.
        """
        if self.graph is not None:
            with GPU_TURN:
                _cuda.synchronize(self._device)
                self.graph = None

    def __call__(self, work: Callable[[], None]) -> None:
        """Take one step: replay the graph if there is one, and otherwise call `work`."""
        if self.graph is None:
            work()
        else:
            self.graph.replay()
        if self._device.type == "cuda":
            self._steps_ahead.append(torch.cuda.current_stream(self._device).record_event())
            if len(self._steps_ahead) > _MAX_STEPS_AHEAD:
                self._steps_ahead.popleft().synchronize()
