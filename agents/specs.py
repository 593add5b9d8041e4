"""From a SPEC, the text by which a user names a player, to that player."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from gobblers.agents.baselines import CasualPlayer, LookaheadPlayer, PerfectPlayer
from gobblers.agents.blend import BlendPlayer
from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import Ladder
from gobblers.agents.models import checked_device
from gobblers.agents.net_specs import baseline_named, load_named, player_of
from gobblers.env.player import Player, RandomPlayer, origin_of, set_origin
from gobblers.support.files import AnyPath

if TYPE_CHECKING:
    from torch.nn import Module

_PLAIN_BASELINES: dict[str, Callable[[], Player]] = {
    "random": RandomPlayer,
    "casual": CasualPlayer,
    "perfect": PerfectPlayer,
}


def load_player(
    spec: "AnyPath | Player | Module",
    simulations: int | None = None,
    ladder: Ladder | AnyPath | None = None,
    *,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Player:
    """The player that a SPEC names: `random`, `casual`, `perfect`, `champion`, `tier:N`,
    `lookahead:N`, `blend:A/B`, a checkpoint, a run folder for its latest net, `FILE.onnx` or
    `py:MODULE:NAME`. A name wins over a file of that name, which `./casual` or a `Path` reaches.
    A torch module in memory gets our search, on a copy of its weights as they are now.

    `simulations` overrides a net's search budget; the other players have none. `ladder` is the
    one that `tier:N` refers to, by default the shipped one. `model` is what a net was trained
    with, if that was a model of the user's own; other players ignore it. `device` is where
    such a model or a torch module runs: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
    """
    device = checked_device(device)
    if not isinstance(spec, str | os.PathLike):
        return player_of(spec, simulations, device)
    if name := baseline_named(spec):
        player = _baseline(name)
    else:
        player = load_named(spec, simulations, ladder, model=model, device=device)
    set_origin(player, origin_of(player)._replace(spec=os.fspath(spec).strip()))
    return player


def _baseline(name: str) -> Player:
    if name in _PLAIN_BASELINES:
        return _PLAIN_BASELINES[name]()
    if name.startswith("blend:"):
        return BlendPlayer.named(name)
    return LookaheadPlayer(int(name.removeprefix("lookahead:")))
