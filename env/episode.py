"""What all the environments share: one step with its verdict, and what the agent sees of it.

A *verdict* says how a round stands: it is the colour that has won, `DRAW` or `PLAYING`. A state
alone does not tell that, because an illegal action forfeits the round and leaves the state as it
was.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from gobblers.env import rules
from gobblers.env.batch import OBSERVATION_SIZE, write_mask, write_observation
from gobblers.env.notation import COLOURS, format_position
from gobblers.env.render import render_image, render_text
from gobblers.support.jit import inline, kernel

Info = dict[str, Any]
Frame = Any  # text, an image or None, by the render mode

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}
NO_ROUND = "no round is under way; call reset()"

DRAW = 2  # 0 and 1 are `DARK` and `LIGHT`
PLAYING = 3
WINNER_TEXTS = (*COLOURS, "draw", "")  # `info["winner"]`, by the verdict


@inline
def verdict_of(state: int) -> int:
    """The colour that has won in a state, `DRAW` or `PLAYING`."""
    result = rules.outcome(state)
    if result == rules.UNDECIDED:
        return PLAYING
    if result == rules.DRAWN:
        return DRAW
    mover = rules.colour(state)
    return mover if result == rules.WON else 1 - mover


@inline
def reward_of(verdict: int, colour: int) -> float:
    """A colour's reward: +1 if it has won, -1 if it has lost, and otherwise 0."""
    if verdict >= DRAW:  # drawn, or still playing
        return 0.0
    return 1.0 if verdict == colour else -1.0


@kernel
def step(state: int, action: int) -> tuple[int, int, bool]:
    """The state and verdict after an action, and whether it was illegal and so forfeits.

    A round that an opponent ended during `reset` ignores the action and gives its verdict now.
    """
    verdict = verdict_of(state)
    if verdict != PLAYING:
        return state, verdict, False
    if not rules.is_legal(state, action):
        other_colour = 1 - rules.colour(state)
        return state, other_colour, True
    after = rules.play(state, action)
    return after, verdict_of(after), False


@inline
def write_view(
    state: int, verdict: int, as_dark: bool, observation: np.ndarray, mask: np.ndarray
) -> None:
    """Fill in the observation and the mask of legal actions, from the side to move.

    With `as_dark` the observation is dark's even when dark has moved last.
    """
    seen = state
    if as_dark and rules.colour(state) != rules.DARK:
        seen = rules.other_side(state)
    write_observation(seen, observation)
    write_mask(state, mask)
    if verdict != PLAYING:  # after a forfeit the state still has legal actions
        for action in range(rules.ACTIONS):
            mask[action] = 0


def observation_space() -> "spaces.Space[Any]":
    """The space of one observation: 61 floats from 0 to 1."""
    return spaces.Box(0, 1, (OBSERVATION_SIZE,), np.float32)


def texts(state: int, verdict: int) -> Info:
    """The entries of `info` that are text. They are optional: some libraries cannot hold text."""
    return {"position": format_position(state), "winner": WINNER_TEXTS[verdict]}


def render(state: int, mode: str | None) -> Frame:
    """A state as text if the render mode is `ansi`, else as an image. Without a mode, None."""
    if mode is None:
        return None
    if mode == "ansi":
        return render_text(state)
    return render_image(state)
