"""What an agent sees: every layer of every stack, both trays and the plies left."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gobblers._base import inline, kernel, thread_count, thread_index
from gobblers.env._game.checks import States, as_states
from gobblers.env._game.rules import BOARD_BITS, PLY_LIMIT, in_tray, plies

OBSERVATION_SIZE = BOARD_BITS + 6 + 1


@inline
def write_observation(state: int, observation: np.ndarray) -> None:
    """Fill `observation[61]`; `observe` has the layout."""
    for bit in range(BOARD_BITS):
        observation[bit] = (state >> bit) & 1
    for side in range(2):
        for size in range(3):
            observation[BOARD_BITS + 3 * side + size] = 0.5 * in_tray(state, side, size)
    observation[OBSERVATION_SIZE - 1] = 1 - plies(state) / PLY_LIMIT


@kernel
def write_observations(states: States, observations: np.ndarray) -> None:
    """`observe`, into an array on any device."""
    for row in range(thread_index(), len(states), thread_count()):
        write_observation(states[row], observations[row])


def observe(states: ArrayLike) -> NDArray[np.float32]:
    """The observation of each state from the mover's side, `[N, 61]`, all between 0 and 1.

    Side 0 is the mover and size 0 is small. Entry `27 * side + 9 * size + cell` is 1 where that
    piece stands, covered or not; `54 + 3 * side + size` is half the number left in the tray;
    entry 60 is the plies left, over 60.
    """
    states = as_states(states)
    observations = np.empty((len(states), OBSERVATION_SIZE), np.float32)
    write_observations(states, observations)
    return observations
