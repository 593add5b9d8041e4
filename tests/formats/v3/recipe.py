"""The recipe that `recipe-run` was trained with."""

import torch


def optimiser(module):
    return torch.optim.SGD(module.parameters(), lr=0.05, momentum=0.9)


def schedule(progress):
    return 1 - progress / 2
