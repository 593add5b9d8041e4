"""The files that play a ladder without Python: the ES module, the list of tiers, and their nets."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.ladder import Ladder
from gobblers.env.rules import ACTIONS
from gobblers.support.errors import GobblersError

MODULE = "gobblers.js"
TIERS = "ladder.json"
TIERS_VERSION = 2  # of the list of tiers and of its nets, as in the module
_FLOAT32 = "<f4"  # little-endian


class _ExportedNet(NamedTuple):
    """A net's file, and what the list of tiers says of the net."""

    file_name: str
    content: bytes
    entry: dict[str, Any]


def module_source() -> bytes:
    """The ES module, which has the rules and plays a tier from its net."""
    return Path(__file__).with_name(MODULE).read_bytes()


def _export_net(checkpoint: Checkpoint) -> _ExportedNet:
    """Export the very integers that play in Python, so that the module makes the same moves.

    For each layer the file holds its scales, its biases, and its int8 weights `[input, output]`.
    """
    if checkpoint.shape is None:
        raise GobblersError("the ladder has a model of your own, and only our net leaves Python")
    net = Int8Evaluator(checkpoint).arrays()[0]
    content = b""
    for layer, (name, (outputs, inputs)) in enumerate(checkpoint.shape.layers().items()):
        kept = ACTIONS if name == "head" else outputs  # a tier needs no value, only the logits
        # The kernel keeps the weights padded and in blocks. This gives `[output, input]` again.
        padded_outputs = len(net.scales[layer])
        weights = net.weights[layer].swapaxes(1, 2).reshape(padded_outputs, -1)
        content += net.scales[layer, :kept].astype(_FLOAT32).tobytes()
        content += net.biases[layer, :kept].astype(_FLOAT32).tobytes()
        content += weights[:kept, :inputs].T.tobytes()
    digest = hashlib.sha256(content).hexdigest()
    file_name = f"net-{digest[:12]}.bin"  # so that no cache can serve an older net
    entry = {"file": file_name, **vars(checkpoint.shape), "symmetry": checkpoint.symmetry}
    return _ExportedNet(file_name, content, entry)


def ladder_files(ladder: Ladder, list_name: str = TIERS) -> dict[str, bytes]:
    """All that plays a ladder in JavaScript, by file name. `list_name` is that of its tiers' list.

    A ladder that searches, or that has a user's own model, raises `GobblersError`.
    """
    files = {MODULE: module_source()}
    tiers = []
    export_once = functools.cache(_export_net)  # tiers may share a net
    for number, tier in enumerate(ladder.tiers, 1):
        manner = tier.player.manner()
        simulations = manner.pop("simulations")
        if simulations:
            raise GobblersError(
                f"tier {number} needs a search tree, which does not run outside Python; "
                "make a ladder without one with: gobblers tiers SPEC"
            )
        net = export_once(tier.player.checkpoint)
        files[net.file_name] = net.content
        tiers.append({"first_streak": int(tier.first_streak), "net": net.entry, **manner})
    listing = {"version": TIERS_VERSION, "tiers": tiers}
    files[list_name] = json.dumps(listing, indent=1, default=vars).encode()  # `vars` of a style
    return files
