"""A net in any of the forms in which self-play and the learner take one."""

import os
from typing import TYPE_CHECKING, TypeAlias

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.net_specs import baseline_named, load_named
from gobblers.agents.players import NetPlayer
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import AnyPath

if TYPE_CHECKING:
    from torch.nn import Module

AnyNet: TypeAlias = "Module | Checkpoint | NetPlayer | AnyPath"


def as_checkpoint(net: AnyNet) -> Checkpoint:
    """The weights that a torch module, a checkpoint, a net's player or its SPEC has now."""
    if isinstance(net, Checkpoint):
        return net
    if is_module(net):
        return Checkpoint.of(net)
    player: object = net
    if isinstance(net, str | os.PathLike) and not baseline_named(net):
        player = load_named(net)
    if not isinstance(player, NetPlayer):
        wanted = "a torch module, a checkpoint or the SPEC of one"
        if callable(net):
            wanted = "the module that it returns"
        raise GobblersError(f"{quote(net)} has no weights to train with; give {wanted}")
    return player.checkpoint
