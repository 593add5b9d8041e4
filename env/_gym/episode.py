"""What all the environments share: spaces, options, and one step with its verdict."""

import difflib
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gobblers._base import GobblersError, check_seed, described, inline, kernel, quote, unknown
from gobblers.env._game import (
    ACTIONS,
    COLOURS,
    DARK,
    DRAWN,
    LIGHT,
    OBSERVATION_SIZE,
    UNDECIDED,
    WON,
    colour,
    format_position,
    is_legal,
    other_side,
    outcome,
    parse_undecided,
    play,
    render_image,
    render_text,
    start,
    write_mask,
    write_observation,
)

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
_OPTIONS = ("position", "reset_mask")

# A verdict is the colour that has won, or one of these.
DRAW, PLAYING = 2, 3
VERDICTS = (*COLOURS, "draw", "")


def observation_space() -> "spaces.Space[Any]":
    """See `observe` for the layout."""
    return spaces.Box(0, 1, (OBSERVATION_SIZE,), np.float32)


def action_space() -> "spaces.Discrete[np.int64]":
    """`9 * source + target`."""
    return spaces.Discrete(ACTIONS)


def check_choice(name: str, value: Any, choices: list[Any]) -> Any:
    """An argument that must be one of a few, in any letter case."""
    value = value.strip().lower() if isinstance(value, str) else value
    if not isinstance(value, str | None) or value not in choices:
        raise GobblersError(f"{name} must be one of {choices}, not {quote(value)}")
    return value


def check_render_mode(mode: str | None, metadata: dict[str, Any]) -> Any:
    """A render mode that an environment has."""
    return check_choice("render_mode", mode, [None, *metadata["render_modes"]])


def texts(state: int, verdict: int, wanted: bool) -> dict[str, Any]:
    """The part of `info` that is text, which some libraries cannot hold."""
    return {"position": format_position(state), "winner": VERDICTS[verdict]} if wanted else {}


def check_reset_seed(seed: Any) -> int | None:
    """The seed that `reset` was given."""
    return None if seed is None else check_seed(seed)


def forfeits(illegal: str) -> bool:
    """Read the `illegal` argument."""
    return bool(check_choice("illegal", illegal, ["forfeit", "raise"]) == "forfeit")


def starters(starter: str) -> list[int]:
    """The empty boards that the `starter` argument allows."""
    starter = check_choice("starter", starter, ["random", *COLOURS])
    return [start(side) for side, name in enumerate(COLOURS) if starter in {name, "random"}]


def as_action(action: Any) -> int:
    """Any whole number as an action; -1, which is never legal, if it is out of range."""
    try:
        number = operator.index(action)
    except TypeError:
        raise GobblersError(f"an action is a whole number, not {described(action)}") from None
    return number if 0 <= number < ACTIONS else -1


def requested_start(options: dict[str, Any] | None) -> int | None:
    """The state that `reset` was asked for. Unknown options are ignored, as checkers expect,
    unless they look like a slip for a known one."""
    if not isinstance(options, Mapping | None):
        raise GobblersError(f"options must be a dict, not {described(options)}")
    for name in (options or {}).keys() - _OPTIONS:
        if difflib.get_close_matches(str(name).lower()[:100], _OPTIONS, cutoff=0.85):
            raise unknown("option", str(name), _OPTIONS)
    position = (options or {}).get("position")
    if isinstance(position, np.ndarray) and position.size == 1:
        position = position.item()
    return None if position is None else parse_undecided(position)


def render(state: int, mode: str | None) -> Any:
    """A state in one of the render modes."""
    return None if mode is None else (render_text if mode == "ansi" else render_image)(state)


@inline
def verdict_of(state: int) -> int:
    """`DARK`, `LIGHT`, `DRAW` or `PLAYING`."""
    result = outcome(state)
    if result == UNDECIDED:
        return PLAYING
    return DRAW if result == DRAWN else colour(state) ^ (result != WON)


@inline
def reward_of(verdict: int, side: int) -> float:
    """+1 if `side` has won, -1 if it has lost, else 0."""
    return 0.0 if verdict > LIGHT else 1.0 if verdict == side else -1.0


@inline
def write_view(
    state: int, verdict: int, as_dark: bool, observation: np.ndarray, mask: np.ndarray
) -> None:
    """Fill in what the agent sees. `as_dark` keeps dark's side even when dark moved last."""
    flip = as_dark and colour(state) != DARK
    write_observation(other_side(state) if flip else state, observation)
    write_mask(state, mask)
    if verdict != PLAYING:
        for action in range(ACTIONS):
            mask[action] = 0


@kernel
def step(state: int, action: int) -> tuple[int, int, bool]:
    """The state and verdict after an action, and whether it was illegal and so forfeits.

    A round that an opponent ended during `reset` ignores the action and gives its verdict now.
    """
    if verdict_of(state) != PLAYING:
        return state, verdict_of(state), False
    if not is_legal(state, action):
        return state, colour(state) ^ 1, True
    after = play(state, action)
    return after, verdict_of(after), False
