"""ONNX files: writing a checkpoint as one, and evaluating with any that has the same interface."""

import dataclasses
import hashlib
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, Checkpoint
from gobblers.agents.mcts.evaluator import Answer, checked
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.env.batch import legal_masks, observe, play_moves
from gobblers.env.checks import States
from gobblers.env.rules import start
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

VERSION = 1
_KEY = "gobblers"
_OUTPUTS = ["logits", "values"]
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
    moves = np.flatnonzero(legal_masks(start()))
    return np.append(play_moves(np.full(len(moves), start()), moves), start())


def _run(session: Any, observations: np.ndarray) -> Answer:
    try:
        logits, values = session.run(_OUTPUTS, {"observations": observations})
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise GobblersError(f"ONNX Runtime failed: {one_line(error)}") from None
    return logits, values


def export_onnx(checkpoint: Checkpoint, path: Path) -> None:
    """Write a net in float32, with a free batch dimension and its layout as metadata.

    It is written only once ONNX Runtime has given the net's own outputs from it.
    """
    require_extra("export", "onnx", "onnxscript")
    import torch  # noqa: PLC0415 - evaluating needs none

    from gobblers.agents.modules import PlayingModule  # noqa: PLC0415
    from gobblers.agents.network import Net  # noqa: PLC0415

    module = Net(checkpoint).eval() if checkpoint.shape else PlayingModule(checkpoint)
    trial = observe(_trial_states())
    with torch.no_grad():
        wanted = [part.detach().numpy() for part in module(torch.from_numpy(trial))]
    coarse = {weight.dtype for weight in module.parameters()} & {torch.bfloat16, torch.float16}
    if torch.bfloat16 in coarse:  # which ONNX Runtime cannot compute in
        module.float()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module,
            (torch.from_numpy(trial[:2]),),
            input_names=["observations"],
            output_names=_OUTPUTS,
            dynamic_shapes=({0: "batch"},),
            dynamo=True,  # not the default before torch 2.9
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    layout = _LAYOUT | {
        "version": VERSION,
        "simulations": checkpoint.simulations,
        "search": dataclasses.asdict(checkpoint.search),
    }
    model.metadata_props.add(key=_KEY, value=json.dumps(layout))
    content, tolerance = model.SerializeToString(), 0.1 if coarse else 0.005
    with prefixed("nothing is written, as the export does not work: "):
        found = _run(_open(content), trial)
        for ours, theirs in zip(wanted, found, strict=True):
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, tolerance, tolerance):
                raise GobblersError("its outputs are not the model's")
    write_atomically(path, content)


def _open(source: Path | bytes) -> Any:
    require_extra("export", "onnxruntime")
    import onnxruntime  # noqa: PLC0415 - an extra

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # players share out batches
    try:
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise GobblersError(f"ONNX Runtime cannot read it: {quote(error)}") from None
    inputs, outputs = ([p.name for p in ps] for ps in (session.get_inputs(), session.get_outputs()))
    if inputs != ["observations"] or not set(_OUTPUTS) <= set(outputs):
        found = f"{quote(', '.join(inputs))} to {quote(', '.join(outputs))}"
        raise GobblersError(f"it must map `observations` to `logits` and `values`, not {found}")
    if any(isinstance(size, int) for size in session.get_inputs()[0].shape[:1]):
        raise GobblersError("its batch dimension must be free")
    return session


class OnnxEvaluator:
    """Evaluates positions on ONNX Runtime. A file without our metadata gets the default search."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with prefixed(f"cannot load the ONNX net {quote(path)}: "):
            with reading(path) as file:
                self.checksum = hashlib.sha256(file.read()).digest()
            self._session = _open(path)
            with expecting("its metadata is damaged"):
                metadata = self._session.get_modelmeta().custom_metadata_map
                stored = json.loads(metadata.get(_KEY, "{}"))
                check_version(stored.get("version", VERSION), VERSION)
                self.search = SearchSettings(**migrations.onnx_search(stored))
            self.simulations = check_simulations(stored.get("simulations", DEFAULT_SIMULATIONS))
            checked(self(_trial_states()), _trial_states())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path,), {"checksum": self.checksum}  # for `digest_of`

    def __call__(self, states: States) -> Answer:
        return _run(self._session, observe(states))
