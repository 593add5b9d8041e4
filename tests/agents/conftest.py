"""What the tests of our net in torch and in int8 share."""

import dataclasses

import pytest
import torch
from helpers import ROOT, TRAINED

from gobblers.agents import load_player
from gobblers.agents.network import Net
from gobblers.env import observe

CANONICAL = ROOT / "benchmarks/default.safetensors"


@pytest.fixture(params=["averaged", "plain", "canonical"])
def checkpoint(request):
    """A trained net for each way of treating the symmetries."""
    path = CANONICAL if request.param == "canonical" else TRAINED
    net = load_player(path).checkpoint
    return dataclasses.replace(net, average_symmetries=request.param == "averaged")


@pytest.fixture
def torch_outputs():
    """A function from a checkpoint and some states to the logits and values that torch gives."""

    def outputs(checkpoint, batch):
        with torch.no_grad():
            logits, values = Net(checkpoint)(torch.tensor(observe(batch)))
        return logits.numpy(), values.numpy()

    return outputs
