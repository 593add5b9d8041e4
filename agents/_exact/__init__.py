"""Answers by the rules alone: the table of exact values, the solver, and minimax.

Self-play and the learner may not import this room: the solver only examines.

Other rooms may use the names in `__all__`.
"""

from gobblers.agents._exact.minimax import MAX_DEPTH, minimax_moves
from gobblers.agents._exact.solver import Solver, boards_worth, build_table, table_path

__all__ = ["MAX_DEPTH", "Solver", "boards_worth", "build_table", "minimax_moves", "table_path"]
