"""The tree search, for any evaluator: its settings, the tree, the root, and the lock-step driver.

Other rooms may use the names in `__all__`.
"""

from gobblers.agents._search.driver import SearchResult, gumbel_noise, search
from gobblers.agents._search.evaluator import Answer, Evaluator
from gobblers.agents._search.lockstep import advance
from gobblers.agents._search.settings import MAX_SIMULATIONS, check_simulations
from gobblers.agents._search.tree import DISCOUNT

__all__ = [
    "DISCOUNT",
    "MAX_SIMULATIONS",
    "Answer",
    "Evaluator",
    "SearchResult",
    "advance",
    "check_simulations",
    "gumbel_noise",
    "search",
]
