"""The files that play a ladder without Python: the ES module, the list of tiers, and their nets."""

import functools
import hashlib
import json
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.int8.evaluator import Int8Evaluator
from gobblers.agents.ladder import Ladder
from gobblers.agents.tier import Tier
from gobblers.env.rules import ACTIONS
from gobblers.support.errors import GobblersError

MODULE = "gobblers.js"
TIERS = "ladder.json"
TIERS_VERSION = 2  # of the list of tiers and of its nets, as in the module
_FLOAT32 = "<f4"  # little-endian
_DIGEST_LENGTH = 12


class _ExportedNet(NamedTuple):
    """A net's file, and what the list of tiers says of the net."""

    file_name: str
    content: bytes
    entry: dict[str, Any]


class LadderFiles(NamedTuple):
    """All that the module needs to play a ladder."""

    nets: dict[str, bytes]
    """The nets' files, by name."""
    tiers: bytes
    """The list of tiers, which names them."""


def content_name(name: str, content: bytes) -> str:
    """A file's name with a digest of its content, so that no cache can serve another under it."""
    path = PurePath(name)
    return f"{path.stem}-{hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]}{path.suffix}"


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
    file_name = content_name("net.bin", content)
    entry = {"file": file_name, **vars(checkpoint.shape), "symmetry": checkpoint.symmetry}
    return _ExportedNet(file_name, content, entry)


def manner_without_a_tree(tier: Tier, number: int) -> dict[str, Any]:
    """How a tier plays, as the list of tiers says it. One that searches raises `GobblersError`."""
    manner = tier.player.manner()
    if manner.pop("simulations"):
        raise GobblersError(
            f"tier {number} needs a search tree, which does not run outside Python; "
            "make a ladder without one with: gobblers tiers SPEC"
        )
    return manner


def ladder_files(ladder: Ladder) -> LadderFiles:
    """Export a ladder. One that searches, or has a user's own model, raises `GobblersError`."""
    nets = {}
    tiers = []
    export_once = functools.cache(_export_net)  # tiers may share a net
    for number, tier in enumerate(ladder.tiers, 1):
        manner = manner_without_a_tree(tier, number)
        net = export_once(tier.player.checkpoint)
        nets[net.file_name] = net.content
        tiers.append({"first_streak": int(tier.first_streak), "net": net.entry, **manner})
    listing = {
        "version": TIERS_VERSION,
        "digest": ladder.digest,
        "starter": ladder.starter,
        "tiers": tiers,
    }
    return LadderFiles(nets, json.dumps(listing, indent=1, default=vars).encode())  # of a style
