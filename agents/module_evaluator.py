"""A user's model as the search asks it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint, with_symmetry
from gobblers.agents.mcts.evaluator import Answer
from gobblers.agents.mixed_precision import ExactTanh, autocast
from gobblers.agents.models import Placed
from gobblers.agents.modules import checked_tensors, load_module
from gobblers.agents.remembering import RememberingEvaluator
from gobblers.agents.symmetries import Symmetries
from gobblers.support.devices import GPU_TURN, pick_device, stream_for
from gobblers.support.torch_state import plain_modes


class PlayingModule(nn.Module):
    """A module as it plays: with its checkpoint's symmetry, and two outputs in float32."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.module = load_module(checkpoint)
        self.symmetries = Symmetries(checkpoint.symmetry)
        self.eval()

    def forward(self, observations: Tensor) -> Any:
        """The logits and values of a batch of observations."""
        return self.symmetries(self._ask, observations)

    def _ask(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return checked_tensors(self.module(observations), observations.shape[0])


class ModuleEvaluator(RememberingEvaluator):
    """Evaluates positions with a user's model, on the device that it is placed on."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(is_canonical=checkpoint.canonical)
        if checkpoint.canonical:  # a kernel turns the boards, far sooner than torch would
            checkpoint = with_symmetry(checkpoint, "none")
        model = checkpoint.model
        self._device = pick_device(model.device if isinstance(model, Placed) else "cpu")
        self._avoids_fusing = False
        with plain_modes():
            module = PlayingModule(checkpoint)  # outside its turn, as it may wait for a learner
            with self._turn():
                self._module = module.to(self._device)

    def _learners_precision(self) -> contextlib.AbstractContextManager[Any]:
        return autocast(self._device, keeps_casts=True)

    def _forward(self, observations: np.ndarray) -> Answer:
        with self._turn(), torch.no_grad():
            logits, values = self._run(torch.from_numpy(observations).to(self._device))
            return _as_array(logits), _as_array(values)

    def _run(self, observations: Tensor) -> Any:
        """torch's fused attention is twice as fast, but under autocast it fails on some inputs
        (pytorch issue 107663). It is never taken under a mode such as the learner's `ExactTanh`."""
        if not self._avoids_fusing:
            try:
                return self._module(observations)
            except RuntimeError:
                if not torch.is_autocast_enabled("cpu"):
                    raise
                self._avoids_fusing = True
        with ExactTanh():
            return self._module(observations)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """On a GPU it waits while a graph is captured. On CUDA it has a stream of its own, so as
        not to queue behind a learner's work."""
        with contextlib.ExitStack() as stack:
            if self._device.type != "cpu":
                stack.enter_context(GPU_TURN)
            if self._device.type == "cuda":
                stream = stream_for(self._device, "players", urgent=True)
                stack.enter_context(torch.cuda.stream(stream))
            yield


def _as_array(output: Tensor) -> np.ndarray:
    return output.contiguous().numpy(force=True)
