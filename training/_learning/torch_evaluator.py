"""An evaluator on a torch device. On CUDA it works while the CPU grows other trees."""

import contextlib
from collections.abc import Callable

import torch
from torch import Tensor

from gobblers.agents._nets import Checkpoint, Net
from gobblers.agents._search import Answer
from gobblers.env._game import BOARD_BITS, States
from gobblers.training._learning.device import mixed_precision, upload


class TorchEvaluator:
    """Sends 8 bytes a position to the device, and waits once for each batch."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self._device = device
        # On a stream of its own, a batch does not queue behind the learner's steps.
        self._stream: torch.cuda.Stream | None = None
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device, priority=-1)  # type: ignore[no-untyped-call]
        with self._on_stream():
            self._net = Net(checkpoint).to(device)
            self._bits = torch.arange(BOARD_BITS, device=device)

    def _on_stream(self) -> contextlib.AbstractContextManager[object]:
        return (
            torch.cuda.stream(self._stream)
            if self._stream is not None
            else contextlib.nullcontext()
        )

    def infer(self, states: States) -> tuple[Tensor, Tensor]:
        """The logits and values, still on the device."""
        with torch.no_grad(), mixed_precision(self._device):
            logits, values = self._net((upload(states, self._device)[:, None] >> self._bits) & 1)
        return logits.contiguous(), values

    def submit(self, states: States) -> Callable[[], Answer]:
        """Start on `states`; the result waits for the answer."""
        with self._on_stream():
            outputs = self.infer(states)
            if self._stream is None:
                return lambda: (outputs[0].cpu().numpy(), outputs[1].cpu().numpy())
            logits, values = (
                torch.empty(out.shape, pin_memory=True).copy_(out, non_blocking=True)
                for out in outputs
            )
            copied = self._stream.record_event()

        def wait() -> Answer:
            copied.synchronize()
            return logits.numpy(), values.numpy()

        return wait

    def __call__(self, states: States) -> Answer:
        return self.submit(states)()
