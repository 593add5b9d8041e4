"""What all the environments share: spaces, options, and one step with its verdict."""

import copy
import operator
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from gobblers.agents.checkpoint import Model
from gobblers.agents.specs import load_player
from gobblers.env import rules
from gobblers.env.batch import OBSERVATION_SIZE, write_mask, write_observation
from gobblers.env.notation import COLOURS, format_position, parse_undecided
from gobblers.env.player import Player
from gobblers.env.render import render_image, render_text
from gobblers.support.errors import GobblersError, quote
from gobblers.support.jit import inline, kernel
from gobblers.support.settings import unknown, validated

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
_OPTIONS = ("position", "reset_mask")

# A verdict is the colour that has won, or one of these.
DRAW, PLAYING = 2, 3
VERDICTS = (*COLOURS, "draw", "")


class CommonOptions:
    metadata: dict[str, Any]
    render_mode: str | None

    def _set_options(self, render_mode: str | None, illegal: str, text_info: bool) -> None:
        self.metadata = copy.deepcopy(self.metadata)  # Gymnasium's vector wrappers write to it
        modes: Any = Literal[tuple(self.metadata["render_modes"])] | None
        self.render_mode = validated("render_mode", render_mode, modes)
        self._forfeits = validated("illegal", illegal, Literal["forfeit", "raise"]) == "forfeit"
        self._text_info = text_info


class WithOpponent:
    _model: Model | str | None

    def set_opponent(self, spec: Player | str) -> None:
        """Meet this player, or the player of this SPEC, from each game's next reset on."""
        self._next_opponent = load_player(spec, model=self._model)

    opponent = property(
        lambda env: env._next_opponent,
        set_opponent,
        doc="The player that new games meet. Setting it is the same as `set_opponent`.",
    )


def observation_space() -> "spaces.Space[Any]":
    return spaces.Box(0, 1, (OBSERVATION_SIZE,), np.float32)


def texts(state: int, verdict: int, wanted: bool) -> dict[str, Any]:
    """The entries of `info` that are text, if they are wanted. Some libraries cannot hold text."""
    return {"position": format_position(state), "winner": VERDICTS[verdict]} if wanted else {}


def starters(starter: str) -> list[int]:
    starter = validated("starter", starter, Literal["random", "dark", "light"])
    return [rules.start(side) for side, name in enumerate(COLOURS) if starter in {name, "random"}]


def as_action(action: Any) -> int:
    """Any whole number as an action; -1, which is never legal, if it is out of range."""
    try:
        number = operator.index(action)
    except TypeError:
        raise GobblersError(f"an action is a whole number, not {quote(action)}") from None
    return number if 0 <= number < rules.ACTIONS else -1


def reset_arguments(options: dict[str, Any] | None, seed: Any) -> tuple[int | None, int | None]:
    for name in (options or {}).keys() - {*_OPTIONS, "options"}:  # PettingZoo's checker sends that
        raise unknown("option", str(name), _OPTIONS)
    position = (options or {}).get("position")
    if isinstance(position, np.ndarray) and position.size == 1:
        position = position.item()
    state = None if position is None else parse_undecided(position)
    return state, None if seed is None else operator.index(seed)


def render(state: int, mode: str | None) -> Any:
    return None if mode is None else (render_text if mode == "ansi" else render_image)(state)


@inline
def verdict_of(state: int) -> int:
    """The colour that has won, `DRAW` or `PLAYING`."""
    result = rules.outcome(state)
    if result == rules.UNDECIDED:
        return PLAYING
    return DRAW if result == rules.DRAWN else rules.colour(state) ^ (result != rules.WON)


@inline
def reward_of(verdict: int, side: int) -> float:
    return 0.0 if verdict > rules.LIGHT else 1.0 if verdict == side else -1.0


@inline
def write_view(
    state: int, verdict: int, as_dark: bool, observation: np.ndarray, mask: np.ndarray
) -> None:
    """Fill in what the agent sees. `as_dark` keeps dark's side even when dark moved last."""
    flip = as_dark and rules.colour(state) != rules.DARK
    write_observation(rules.other_side(state) if flip else state, observation)
    write_mask(state, mask)
    if verdict != PLAYING:
        for action in range(rules.ACTIONS):
            mask[action] = 0


@kernel
def step(state: int, action: int) -> tuple[int, int, bool]:
    """The state and verdict after an action, and whether it was illegal and so forfeits.

    A round that an opponent ended during `reset` ignores the action and gives its verdict now.
    """
    if verdict_of(state) != PLAYING:
        return state, verdict_of(state), False
    if not rules.is_legal(state, action):
        return state, rules.colour(state) ^ 1, True
    after = rules.play(state, action)
    return after, verdict_of(after), False
