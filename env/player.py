"""What an environment, an exam or an arena asks of a player, and the simplest players."""

import contextlib
import os
import sys
from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gobblers.env.batch import legal_masks, observe, pick, play_moves, require_undecided
from gobblers.env.checks import Actions, States, as_actions
from gobblers.support.errors import prefixed, quote


@runtime_checkable
class Player(Protocol):
    """Anything that picks moves for a batch of positions."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """One legal action for each undecided state. All chance must come from `rng`."""


class RandomPlayer:
    """The player that picks any legal move with the same chance."""

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """Draw one legal action for each undecided state."""
        return pick(legal_masks(require_undecided(states)), rng)


class PolicyPlayer:
    """An agent trained on the environments, as a player.

    `policy(observations[N, 61], masks[N, 108])` returns N actions.
    """

    def __init__(self, policy: Callable[[np.ndarray, np.ndarray], ArrayLike]) -> None:
        self._policy = policy

    def choose(self, states: States, rng: np.random.Generator) -> Actions:
        """Ask the policy for one action for each undecided state. `rng` is not used."""
        states = require_undecided(states)
        return as_actions(self._policy(observe(states), legal_masks(states)))


class Origin(NamedTuple):
    """Where a player came from, for messages and records."""

    spec: str = ""
    """The SPEC that it was loaded by, such as `tier:3`, if any."""
    ladder: str = ""
    """The digest of the ladder of which it is a tier, if it is one."""


def origin_of(player: object) -> Origin:
    """What `set_origin` noted on a player, or else an empty origin."""
    return getattr(player, "_gobblers_origin", Origin())


def set_origin(player: object, origin: Origin) -> None:
    """Note on a player where it came from."""
    with contextlib.suppress(AttributeError):  # a user's player may be frozen
        player._gobblers_origin = origin  # type: ignore[attr-defined]


def name_of(player: object) -> str:
    """The SPEC that a player was loaded by, or else its class's name."""
    return origin_of(player).spec or type(player).__name__


def moves_of(player: Player, states: States, rng: np.random.Generator) -> Actions:
    """Ask a player for its moves. An illegal one is an error that names the player."""
    with prefixed(f"the player {quote(name_of(player))} failed: "):
        actions = as_actions(player.choose(states.copy(), rng))
        play_moves(states, actions)  # only to check that they are legal
    return actions


def _limit_torch_threads() -> None:
    """Keep torch to one thread in a forked process, such as a worker of `AsyncVectorEnv`.

    torch's threads do not survive a fork, and a player in the child would wait for them.
    """
    torch = sys.modules.get("torch")
    if torch:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit_torch_threads)
