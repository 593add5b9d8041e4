"""Brings what earlier releases stored up to the present form. `tests/formats` has their files."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

from gobblers.support.errors import GobblersError, expecting, log
from gobblers.support.settings import flat, tidy_keys

Content = dict[str, Any]

# The ladders that are no longer shipped, by the one that took over their streaks.
FORMER_LADDERS = {"default": ("portable",)}

_RENAMED = {
    "exploration": "c_puct",
    "unvisited": "fpu",
    "averaging": "ema_decay",
    "later_values": "td_lambda",
}
# Settings that are gone, each with the value that the trainer now behaves as.
_REMOVED: Content = {"selfplay.blunder_iterations": 0, "learner.ramp_iterations": 0}
_REMOVED |= {"selfplay.revisit": "doubt"}
# What a file means when it lacks a setting, because it was written before there was one, if that
# is not the default. A change of a default belongs here too.
_FIRST_SEARCH = {"flatten": 0.0}
_FIRST_SELF_PLAY = {
    "scatter": 0,
    "random_boards": 0.0,
    "walkers": 0.0,
    "end_at_proof": 0.0,
    "canonical": False,
    "inner_visits": 0,
}


def _renamed(table: Any) -> Any:
    """Nested tables with the present name for each setting, also at the end of a dotted key."""
    if not isinstance(table, dict):
        return table
    renamed = {}
    for key, value in tidy_keys(table).items():
        if (name := re.sub(r"\w+$", lambda old: _RENAMED.get(old[0], old[0]), key)) in renamed:
            raise GobblersError(f"{name} is given twice, once by its former name")
        renamed[name] = _renamed(value)
    return renamed


def checkpoint_header(header: Content) -> Content:
    """Version 1 had no search settings, 2 had no `flatten`, and up to 3 some had other names."""
    history = dict(header["training"])
    if "recipe" in history:  # its source, which is not to be passed on
        history["code"] = dict.fromkeys(history.pop("recipe"))
    if "settings" in history:
        history["settings"] = _renamed(history["settings"])
    search = _FIRST_SEARCH | _renamed(header.get("search", {}))
    return {"canonical": False} | header | {"search": search, "training": history}


def onnx_search(stored: Content) -> Content:
    """An export's search settings are those of a checkpoint of its time."""
    return dict(_FIRST_SEARCH | _renamed(stored["search"])) if "search" in stored else {}


@functools.cache  # so that it is said once
def _note_removal(name: str) -> None:
    log.info(f"The setting {name} no longer exists, so the value that it was given is not used.")


def settings_file(table: Content) -> Content:
    """A file's changes by dotted names. It may hold settings that were renamed or removed."""
    changes = flat(_renamed(table))
    for name, fixed in _REMOVED.items():
        if changes.pop(name, fixed) != fixed:
            _note_removal(name)
    return changes


def run_settings(stored: Content) -> Content:
    """A run's settings by dotted names. Before version 3 a run did not store its preset."""
    first = flat({"search": _FIRST_SEARCH, "selfplay": _FIRST_SELF_PLAY})
    if stored["version"] == 1:  # which always restarted where the search had surprised the net
        _note_removal("selfplay.revisit")
    return first | settings_file(stored["settings"])


def run_tally(tally: Content) -> Content:
    """Runs of the first two releases did not count evaluations; this is their upper bound."""
    return {"evaluations": tally["positions"] + tally["simulations"]} | tally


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
