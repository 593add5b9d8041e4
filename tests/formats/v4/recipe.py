"""The model and the loss that `model-run` was trained with."""

import torch

from gobblers.training import default_loss


class Small(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = torch.nn.Linear(61, 8), torch.nn.Linear(8, 109)

    def forward(self, observations):
        outputs = self.head(self.body(observations).relu())
        return outputs[:, :108], outputs[:, 108].tanh()


model = Small


def loss(outputs, batch):
    return default_loss(outputs, batch) | {"calm": 0.1 * outputs[1].square().mean()}
