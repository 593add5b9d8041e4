"""Checkpoints, the search, the exact solver, the players and the ladder.

None of these needs torch. The torch module is `gobblers.agents.network.Net`.
"""

from gobblers.agents.checkpoint import Checkpoint as Checkpoint
from gobblers.agents.checkpoint import NetShape as NetShape
from gobblers.agents.ladder import Ladder as Ladder
from gobblers.agents.mcts.evaluator import Evaluator as Evaluator
from gobblers.agents.mcts.inspection import Node as Node
from gobblers.agents.mcts.search import SearchResult as SearchResult
from gobblers.agents.mcts.search import search as search
from gobblers.agents.mcts.settings import SearchSettings as SearchSettings
from gobblers.agents.players import NetPlayer as NetPlayer
from gobblers.agents.players import SearchPlayer as SearchPlayer
from gobblers.agents.players import Style as Style
from gobblers.agents.solver import Solver as Solver
from gobblers.agents.specs import load_player as load_player
from gobblers.agents.tier import Tier as Tier
from gobblers.env.player import Player as Player
from gobblers.env.player import PolicyPlayer as PolicyPlayer
