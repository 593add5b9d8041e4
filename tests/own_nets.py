"""Nets and players as a user would write them."""

import numpy as np
import torch
from torch import nn

from gobblers.env import legal_masks
from gobblers.training import default_loss

LIKING = [-20.0] * 81 + [-np.inf] * 18 + [0.0] * 9


class Conv(nn.Module):
    """It has a kernel, batch statistics, dropout, a scalar, and a layer that is never used."""

    def __init__(self, channels=8):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(6, channels, 3, padding=1),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(0.1),
        )
        self.head, self.unused = nn.LazyLinear(109), nn.Linear(2, 2)
        self.scale = nn.Parameter(torch.tensor(1.0))

    def forward(self, observations):
        board = self.body(observations[:, :54].reshape(-1, 6, 3, 3))
        outputs = self.head(torch.cat([board, observations[:, 54:]], 1))
        return self.scale * outputs[:, :108], outputs[:, 108].tanh()


class Reads(Conv):
    """It reads a number back to the host, so no CUDA graph can hold it."""

    def forward(self, observations):
        assert observations.max().item() <= 1
        return super().forward(observations)


class Fixed(nn.Module):
    """It likes a large piece from the tray, forbids the smaller by minus infinity, and has one
    value for all."""

    def __init__(self, value=0.0):
        super().__init__()
        self.value = nn.Parameter(torch.tensor([value]))

    def forward(self, observations):
        logits = torch.tensor(LIKING) + 0 * observations[:, :1]
        return logits, self.value + 0 * observations[:, 0]


class Column(Fixed):
    def forward(self, observations):
        logits, values = super().forward(observations)
        return logits, values[:, None]


class Weighted(nn.Module):
    """A loss that learns the weights of its terms, and rebinds a buffer."""

    def __init__(self):
        super().__init__()
        self.log_variance = nn.Parameter(torch.zeros(2))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, outputs, batch):
        self.calls = self.calls + 1
        terms, scale = default_loss(outputs, batch), (-self.log_variance).exp()
        weighted = {"policy": scale[0] * terms["policy"], "value": scale[1] * terms["value"]}
        return weighted | {"variance": self.log_variance.sum(), "calls": self.calls}


class Highest:
    def choose(self, states, rng):
        return 107 - legal_masks(states)[:, ::-1].argmax(axis=1)


class Cheat:
    def choose(self, states, rng):
        return np.zeros(len(states), int)


highest, instance = Highest(), Fixed()


def boastful():
    return Fixed(1.5)


def wide():
    return Conv(16)


def broken():
    return 1 / 0


def number():
    return 7


class Returning(Fixed):
    """It passes its outputs through a function."""

    def __init__(self, change):
        super().__init__()
        self.change = change

    def forward(self, observations):
        return self.change(*super().forward(observations))


class Raising:
    def choose(self, states, rng):
        raise KeyError("no move")


def in_numpy():
    return Returning(lambda logits, values: (logits.numpy(), values.detach().numpy()))


def detached():
    return Returning(lambda logits, values: (logits, values.detach()))
