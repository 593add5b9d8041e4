"""Everything that picks moves: the players, their names (SPECs), and the ladder.

Other rooms may use the names in `__all__`.
"""

from gobblers.agents._players.exact import PerfectPlayer
from gobblers.agents._players.ladder import (
    SHIPPED,
    SHIPPED_LADDERS,
    USUAL_HUMAN,
    Ladder,
    Tier,
    check_chance,
    check_unused,
)
from gobblers.agents._players.searching import NetPlayer, SearchPlayer, Style
from gobblers.agents._players.specs import SPECS, as_player, load_player

__all__ = [
    "SHIPPED",
    "SHIPPED_LADDERS",
    "SPECS",
    "USUAL_HUMAN",
    "Ladder",
    "NetPlayer",
    "PerfectPlayer",
    "SearchPlayer",
    "Style",
    "Tier",
    "as_player",
    "check_chance",
    "check_unused",
    "load_player",
]
