"""Checkpoints, the search, the exact solver, the players and the ladder.

None of these needs torch. The torch module is `gobblers.agents.network.Net`.
"""

from gobblers.agents._checkpoint import Checkpoint, NetShape
from gobblers.agents._evaluator import Evaluator
from gobblers.agents._ladder import Ladder, Tier
from gobblers.agents._players import NetPlayer, Style
from gobblers.agents._search import SearchResult, search
from gobblers.agents._solver import Solver
from gobblers.agents._specs import load_player
from gobblers.env._player import Player, PolicyPlayer

__all__ = [
    "Checkpoint",
    "Evaluator",
    "Ladder",
    "NetPlayer",
    "NetShape",
    "Player",
    "PolicyPlayer",
    "SearchResult",
    "Solver",
    "Style",
    "Tier",
    "load_player",
    "search",
]
