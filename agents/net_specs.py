"""The SPECs that name a net or the user's code.

`specs.py` adds the players without a net. Those need the solver, which training must not reach.
"""

import os
import re
from pathlib import Path
from typing import cast

from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import SHIPPED, Ladder
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.onnx import OnnxEvaluator
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.saved_nets import LATEST
from gobblers.env.logs import SUFFIXES as LOG_SUFFIXES
from gobblers.env.player import Origin, Player, set_origin
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath, user_path
from gobblers.support.user_code import import_named, is_code

SPECS = (
    "random, casual, perfect, champion, tier:N, lookahead:N, blend:A/B, a checkpoint, "
    "a run folder, FILE.onnx or py:MODULE:NAME"
)
_BASELINE = re.compile(r"random|casual|perfect|lookahead:-?[0-9]{1,9}|blend:[-0-9.,/]{1,40}")
_TIER = re.compile(r"tier:(-?[0-9]{1,9})")


def _as_name(spec: str) -> str:
    """A name in any letter case and spacing, in its clean form."""
    return "".join(spec.lower().split())


def baseline_named(spec: object) -> str | None:
    """The clean name of the player without a net that a SPEC names, or None if it names none."""
    if isinstance(spec, str) and _BASELINE.fullmatch(_as_name(spec)):
        return _as_name(spec)
    return None


def tier_named(spec: str) -> int | None:
    """The number in `tier:N`, or None if the SPEC names no tier."""
    tier = _TIER.fullmatch(_as_name(spec))
    return int(tier[1]) if tier else None


def is_built_in(spec: object) -> bool:
    """Whether a SPEC is one of our names, such as `casual` or `tier:3`, and so no path."""
    if not isinstance(spec, str):
        return False
    return (
        bool(baseline_named(spec)) or _as_name(spec) == "champion" or tier_named(spec) is not None
    )


def load_named(
    spec: AnyPath,
    simulations: int | None = None,
    ladder: Ladder | AnyPath | None = None,
    *,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Player:
    """`load_player` for `champion`, `tier:N`, some code or a file."""
    if not isinstance(spec, str):
        return _from_file(os.fspath(spec), simulations, model, device)
    if _as_name(spec) == "champion":
        return NetPlayer(load_playable(SHIPPED / "champion.safetensors", model=None), simulations)
    if (number := tier_named(spec)) is not None:
        if not isinstance(ladder, Ladder):
            ladder = Ladder.load(ladder, model=model, device=device)
        return player_of(_tier_player(ladder, number), simulations, device)
    if is_code(spec):
        return player_of(import_named(spec), simulations, device)
    return _from_file(spec, simulations, model, device)


def _tier_player(ladder: Ladder, number: int) -> NetPlayer:
    if not 1 <= number <= len(ladder.tiers):
        raise GobblersError(f"there is no tier {number}; the ladder has 1 to {len(ladder.tiers)}")
    player = ladder.tiers[number - 1].player.with_manner()  # a copy, as the ladder may be a user's
    set_origin(player, Origin(ladder=ladder.digest))
    return player


def player_of(found: object, simulations: int | None, device: str) -> Player:
    """The player that a player, a torch module, or a callable that returns either stands for."""
    # A player's class has a `choose` too, and so passes for a `Player`.
    is_ready = not isinstance(found, type) and (isinstance(found, Player) or is_module(found))
    if not is_ready and callable(found):
        found = found()
    if isinstance(found, SearchPlayer) and simulations is not None:
        return found.with_simulations(simulations)
    if isinstance(found, Player):
        return found
    if not is_module(found):
        raise GobblersError(f"a player or a torch module is wanted, not {quote(found)}")
    from gobblers.agents.modules import checkpoint_of  # noqa: PLC0415 - loads torch

    placed = as_model(cast(Model, found), device)
    assert placed is not None
    return NetPlayer(checkpoint_of(placed), simulations)


def _from_file(
    spec: str, simulations: int | None, model: Model | str | None, device: str
) -> Player:
    """The player for a checkpoint, a run folder or an ONNX file."""
    path = _net_path(spec)
    if path.suffix.lower() in LOG_SUFFIXES:
        advice = "gobblers tiers --for takes it, and with a net fits a player to it"
        raise GobblersError(f"{quote(path)} is a log of rounds and no player; {advice}")
    if path.suffix.lower() == ".onnx":
        net = OnnxEvaluator(path)
        if simulations is None:
            simulations = net.simulations
        return SearchPlayer(net, simulations, search=net.search)
    checkpoint = load_playable(path, as_model(model, device))
    with prefixed(f"cannot play {quote(path)}: "):
        return NetPlayer(checkpoint, simulations)


def _net_path(spec: str) -> Path:
    """The file that a SPEC names. A bare word that names nothing is refused as a wrong name."""
    path = user_path(spec if os.path.exists(spec) else spec.strip())
    if os.path.isfile(path / LATEST):  # a run folder
        return path / LATEST
    looks_like_a_path = os.path.exists(path) or path.suffix or len(path.parts) > 1
    if not spec.strip() or not looks_like_a_path:
        raise GobblersError(f"unknown player {quote(spec)}; use {SPECS}")
    return path
