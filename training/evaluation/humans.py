"""The player that a ladder's chances are for: from a player to what the ladder keeps, and back."""

import re

from gobblers.agents.ladder import Ladder
from gobblers.agents.net_specs import is_built_in
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.agents.tier import manner_in, player_digest
from gobblers.env.player import Player, origin_of, set_origin
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import user_path
from gobblers.support.user_code import is_code


def kept_as(player: Player) -> str | NetPlayer:
    """What a ladder keeps of a player, so that a report in any folder measures the same one.

    That is one of our names if it gives this very player, and else the net or the ONNX file, which
    `Ladder.save` puts beside the ladder. Any other player is code, which is named without its
    folder: `py:some/folder/mine.py:me` becomes `py:mine.py:me`.
    """
    spec = origin_of(player).spec
    if is_code(spec):
        return re.sub(r"(?<=:).*[/\\]", "", spec)
    if isinstance(player, NetPlayer):
        return spec if _is_shipped_as(spec, player) else player
    if isinstance(player, SearchPlayer) and spec:  # from an ONNX file
        as_stored = load_player(user_path(spec))
        if isinstance(as_stored, SearchPlayer) and as_stored.manner() == player.manner():
            return str(user_path(spec).resolve())
    elif is_built_in(spec):
        return spec
    return f"py:{type(player).__module__}:{type(player).__name__}"


def _is_shipped_as(spec: str, player: NetPlayer) -> bool:
    """Whether a SPEC alone gives this player. With another budget or another ladder it does not."""
    if not is_built_in(spec):
        return False
    try:
        shipped = load_player(spec)
    except GobblersError:  # such as a tier that the default ladder lacks
        return False
    return isinstance(shipped, NetPlayer) and player_digest(shipped) == player_digest(player)


def human_of(ladder: Ladder) -> Player:
    """Load the player that a ladder's chances are for. Code is refused: no file can have it run."""
    if isinstance(ladder.human, NetPlayer):
        return ladder.human
    if is_code(ladder.human):
        raise GobblersError(
            f"the ladder was made for {quote(ladder.human)}; name that player with --for"
        )
    player = load_player(ladder.human, model=ladder.tiers[0].player.checkpoint.model)
    if not (ladder.human_manner and isinstance(player, SearchPlayer)):
        return player
    in_its_manner = player.with_manner(**manner_in(ladder.human_manner))
    set_origin(in_its_manner, origin_of(player))
    return in_its_manner
