"""A user's model as the search asks it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import Answer
from gobblers.agents.models import Placed
from gobblers.agents.modules import checked_tensors, load_module
from gobblers.agents.symmetries import Symmetries
from gobblers.env.batch import observe
from gobblers.env.checks import States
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


class ModuleEvaluator:
    """Evaluates positions with a user's model, on the device that it is placed on. Threads may
    share it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        model = checkpoint.model
        self._device = pick_device(model.device if isinstance(model, Placed) else "cpu")
        with plain_modes():
            module = PlayingModule(checkpoint)  # outside its turn, as it may wait for a learner
            with self._turn():
                self._module = module.to(self._device)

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

    def __call__(self, states: States) -> Answer:
        """The logits and values of some states."""
        with self._turn(), torch.no_grad():
            logits, values = self._module(torch.from_numpy(observe(states)).to(self._device))
            return logits.detach().cpu().numpy(), values.detach().cpu().numpy()
