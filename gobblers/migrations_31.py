"""Brings a run's record and its optimiser's state up to today's form, as they are read."""

import json
import re
from collections.abc import Callable
from typing import Any

from gobblers.errors import expecting

Content = dict[str, Any]


def run_code(stored: Content) -> Content:
    """Up to version 3 a run stored its model's name and its recipe's source, and no digests."""
    parts = [*(["model"] if stored.get("model") else []), *stored.get("recipe", {})]
    return dict(stored.get("code", dict.fromkeys(parts)))


def optimiser_state(arrays: Content, weights: list[Any], unpacked: Callable[..., Any]) -> Content:
    """Up to version 2 our optimiser numbered the vectors that learn, and apart the matrices."""
    if "optimiser.json" in arrays:  # a user's own
        kind, layout = json.loads(arrays["optimiser.json"].tobytes())
        return {"kind": kind, "state": unpacked(layout, arrays), "made": [{}] * len(weights)}
    shapes = {place: each.shape for place, each in enumerate(weights) if each.requires_grad}
    groups = [[n for n in shapes if (len(shapes[n]) >= 2) == matrix] for matrix in (False, True)]
    if any(re.fullmatch(r"optimiser1/\d+/momentum", name) for name in arrays):
        groups[1].sort(key=lambda place: [*shapes.values()].index(shapes[place]))
    state: dict[int, Content] = {}
    with expecting("it was trained with other layers frozen"):
        for found in filter(None, map(re.compile(r"optimiser(\d)/(\d+)/(\w+)").match, arrays)):
            state.setdefault(groups[int(found[1])][int(found[2])], {})[found[3]] = arrays[found[0]]
    return {"kind": "MuonAndAdamW", "state": {"state": state}, "made": []}
