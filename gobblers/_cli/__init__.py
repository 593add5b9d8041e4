"""The `gobblers` program: one module for each command, imported only when that command runs.

Other rooms may use the names in `__all__`.
"""

from gobblers._cli.program import main
from gobblers._cli.tables import print_table

__all__ = ["main", "print_table"]
