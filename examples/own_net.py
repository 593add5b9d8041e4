"""Our net as a model of your own. Copy this file and edit it.

    gobblers train --out runs/mine --model py:examples/own_net.py:model
    gobblers evaluate runs/mine --model py:examples/own_net.py:model

As it stands it has the layers and the inputs of our default net. It plays in
torch, so any edit also holds in self-play, where it is slower than our net in int8.
"""

import torch
from torch import Tensor, nn

from gobblers.agents.network import Features

FEATURES = 192
ACTIONS = 108


def layer(inputs: int, outputs: int, gain: float) -> nn.Linear:
    """A linear layer that at first scales the size of its inputs by about `gain`."""
    made = nn.Linear(inputs, outputs)
    nn.init.normal_(made.weight, std=gain / inputs**0.5)
    nn.init.zeros_(made.bias)
    return made


class Block(nn.Module):
    """Two layers whose result is added to their input. It starts near the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = layer(width, width, gain=1.4)
        self.second = layer(width, width, gain=0.3)

    def forward(self, trunk: Tensor) -> Tensor:
        """The trunk after this block."""
        branch: Tensor = self.second(self.first(trunk.relu()).relu())
        return trunk + branch


class OwnNet(nn.Module):
    """A residual MLP with a policy and a value output."""

    def __init__(self, width: int = 192, blocks: int = 2) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Features(),
            layer(FEATURES, width, gain=1.4),
            *(Block(width) for _ in range(blocks)),
            nn.ReLU(),
        )
        self.head = layer(width, ACTIONS + 1, gain=0.1)  # the policy starts near uniform

    def forward(self, observations: Tensor) -> tuple[Tensor, ...]:
        """From observations `[N, 61]` to logits `[N, 108]`, and values `[N]` from -1 to 1."""
        return self.policy_and_value(self.body(observations))

    def policy_and_value(self, trunk: Tensor) -> tuple[Tensor, Tensor]:
        """The two outputs that the search reads."""
        outputs = self.head(trunk).float()
        logits = outputs[:, :ACTIONS]
        raw_values = outputs[:, ACTIONS]
        return logits, raw_values * torch.rsqrt(1 + raw_values**2)  # like tanh


def model() -> nn.Module:
    """The net to train."""
    return OwnNet()
