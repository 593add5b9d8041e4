"""From a player's name (a SPEC) to the player."""

import os
import re
from pathlib import Path

from gobblers._base import GobblersError, quote
from gobblers.agents._nets import LATEST, Checkpoint
from gobblers.agents._players.ladder import SHIPPED, Ladder
from gobblers.agents._players.players import LookaheadPlayer, NetPlayer, PerfectPlayer
from gobblers.agents._search import check_simulations
from gobblers.env._game import Player, RandomPlayer

SPECS = "random, perfect, champion, tier:N, lookahead:N or a checkpoint's path"


def _tier(number: int, simulations: int | None, ladder: Ladder) -> NetPlayer:
    if not 1 <= number <= len(ladder.tiers):
        raise GobblersError(f"there is no tier {number}; the ladder has 1 to {len(ladder.tiers)}")
    player = ladder.tiers[number - 1].player
    if simulations is None:
        return player
    return NetPlayer(player.checkpoint, simulations, player.temperature, player.style)


def _checkpoint_path(spec: str) -> Path:
    path = Path(os.path.expanduser(spec if os.path.exists(spec) else spec.strip()))
    if os.path.isfile(path / LATEST):
        return path / LATEST
    if not spec.strip() or not (os.path.exists(path) or path.suffix or len(path.parts) > 1):
        raise GobblersError(f"unknown player {quote(spec)}; use {SPECS}")
    return path


def load_player(
    spec: str | os.PathLike[str],
    simulations: int | None = None,
    ladder: str | os.PathLike[str] | None = None,
) -> Player:
    """The player that a SPEC names: `random`, `perfect`, `champion`, `tier:N`, `lookahead:N`,
    a checkpoint's path, or a run folder for its latest net.

    `simulations` overrides a net's search budget; the other players have none. `ladder` is the
    file that `tier:N` refers to, by default the shipped one.
    """
    if simulations is not None:
        check_simulations(simulations)
    name = "".join(spec.lower().split()) if isinstance(spec, str) else ""
    if name == "random":
        return RandomPlayer()
    if name == "perfect":
        return PerfectPlayer()
    if match := re.fullmatch(r"(lookahead|tier):(-?[0-9]{1,9})", name):
        if match[1] == "lookahead":
            return LookaheadPlayer(int(match[2]))
        return _tier(int(match[2]), simulations, Ladder.load(ladder))
    if name == "champion":
        return NetPlayer(Checkpoint.load(SHIPPED / "champion.safetensors"), simulations)
    return NetPlayer(Checkpoint.load(_checkpoint_path(os.fspath(spec))), simulations)


def as_player(player: Player | str | os.PathLike[str]) -> Player:
    """A player, given either itself or its SPEC."""
    if isinstance(player, str | os.PathLike):
        return load_player(player)
    if not isinstance(player, Player):
        raise GobblersError(f"{quote(player)} is no player: it has no choose(states, rng) method")
    return player
