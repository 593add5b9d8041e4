"""Experiments on settings and on machines: `compare` and `doctor`.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers.training._experiments.arms import Comparison, compare

if TYPE_CHECKING:
    from gobblers.training._experiments.doctor import examine_machine
else:
    __getattr__ = import_on_use(__name__, doctor=["examine_machine"])

__all__ = ["Comparison", "compare", "examine_machine"]
