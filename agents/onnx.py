"""ONNX files: writing a checkpoint as one, and evaluating with any that has the same interface."""

import dataclasses
import hashlib
import json
import logging
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, Checkpoint
from gobblers.agents.mcts.evaluator import Answer, checked
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.agents.models import note_other_rules
from gobblers.env.batch import legal_masks, observe, play_moves
from gobblers.env.checks import States
from gobblers.env.rules import start
from gobblers.env.rules_digest import rules_digest
from gobblers.support import migrations
from gobblers.support.errors import (
    GobblersError,
    expecting,
    one_line,
    prefixed,
    quote,
    require_extra,
)
from gobblers.support.files import check_version, reading, write_atomically

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession
    from torch.nn import Module

VERSION = 1  # of our metadata
OPSET = 18  # the oldest that torch's exporter writes
_METADATA_KEY = "gobblers"
_INPUT = "observations"
_OUTPUTS = ["logits", "values"]

# How far an export's outputs may be from the net's own, both absolutely and relatively.
_TOLERANCE = 0.005
_TOLERANCE_IN_16_BITS = 0.1  # for a model with weights in float16 or bfloat16

_ONLY_FATAL_ERRORS = 4  # as a level of ONNX Runtime's log; we report the others ourselves

# For whoever uses an export without Gobblers.
_LAYOUT = {
    "observations": (
        "float32 [batch, 61], for the side to move. Side 0 is the mover, size 0 is small, and the "
        "cells run from a1 (0) to c1 (2) to c3 (8). 27 * side + 9 * size + cell: 1 where that "
        "piece stands, covered or not. 54 + 3 * side + size: half the number left in the tray. "
        "60: the plies left, over 60."
    ),
    "logits": (
        "float32 [batch, 108], by action: 9 * source + target. Sources 0 to 8 are cells; 9, 10 and "
        "11 are the tray's small, medium and large. Illegal actions need not be masked."
    ),
    "values": "float32 [batch], from -1 to 1, for the side to move.",
}


def _trial_states() -> States:
    """A few states to try a net on: those after each first move, and the empty board."""
    moves = np.flatnonzero(legal_masks(start()))
    after = play_moves(np.full(len(moves), start()), moves)
    return np.append(after, start())


# Evaluating.


def _open(source: Path | bytes) -> "InferenceSession":
    """Load a file, or its content, into ONNX Runtime. It must have our inputs and outputs."""
    require_extra("export", "onnxruntime")
    import onnxruntime  # noqa: PLC0415 - an extra

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # players share their batches out among threads themselves
    options.log_severity_level = _ONLY_FATAL_ERRORS
    try:
        session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise GobblersError(f"ONNX Runtime cannot read it: {quote(error)}") from None
    _check_interface(session)
    return session


def _check_interface(session: "InferenceSession") -> None:
    """Refuse a net that does not map any number of observations to logits and values."""
    inputs = [port.name for port in session.get_inputs()]
    outputs = [port.name for port in session.get_outputs()]
    if inputs != [_INPUT] or not set(_OUTPUTS) <= set(outputs):
        found = f"{quote(', '.join(inputs))} to {quote(', '.join(outputs))}"
        raise GobblersError(f"it must map `observations` to `logits` and `values`, not {found}")
    shape = session.get_inputs()[0].shape  # which is empty if the file does not give it
    if shape and isinstance(shape[0], int):
        raise GobblersError("its batch dimension must be free")


def _run(session: "InferenceSession", observations: np.ndarray) -> Answer:
    try:
        logits, values = session.run(_OUTPUTS, {_INPUT: observations})
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise GobblersError(f"ONNX Runtime failed: {one_line(error)}") from None
    return logits, values


class OnnxEvaluator:
    """Evaluates positions with an ONNX file, on ONNX Runtime.

    `search` and `simulations` say how the net is meant to play. They come from our metadata, and a
    file without that gets the defaults.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with prefixed(f"cannot load the ONNX net {quote(path)}: "):
            with reading(path) as file:
                self.checksum = hashlib.sha256(file.read()).digest()
            self._session = _open(path)
            with expecting("its metadata is damaged"):
                metadata = self._session.get_modelmeta().custom_metadata_map
                stored = json.loads(metadata.get(_METADATA_KEY, "{}"))
                check_version(stored.get("version", VERSION), VERSION)
                self.search = SearchSettings(**migrations.onnx_search(stored))
                note_other_rules(
                    path, stored.get("rules", migrations.USUAL_RULES if stored else None)
                )
            self.simulations = check_simulations(stored.get("simulations", DEFAULT_SIMULATIONS))
            trial = _trial_states()
            checked(self(trial), trial)

    def __reduce__(self) -> tuple[object, ...]:
        # A copy opens the file again. The checksum lets `digest_of` see a change to the file.
        return type(self), (self._path,), {"checksum": self.checksum}

    def __call__(self, states: States) -> Answer:
        """The logits `[N, 108]` and the values `[N]`, as the net returns them."""
        return _run(self._session, observe(states))


# Exporting.


def export_onnx(checkpoint: Checkpoint, path: Path) -> None:
    """Write a net in float32, with a free batch dimension and its layout as metadata.

    It is written only once ONNX Runtime has given the net's own outputs from it.
    """
    require_extra("export", "onnx", "onnxscript")
    import torch  # noqa: PLC0415 - evaluating needs none

    from gobblers.agents.module_evaluator import PlayingModule  # noqa: PLC0415
    from gobblers.agents.network import Net  # noqa: PLC0415

    module = Net(checkpoint).eval() if checkpoint.shape else PlayingModule(checkpoint)
    trial = observe(_trial_states())
    with torch.no_grad():
        wanted = [part.detach().numpy() for part in module(torch.from_numpy(trial))]

    weight_types = {weight.dtype for weight in module.parameters()}
    has_16_bits = torch.bfloat16 in weight_types or torch.float16 in weight_types
    tolerance = _TOLERANCE_IN_16_BITS if has_16_bits else _TOLERANCE
    if torch.bfloat16 in weight_types:  # which ONNX Runtime cannot compute in
        module.float()

    model = _traced(module, example=trial[:2])  # torch would take a batch of 1 to be fixed
    model.metadata_props.add(key=_METADATA_KEY, value=_metadata(checkpoint))
    content = model.SerializeToString()
    with prefixed("nothing is written, as the export does not work: "):
        _check_outputs(_run(_open(content), trial), wanted, tolerance)
    write_atomically(path, content)


def _traced(module: "Module", example: np.ndarray) -> "ModelProto":
    """A torch module as an ONNX model, traced on some observations."""
    import torch  # noqa: PLC0415 - evaluating needs none

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module,
            (torch.from_numpy(example),),
            input_names=[_INPUT],
            output_names=_OUTPUTS,
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            dynamo=True,  # not the default before torch 2.9
            verbose=False,
        )
    assert program is not None
    model: ModelProto = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which would give the user's paths away
    return model


def _metadata(checkpoint: Checkpoint) -> str:
    """JSON with the layout of the inputs and outputs, and with how the net is meant to play."""
    playing = {
        "version": VERSION,
        "simulations": checkpoint.simulations,
        "search": dataclasses.asdict(checkpoint.search),
        "rules": checkpoint.rules or rules_digest(),
    }
    return json.dumps(_LAYOUT | playing)


def _check_outputs(found: Answer, wanted: list[np.ndarray], tolerance: float) -> None:
    """Refuse an export whose logits and values are not, or not nearly, the `wanted` ones."""
    for own, exported in zip(wanted, found, strict=True):
        same_shape = own.shape == exported.shape
        if not (same_shape and np.allclose(own, exported, rtol=tolerance, atol=tolerance)):
            raise GobblersError("its outputs are not the model's")
