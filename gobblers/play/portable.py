"""A ladder as files for JavaScript: the ES module, the list of tiers, and each net in 8 bits."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from gobblers.agents.checkpoint import Checkpoint, symmetry_of
from gobblers.agents.int8 import Int8Evaluator
from gobblers.agents.ladder import Ladder
from gobblers.env.rules import ACTIONS
from gobblers.errors import GobblersError

VERSION = 2  # of the list of tiers and of its nets, as in the module
MODULE, TIERS = "gobblers.js", "ladder.json"


def _export_net(checkpoint: Checkpoint) -> tuple[dict[str, Any], bytes]:
    """A net's entry in the list of tiers, and its file: the very integers that play in Python."""
    if checkpoint.shape is None:
        raise GobblersError("the ladder has a model of your own, and only our net leaves Python")
    net, parts = Int8Evaluator(checkpoint).arrays()[0], []
    for layer, (name, (outputs, inputs)) in enumerate(checkpoint.shape.layers().items()):
        kept = ACTIONS if name == "head" else outputs  # without the value's output
        weights = net.weights[layer].swapaxes(1, 2).reshape(len(net.scales[layer]), -1)
        parts += [floats[layer, :kept].astype("<f4") for floats in (net.scales, net.biases)]
        parts.append(weights[:kept, :inputs].T)
    content = b"".join(part.tobytes() for part in parts)
    file = f"net-{hashlib.sha256(content).hexdigest()[:12]}.bin"  # no cache can serve an older net
    return {"file": file, **vars(checkpoint.shape), "symmetry": symmetry_of(checkpoint)}, content


def ladder_files(ladder: Ladder) -> dict[str, bytes]:
    """All that plays a ladder in JavaScript, by file name."""
    files, tiers = {MODULE: Path(__file__).with_name(MODULE).read_bytes()}, []
    export_once = functools.cache(_export_net)
    for number, tier in enumerate(ladder.tiers, 1):
        if (manner := tier.player.manner()).pop("simulations"):
            raise GobblersError(
                f"tier {number} needs a search tree, which does not run outside Python; "
                "make a ladder without one with: gobblers tiers SPEC"
            )
        net, content = export_once(tier.player.checkpoint)
        files[net["file"]] = content
        tiers.append({"first_streak": int(tier.first_streak), "net": net} | manner)
    text = json.dumps({"version": VERSION, "tiers": tiers}, indent=1, default=vars)
    return files | {TIERS: text.encode()}
