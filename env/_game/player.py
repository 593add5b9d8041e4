"""What an environment, an exam or an arena asks of a player, and the simplest players."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gobblers.env._game.batch import (
    Actions,
    States,
    as_states,
    legal_masks,
    pick,
    require_undecided,
)
from gobblers.env._game.observation import observe


@runtime_checkable
class Player(Protocol):
    """Anything that picks moves for a batch of positions."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """One legal action for each undecided state. All chance must come from `rng`."""


class RandomPlayer:
    """Uniform over the legal moves."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`."""
        return pick(legal_masks(require_undecided(states)), rng)


class PolicyPlayer:
    """An agent trained on the environments, as a player.

    `policy(observations[N, 61], masks[N, 108])` returns N actions.
    """

    def __init__(self, policy: Callable[[np.ndarray, np.ndarray], ArrayLike]) -> None:
        self._policy = policy

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """See `Player`."""
        states = require_undecided(states)
        return as_states(self._policy(observe(states), legal_masks(states)))
