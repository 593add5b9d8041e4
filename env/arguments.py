"""Checks of what users pass to an environment: when they make it, reset it and step it."""

import copy
import operator
from typing import Any, Literal, SupportsIndex

import numpy as np

from gobblers.env import rules
from gobblers.env.notation import COLOURS, parse_undecided
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import unknown, validated

_RESET_OPTIONS = ("position", "reset_mask")
_IGNORED_OPTION = "options"  # PettingZoo's checker sends one of that name
_NEVER_LEGAL = -1


class CommonOptions:
    """The base of every environment that checks and keeps the options which they all have."""

    metadata: dict[str, Any]
    render_mode: str | None

    def _set_options(self, render_mode: str | None, illegal: str, text_info: bool) -> None:
        self.metadata = copy.deepcopy(self.metadata)  # Gymnasium's vector wrappers write to it
        render_modes: Any = Literal[tuple(self.metadata["render_modes"])] | None
        self.render_mode = validated("render_mode", render_mode, render_modes)
        illegal = validated("illegal", illegal, Literal["forfeit", "raise"])
        self._forfeits = illegal == "forfeit"
        self._text_info = text_info


def starting_states(starter: str) -> list[int]:
    """The empty boards that a round may start from, if `dark`, `light` or `random` starts."""
    starter = validated("starter", starter, Literal["random", "dark", "light"])
    if starter == "random":
        return [rules.start(rules.DARK), rules.start(rules.LIGHT)]
    return [rules.start(COLOURS.index(starter))]


def requested_state(options: dict[str, Any] | None) -> int | None:
    """The state that the options of `reset` ask to start from, if any. It refuses unknown ones."""
    if not options:
        return None
    for name in options:
        if name not in _RESET_OPTIONS and name != _IGNORED_OPTION:
            raise unknown("option", str(name), _RESET_OPTIONS)
    position = options.get("position")
    if isinstance(position, np.ndarray) and position.size == 1:
        position = position.item()
    if position is None:
        return None
    return parse_undecided(position)


def as_seed(seed: SupportsIndex | None) -> int | None:
    """A seed as the plain integer that Gymnasium insists on, such as from one of numpy's."""
    return None if seed is None else operator.index(seed)


def as_action(action: SupportsIndex) -> int:
    """Any whole number as an action that a kernel can take. One out of range is never legal."""
    try:
        number = operator.index(action)
    except TypeError:
        raise GobblersError(f"an action is a whole number, not {quote(action)}") from None
    return number if 0 <= number < rules.ACTIONS else _NEVER_LEGAL
