"""The search's settings, and the same values as kernels take them."""

import functools
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gobblers.env.rules import PLY_LIMIT
from gobblers.support.settings import Group, Share, kernel_fields, kernel_tuple, validated

MAX_SIMULATIONS = 100_000
Simulations = Annotated[int, Field(ge=0, le=MAX_SIMULATIONS)]


def check_simulations(simulations: int) -> int:
    """Refuse a search budget that is out of range."""
    return int(validated("simulations", simulations, Simulations))


class SearchSettings(Group):
    """How the search works. A checkpoint stores these settings, and plays by them."""

    root: Literal["gumbel", "puct"] = "gumbel"
    """How the root shares its budget: Gumbel scores with sequential halving, or PUCT."""
    policy_target: Literal["improved", "visits"] = "improved"
    """The policy that the search returns: the logits raised by the moves' values (improved), or
    the visit counts."""
    dirichlet_weight: Share = 0.0
    """The share of Dirichlet noise in the root's priors, in self-play only."""
    dirichlet_alpha: Annotated[float, Field(ge=0.01, le=1000)] = 0.5
    """The concentration of the Dirichlet noise."""
    look_ahead: bool = True
    """At each new node, look two plies ahead by the rules and keep only the best moves."""
    proofs: bool = True
    """Back up proven results (MCTS-Solver), and stop at a proven root."""
    shorten: bool = False
    """After proving a win, spend the remaining budget on a faster one. Self-play never does."""
    limit_factor: Annotated[int, Field(ge=1, le=1000)] = 1
    """Near the move limit, where a slow win is a draw, a search that proves nothing is made again
    with this many times its budget. Self-play never does that."""
    discount: Annotated[float, Field(ge=0.5, le=1)] = 0.96
    """The discount on values for each ply, which favours faster wins and longer defences."""
    backup: Literal["blend", "mean"] = "blend"
    """How a node's value weighs the net's prediction: under blend it fades as the moves are tried,
    and under mean it counts as one visit."""
    prediction_visits: Annotated[float, Field(ge=0.01, le=1000)] = 4.0
    """Under the blend backup, the visits that the prediction counts as before a move is tried."""
    fpu: Literal["parent", "draw"] = "parent"
    """First-play urgency: an unvisited move counts as worth its node's value, or a draw."""
    c_puct: Annotated[float, Field(ge=0, le=1000)] = 1.0
    """PUCT's exploration constant."""
    value_scale: Annotated[float, Field(ge=0, le=1000)] = 12.0
    """The logits that one unit of value adds to a Gumbel score and to the improved policy."""
    flatten: Share = 0.05
    """How fast the priors lose weight as a node's visits grow, so that a large budget overrules a
    net that is sure and wrong. Self-play always uses 0."""
    per_candidate: Annotated[int, Field(ge=1, le=MAX_SIMULATIONS)] = 6
    """Sequential halving starts with one candidate move for this many simulations of the budget."""


SearchParams = kernel_tuple(
    __name__, "SearchParams", SearchSettings(), "budget", "canonical", "discounted"
)


def _discounted_values(discount: float) -> np.ndarray:
    """Each exact value on the net's scale, in a table of 256 that its low byte indexes."""
    exact = np.arange(256).astype(np.int8).astype(float)
    plies_after_the_first = np.clip(np.abs(exact) - 1, 0, PLY_LIMIT)
    return np.asarray(np.sign(exact) * discount**plies_after_the_first, np.float32)


@functools.lru_cache(maxsize=64)
def search_params(settings: SearchSettings, budget: int, *, canonical: bool = False) -> Any:
    """The settings and a budget of simulations, as the `params` that kernels read.

    With `canonical` each new node is turned to that orientation, so a path is no line of play.
    """
    return SearchParams(
        **kernel_fields(settings, np.float32),
        budget=int(budget),
        canonical=canonical,
        discounted=_discounted_values(settings.discount),
    )
