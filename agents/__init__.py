"""Checkpoints, the search, the exact solver, the players and the ladder.

None of these needs torch. The torch module is `gobblers.agents.network.Net`.
"""

from gobblers.agents.checkpoint import Checkpoint, NetShape
from gobblers.agents.ladder import Ladder, Tier
from gobblers.agents.mcts.evaluator import Evaluator
from gobblers.agents.mcts.inspection import Node
from gobblers.agents.mcts.search import SearchResult, search
from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.players import NetPlayer, SearchPlayer, Style
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, PolicyPlayer

__all__ = [
    "Checkpoint",
    "Evaluator",
    "Ladder",
    "NetPlayer",
    "NetShape",
    "Node",
    "Player",
    "PolicyPlayer",
    "SearchPlayer",
    "SearchResult",
    "SearchSettings",
    "Solver",
    "Style",
    "Tier",
    "load_player",
    "search",
]
