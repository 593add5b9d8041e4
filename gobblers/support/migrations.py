"""Brings what earlier releases stored up to the present form. `tests/formats` has their files.

Each function takes what was read from a file of any version, and gives what today's version would
hold. A key that an older file lacks gets the meaning that it had then, whatever today's default is.
What the game stores for a player is taken over in `gobblers/play/migrations.py`.
"""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

from gobblers.support.errors import GobblersError, expecting, log
from gobblers.support.settings import flat, tidy_keys

Content = dict[str, Any]

_RENAMED = {
    "exploration": "c_puct",
    "unvisited": "fpu",
    "averaging": "ema_decay",
    "later_values": "td_lambda",
}
# Settings that are gone, each with the value that the trainer now behaves as.
_REMOVED: Content = {
    "selfplay.blunder_iterations": 0,
    "learner.ramp_iterations": 0,
    "selfplay.revisit": "doubt",
}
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
_FIRST_FEATURES = "stacks-lines-trays"
USUAL_RULES = "81f9c6cce7d09ec5"
"""The `rules_digest` of the usual game, which a file that names no rules is taken to be of."""
_NO_CANONICAL = "--selfplay.no-canonical"


def _renamed(table: Any) -> Any:
    """Nested tables with the present name for each setting, also at the end of a dotted key."""
    if not isinstance(table, dict):
        return table
    renamed = {}
    for key, value in tidy_keys(table).items():
        group, dot, last = key.rpartition(".")
        name = group + dot + _RENAMED.get(last, last)
        if name in renamed:
            raise GobblersError(f"{name} is given twice, once by its former name")
        renamed[name] = _renamed(value)
    return renamed


def tensors_crc(header: Content) -> Any:
    """The checksum of its tensors alone, which a file had before one covered its header too."""
    return header.get("crc32")


def _history(header: Content) -> Content:
    """How a checkpoint was trained."""
    history = dict(header["training"])
    if "recipe" in history:  # up to version 3 its source, which is not to be passed on
        history["code"] = dict.fromkeys(history.pop("recipe"))
    if "settings" in history:
        history["settings"] = _renamed(history["settings"])
    # Up to version 4 a command gave the net's shape beside these flags, which `train` refuses.
    command = history.get("command")
    if isinstance(command, str) and re.search(" --init NET| --model MODEL", command):
        command = re.sub(r" --net\.\w+ \d+", "", command)
        if header["version"] <= 4 and _NO_CANONICAL not in command:  # which a model never was
            command = command.replace(" --model MODEL", f" {_NO_CANONICAL} --model MODEL")
        history["command"] = command
    return history


def checkpoint_header(header: Content) -> Content:
    """Version 1 had no search settings. Up to 2 there was no `flatten`, no canonical orientation
    and only one set of features. Up to 3 some settings had other names, and up to 4 a net did not
    name its rules."""
    return {
        "canonical": False,
        "features": _FIRST_FEATURES,
        "rules": USUAL_RULES,
        **header,
        "search": _FIRST_SEARCH | _renamed(header.get("search", {})),
        "training": _history(header),
    }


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
    """A run's settings by dotted names. Before version 3 a run did not store its preset.

    Up to version 4 a user's model saw all 8 orientations, whatever the settings said.
    """
    first = flat({"search": _FIRST_SEARCH, "selfplay": _FIRST_SELF_PLAY})
    if stored["version"] == 1:  # which always restarted where the search had surprised the net
        _note_removal("selfplay.revisit")
    settings = first | settings_file(stored["settings"])
    if stored["version"] <= 4 and "model" in run_code(stored):
        settings["selfplay.canonical"] = False
    return settings


def run_code(stored: Content) -> Content:
    """The digest of each of the user's parts in a run.

    They are None, for unknown, in an older run. Up to version 3 it stored its model's name and its
    recipe's source, and in version 4 digests of another kind.
    """
    if "code" in stored:
        return dict(stored["code"]) if stored["version"] > 4 else dict.fromkeys(stored["code"])
    parts = list(stored.get("recipe", {}))
    if stored.get("model"):
        parts.insert(0, "model")
    return dict.fromkeys(parts)


def run_made_by(stored: Content) -> list[Content]:
    """What made each stretch of a run. Up to version 4 there is one, of which nothing is known."""
    return list(stored.get("made_by", [{}]))


def assumed_code(stored: Content, now: Content) -> Content:
    """A run's digests, in which a part that has none is taken to be as it is `now`."""
    return {part: digest or now.get(part) for part, digest in stored.items()}


def state_header(header: Content) -> Content:
    """A run's state. Version 1 had no warm start. Up to 2 no snapshot waited for its scores, and
    evaluations may not be counted: they get their upper bound. Up to 3 no features were named."""
    tally = header["tally"]
    return {
        "init": {},
        "unscored": [],
        "features": _FIRST_FEATURES,
        **header,
        "tally": {"evaluations": tally["positions"] + tally["simulations"]} | tally,
    }


def _slots_of_our_optimiser(arrays: Content, weights: list[Any]) -> dict[int, Content]:
    """Our optimiser's slots, by each weight's place among all.

    They were stored as `optimiserG/N/SLOT`, for weight N of group G. Group 0 had the vectors that
    learn. Group 1 had the matrices, under Muon with those of one shape together.
    """
    shapes = {place: each.shape for place, each in enumerate(weights) if each.requires_grad}
    vectors = [place for place, shape in shapes.items() if len(shape) < 2]
    matrices = [place for place, shape in shapes.items() if len(shape) >= 2]
    if any(re.fullmatch(r"optimiser1/\d+/momentum", name) for name in arrays):
        matrices.sort(key=lambda place: list(shapes.values()).index(shapes[place]))

    slots: dict[int, Content] = {}
    with expecting("it was trained with other layers frozen"):
        for name, array in arrays.items():
            if found := re.fullmatch(r"optimiser(\d)/(\d+)/(\w+)", name):
                group = matrices if found[1] == "1" else vectors
                slots.setdefault(group[int(found[2])], {})[found[3]] = array
    return slots


def optimiser_state(
    arrays: Content, fresh: Content, weights: list[Any], unpacked: Callable[..., Any]
) -> Content:
    """The driver's `state_dict`, from a run's state up to version 2.

    That held the optimiser's own state alone, so the rest is as in the `fresh` one.
    """
    if "optimiser.json" in arrays:  # a user's own
        kind, layout = json.loads(arrays["optimiser.json"].tobytes())
        return fresh | {"kind": kind, "state": unpacked(layout, arrays)}
    slots = _slots_of_our_optimiser(arrays, weights)
    return fresh | {"kind": "MuonAndAdamW", "state": {"state": slots}}
