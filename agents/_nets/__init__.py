"""Nets at rest and at work: the checkpoint, its input features, and what evaluates or exports it.

The int8 evaluator needs no torch. The names that do need it load it on first use.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers.agents._nets.checkpoint import DEFAULT_SIMULATIONS, Checkpoint, NetShape
from gobblers.agents._nets.features import STACK_FEATURES
from gobblers.agents._nets.int8 import Int8Evaluator
from gobblers.agents._nets.run_nets import LATEST, SNAPSHOTS, snapshots
from gobblers.agents._nets.simd import INSTRUCTIONS

if TYPE_CHECKING:
    from gobblers.agents._nets.net import Net
    from gobblers.agents._nets.onnx import export_onnx
else:
    __getattr__ = import_on_use(__name__, net=["Net"], onnx=["export_onnx"])

__all__ = [
    "DEFAULT_SIMULATIONS",
    "INSTRUCTIONS",
    "LATEST",
    "SNAPSHOTS",
    "STACK_FEATURES",
    "Checkpoint",
    "Int8Evaluator",
    "Net",
    "NetShape",
    "export_onnx",
    "snapshots",
]
