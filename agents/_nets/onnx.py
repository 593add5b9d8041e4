"""A checkpoint as an ONNX model."""

import logging
import warnings
from pathlib import Path

import torch

from gobblers._base import write_atomically
from gobblers.agents._nets.checkpoint import Checkpoint
from gobblers.agents._nets.net import Net
from gobblers.env._game import OBSERVATION_SIZE


def export_onnx(checkpoint: Checkpoint, path: Path) -> None:
    """Write `Net` in float32, with a free batch dimension."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            Net(checkpoint).eval(),
            (torch.zeros(2, OBSERVATION_SIZE),),
            input_names=["observations"],
            output_names=["logits", "values"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    write_atomically(path, model.SerializeToString())
