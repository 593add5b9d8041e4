"""From a player's name (a SPEC) to the player."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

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

_PLAIN: Any = {"random": RandomPlayer, "casual": CasualPlayer, "perfect": PerfectPlayer}
SPECS = (
    "random, casual, perfect, champion, tier:N, lookahead:N, a checkpoint, a run folder, "
    "FILE.onnx or py:MODULE:NAME"
)


def _from_object(found: Any, simulations: int | None, device: str) -> Player:
    """The player that a player, a torch module, or a callable that returns either stands for."""
    if isinstance(found, type) or not (isinstance(found, Player) or is_module(found)):
        found = found() if callable(found) else found
    if isinstance(found, SearchPlayer) and simulations is not None:
        return found.with_simulations(simulations)
    if isinstance(found, Player):
        return found
    if not is_module(found):
        raise GobblersError(f"a player or a torch module is wanted, not {quote(found)}")
    from gobblers.agents.modules import checkpoint_of  # noqa: PLC0415 - loads torch

    return NetPlayer(checkpoint_of(cast(Model, as_model(found, device))), simulations)


def _checkpoint_path(spec: str) -> Path:
    path = user_path(spec if os.path.exists(spec) else spec.strip())
    if os.path.isfile(path / LATEST):
        return path / LATEST
    if not spec.strip() or not (os.path.exists(path) or path.suffix or len(path.parts) > 1):
        raise GobblersError(f"unknown player {quote(spec)}; use {SPECS}")
    return path


def _load(
    spec: Any, simulations: int | None, ladder: Any, model: Model | str | None, device: str
) -> Player:
    name = "".join(spec.lower().split()) if isinstance(spec, str) else ""
    if name in _PLAIN:
        return cast(Player, _PLAIN[name]())
    if match := re.fullmatch(r"(lookahead|tier):(-?[0-9]{1,9})", name):
        if match[1] == "lookahead":
            return LookaheadPlayer(int(match[2]))
        tiers, number = Ladder.load(ladder, model=model, device=device).tiers, int(match[2])
        if not 1 <= number <= len(tiers):
            raise GobblersError(f"there is no tier {number}; the ladder has 1 to {len(tiers)}")
        return _from_object(tiers[number - 1].player, simulations, device)
    if name == "champion":
        return NetPlayer(load_playable(SHIPPED / "champion.safetensors", None), simulations)
    if is_code(spec):
        return _from_object(import_named(spec), simulations, device)
    path = _checkpoint_path(os.fspath(spec))
    if path.suffix.lower() == ".onnx":
        net = OnnxEvaluator(path)
        budget = net.simulations if simulations is None else simulations
        return SearchPlayer(net, budget, search=net.search)
    checkpoint = load_playable(path, as_model(model, device))
    with prefixed(f"cannot play {quote(path)}: "):
        return NetPlayer(checkpoint, simulations)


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
    if not isinstance(spec, str | os.PathLike):
        return _from_object(spec, simulations, checked_device(device))
    player = _load(spec, simulations, ladder, model, checked_device(device))
    with contextlib.suppress(AttributeError):  # for `name_of`; a user's player may be frozen
        player._gobblers_spec = os.fspath(spec).strip()  # type: ignore[attr-defined]
    return player
