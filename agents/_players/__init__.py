"""Everything that picks moves: the players, their names (SPECs), and the ladder.

Other rooms may use the names in `__all__`.
"""

from gobblers.agents._players.ladder import LADDER_FILE, Ladder, Tier
from gobblers.agents._players.players import NetPlayer, PerfectPlayer, Style
from gobblers.agents._players.specs import SPECS, as_player, load_player

__all__ = [
    "LADDER_FILE",
    "SPECS",
    "Ladder",
    "NetPlayer",
    "PerfectPlayer",
    "Style",
    "Tier",
    "as_player",
    "load_player",
]
