"""A portable ladder as files: the ES module, the list of tiers, and each net in 8-bit integers."""

import dataclasses
import hashlib
import json
from pathlib import Path

from gobblers.agents.checkpoint import Checkpoint, symmetry_of
from gobblers.agents.int8 import Int8Evaluator
from gobblers.agents.ladder import Ladder
from gobblers.agents.players import NetPlayer
from gobblers.env.rules import ACTIONS
from gobblers.errors import GobblersError

VERSION = 1  # of the list of tiers and of its nets, as in the module
MODULE, TIERS = "gobblers.js", "ladder.json"


def _check_portable(number: int, player: object) -> None:
    if not isinstance(player, NetPlayer) or player.checkpoint.shape is None:
        raise GobblersError(
            f"tier {number} is a model of your own, and only our net runs outside Python; "
            "use --ladder portable"
        )
    if player.simulations:
        raise GobblersError(
            f"tier {number} needs a search tree, which does not run outside Python; use --ladder "
            "portable, or make such a ladder with: gobblers tiers RUN_DIR --portable"
        )


def _net_bytes(checkpoint: Checkpoint) -> bytes:
    """The very integers that play in Python, out of their tiles and without the value's output."""
    assert checkpoint.shape is not None
    net, parts = Int8Evaluator(checkpoint).arrays()[0], []
    for layer, (name, (outputs, inputs)) in enumerate(checkpoint.shape.layers().items()):
        kept = ACTIONS if name == "head" else outputs
        weights = net.weights[layer].swapaxes(1, 2).reshape(len(net.scales[layer]), -1)
        parts += [floats[layer, :kept].astype("<f4") for floats in (net.scales, net.biases)]
        parts.append(weights[:kept, :inputs].T)
    return b"".join(part.tobytes() for part in parts)


def ladder_files(ladder: Ladder) -> dict[str, bytes]:
    """All that plays a ladder in JavaScript, by file name.

    A net's name is a digest, so tiers share one, and no cache can serve an earlier ladder's.
    """
    files, tiers = {MODULE: Path(__file__).with_name(MODULE).read_bytes()}, []
    for number, tier in enumerate(ladder.tiers, 1):
        _check_portable(number, player := tier.player)
        checkpoint, weights = player.checkpoint, _net_bytes(player.checkpoint)
        assert checkpoint.shape is not None
        file = f"net-{hashlib.sha256(weights).hexdigest()[:12]}.bin"
        files[file] = weights
        net = {"file": file, **dataclasses.asdict(checkpoint.shape)}
        tiers.append(
            {
                "first_streak": int(tier.first_streak),
                "net": net | {"symmetry": symmetry_of(checkpoint)},
                "temperature": player.temperature,
                "style": dataclasses.asdict(player.style),
                "look_ahead": player.look_ahead,
            }
        )
    return files | {TIERS: json.dumps({"version": VERSION, "tiers": tiers}, indent=1).encode()}
