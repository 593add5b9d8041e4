"""Names that a room offers without loading torch, Flask or Ray until they are asked for."""

import importlib
from collections.abc import Callable
from typing import Any


def import_on_use(room: str, **names_by_module: list[str]) -> Callable[[str], Any]:
    """A `__getattr__` for the room's `__init__.py`."""

    def find(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names:
                return getattr(importlib.import_module(f"{room}.{module}"), name)
        raise AttributeError(f"module {room!r} has no attribute {name!r}")

    return find
