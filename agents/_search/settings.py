"""What a search can be told, and the same as kernels take it."""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np

from gobblers._base import GobblersError, Group, described
from gobblers.env._game import PLY_LIMIT

MAX_SIMULATIONS = 100_000


def check_simulations(simulations: int) -> None:
    """Refuse a search budget that is out of range."""
    if not isinstance(simulations, int | np.integer) or not 0 <= simulations <= MAX_SIMULATIONS:
        raise GobblersError(
            f"simulations must be a whole number from 0 to {MAX_SIMULATIONS}, "
            f"not {described(simulations)}"
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchSettings(Group):
    """How the search works. A checkpoint remembers these, and plays by them."""

    root: Literal["gumbel", "puct"] = "gumbel"
    """How the root shares its budget: Gumbel scores with sequential halving, or PUCT."""
    policy_target: Literal["improved", "visits"] = "improved"
    """The search's policy: the logits raised by the moves' values, or the visit counts."""
    dirichlet_weight: float = 0.0
    """The share of Dirichlet noise in the root's priors, in self-play only."""
    dirichlet_alpha: float = 0.5
    """That noise's concentration."""
    look_ahead: bool = True
    """Look two plies ahead by the rules at each new node, and keep only the best moves by that."""
    proofs: bool = True
    """Back up proven results (MCTS-Solver), and stop at a proven root."""
    shorten: bool = False
    """After a proven win, spend the budget left on proving a faster one; never in self-play."""
    discount: float = 0.96
    """Of values, for each ply, so that a faster win and a longer defence are worth more."""
    backup: Literal["blend", "mean"] = "blend"
    """A node's value: the net's prediction fades as moves are tried, or is one visit of a mean."""
    prediction_visits: float = 4.0
    """Under blend, how many visits the prediction counts as before any move is tried."""
    unvisited: Literal["parent", "draw"] = "parent"
    """First-play urgency: an unvisited move counts as worth its node's value, or a draw."""
    exploration: float = 1.0
    """PUCT's constant, c_puct."""
    value_scale: float = 12.0
    """Logits for each unit of value, in Gumbel scores and in the improved policy."""
    per_candidate: int = 6
    """Simulations in the budget for each move that sequential halving starts with."""

    def _check(self) -> None:
        self._within(dirichlet_weight=(0, 1), dirichlet_alpha=(0.01, 1000), discount=(0.5, 1))
        self._within(prediction_visits=(0.01, 1000), exploration=(0, 1000), value_scale=(0, 1000))
        self._within(per_candidate=(1, MAX_SIMULATIONS))


# What a stored file means by a missing key, whatever the defaults have become.
FIRST_SEARCH = SearchSettings(
    root="gumbel",
    policy_target="improved",
    dirichlet_weight=0,
    dirichlet_alpha=0.5,
    look_ahead=True,
    proofs=True,
    shorten=False,
    discount=0.96,
    backup="blend",
    prediction_visits=4,
    unvisited="parent",
    exploration=1,
    value_scale=12,
    per_candidate=6,
)


class Method(NamedTuple):
    """`SearchSettings` and a budget, for kernels."""

    budget: int
    candidates: int
    puct_root: bool
    visit_policy: bool
    look_ahead: bool
    proofs: bool
    shorten: bool
    mean_backup: bool
    unvisited_draw: bool
    canonical: bool  # each new node is turned to that orientation, so a line is no line of play
    discount: np.float32
    prediction_visits: np.float32
    exploration: np.float32
    value_scale: np.float32
    discounted: np.ndarray  # float32 [256]: an exact value on the net's scale, by its low byte


def method_of(settings: SearchSettings, budget: int, *, canonical: bool = False) -> Method:
    """The settings as kernels take them."""
    exact = np.arange(256).astype(np.int8).astype(float)
    discounted = np.sign(exact) * settings.discount ** np.clip(np.abs(exact) - 1, 0, PLY_LIMIT)
    return Method(
        budget=int(budget),
        candidates=int(budget) // settings.per_candidate,
        puct_root=settings.root == "puct",
        visit_policy=settings.policy_target == "visits",
        look_ahead=settings.look_ahead,
        proofs=settings.proofs,
        shorten=settings.shorten,
        mean_backup=settings.backup == "mean",
        unvisited_draw=settings.unvisited == "draw",
        canonical=canonical,
        discount=np.float32(settings.discount),
        prediction_visits=np.float32(settings.prediction_visits),
        exploration=np.float32(settings.exploration),
        value_scale=np.float32(settings.value_scale),
        discounted=discounted.astype(np.float32),
    )
