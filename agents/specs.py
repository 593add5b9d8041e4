"""From a SPEC, the text by which a user names a player, to that player."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from gobblers.agents.baselines import CasualPlayer, LookaheadPlayer, PerfectPlayer
from gobblers.agents.checkpoint import Model
from gobblers.agents.ladder import SHIPPED, Ladder
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.models import as_model, checked_device, load_playable
from gobblers.agents.onnx import OnnxEvaluator
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.saved_nets import LATEST
from gobblers.env.player import Player, RandomPlayer
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath, user_path
from gobblers.support.user_code import import_named, is_code

if TYPE_CHECKING:
    from torch.nn import Module

SPECS = (
    "random, casual, perfect, champion, tier:N, lookahead:N, a checkpoint, a run folder, "
    "FILE.onnx or py:MODULE:NAME"
)
_WITHOUT_A_NET: dict[str, Callable[[], Player]] = {
    "random": RandomPlayer,
    "casual": CasualPlayer,
    "perfect": PerfectPlayer,
}
_NUMBERED = re.compile(r"(?P<kind>lookahead|tier):(?P<number>-?[0-9]{1,9})")


def load_player(
    spec: "AnyPath | Player | Module",
    simulations: int | None = None,
    ladder: AnyPath | None = None,
    *,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Player:
    """The player that a SPEC names: `random`, `casual`, `perfect`, `champion`, `tier:N`,
    `lookahead:N`, a checkpoint, a run folder for its latest net, `FILE.onnx` or `py:MODULE:NAME`.
    A name wins over a file of that name, which `./casual` or a `Path` reaches. A torch module
    in memory gets our search, on a copy of its weights as they are now.

    `simulations` overrides a net's search budget; the other players have none. `ladder` is the
    file that `tier:N` refers to, by default the shipped one. `model` is what a net was trained
    with, if that was a model of the user's own; other players ignore it. `device` is where
    such a model or a torch module runs: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
    """
    device = checked_device(device)
    if not isinstance(spec, str | os.PathLike):
        return _from_object(spec, simulations, device)
    player = _from_spec(spec, simulations=simulations, ladder=ladder, model=model, device=device)
    with contextlib.suppress(AttributeError):  # for `name_of`; a user's player may be frozen
        player._gobblers_spec = os.fspath(spec).strip()  # type: ignore[attr-defined]
    return player


def _from_spec(
    spec: AnyPath,
    *,
    simulations: int | None,
    ladder: AnyPath | None,
    model: Model | str | None,
    device: str,
) -> Player:
    """The player for a name, in any letter case and spacing, or else for some code or a file."""
    if not isinstance(spec, str):
        return _from_file(os.fspath(spec), simulations, model, device)
    name = "".join(spec.lower().split())
    if name in _WITHOUT_A_NET:
        return _WITHOUT_A_NET[name]()
    if name == "champion":
        return NetPlayer(load_playable(SHIPPED / "champion.safetensors", model=None), simulations)
    if match := _NUMBERED.fullmatch(name):
        number = int(match["number"])
        if match["kind"] == "lookahead":
            return LookaheadPlayer(number)
        player = _tier_player(Ladder.load(ladder, model=model, device=device), number)
        return _from_object(player, simulations, device)
    if is_code(spec):
        return _from_object(import_named(spec), simulations, device)
    return _from_file(spec, simulations, model, device)


def _tier_player(ladder: Ladder, number: int) -> NetPlayer:
    if not 1 <= number <= len(ladder.tiers):
        raise GobblersError(f"there is no tier {number}; the ladder has 1 to {len(ladder.tiers)}")
    return ladder.tiers[number - 1].player


def _from_object(found: object, simulations: int | None, device: str) -> Player:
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
