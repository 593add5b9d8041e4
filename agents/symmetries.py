"""The ways in which any torch net can use the board's 8 symmetries."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gobblers.agents.checkpoint import Symmetry
from gobblers.env.batch import OBSERVATION_SIZE
from gobblers.env.rules import ACTIONS, BOARD_BITS, CELLS
from gobblers.env.symmetry import ACTION_IMAGE, ORDER_SHIFTS, PIECE_SOURCE, SYMMETRIES

Forward = Callable[[Tensor], Any]  # from observations to logits, values and maybe more


def add_constants(module: nn.Module, **arrays: np.ndarray) -> None:
    """Give a module tensors that move to a device with it, and are no part of its weights."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.tensor(array), persistent=False)


class Symmetries(nn.Module):
    """Asks a net about observations: as they are, turned to the canonical orientation, or as the
    mean over their 8 images. The logits come back in the orientation that was given."""

    sources: Tensor  # [8, 61]: the entry of an observation that each entry of its image comes from
    actions: Tensor  # [8, 108]: where each action goes
    order: Tensor  # [54]: what each piece adds to the number by which images are ordered

    def __init__(self, symmetry: Symmetry) -> None:
        super().__init__()
        self.symmetry = symmetry
        trays_and_plies = np.tile(np.arange(BOARD_BITS, OBSERVATION_SIZE), (SYMMETRIES, 1))
        bit_by_piece = ORDER_SHIFTS[:, None] + np.arange(CELLS)
        add_constants(
            self,
            sources=np.hstack([PIECE_SOURCE, trays_and_plies]),
            actions=ACTION_IMAGE,
            order=1 << bit_by_piece.ravel(),
        )

    def forward(self, net: Forward, observations: Tensor) -> Any:
        """The outputs of `net`. Under `mean` there are only the logits and the values."""
        if self.symmetry == "canonical":
            return self._canonical(net, observations)
        if self.symmetry == "mean":
            return self._mean(net, observations)
        return net(observations)

    def _canonical(self, net: Forward, observations: Tensor) -> Any:
        """The choice is that of `env.symmetry.canonical_symmetry`: the first least image."""
        images = observations.long()[:, self.sources[:, :BOARD_BITS]]
        least = (images * self.order).sum(2).argmin(1)
        logits, *others = net(observations.gather(1, self.sources[least]))
        return logits.gather(1, self.actions[least]), *others

    def _mean(self, net: Forward, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = net(observations[:, self.sources].flatten(0, 1))[:2]
        by_image = logits.reshape(-1, SYMMETRIES, ACTIONS)
        turned_back = [by_image[:, image, self.actions[image]] for image in range(SYMMETRIES)]
        return torch.stack(turned_back).mean(0), values.reshape(-1, SYMMETRIES).mean(1)
