"""Fitting one tier: the net and the attention at which a player wins a given share of its rounds.

More attention makes a tier stronger, so the right one can be found by bisection. Each step measures
a share by playing, so each has sampling error, and the tolerances here allow for that. They are
shares of the rounds: 0.01 is one percentage point.
"""

import dataclasses

import numpy as np

from gobblers.agents.players import NetPlayer
from gobblers.env.player import Player, name_of
from gobblers.support.errors import log
from gobblers.training.evaluation.rounds import seated
from gobblers.training.evaluation.statistics import sampling_error

LEAST_ATTENTION = 1e-3  # the tier hardly ever notices a second move
AMPLE_ATTENTION = 10.0  # a net that needs more than this is too weak for the tier
MOST_ATTENTION = 1e3  # the tier hardly ever overlooks a move

# The attention has three digits, to keep ladder files readable. Twelve halvings narrow its six
# orders of magnitude to 0.3%, which is about as fine as those digits.
_DIGITS = 3
_BISECTION_STEPS = 12

# A measurement plays batches of half of `Goal.games` in each seat, until its result is clear.
_MOST_BATCHES = 8
# It is clear at this many sampling errors from the goal. It is more than 1 because the result is
# looked at after every batch, and each look is a chance to be misled.
_CLEAR_MISS = 1.5
# A tier is near enough within this fraction of the sampling error of the longest measurement.
# Further steps would only follow the noise.
_NEAR_ENOUGH = 1 / 3

# A net comes with a little more attention than the tier below, and keeps it if it then misses the
# goal by less than these. The first is the wider, because bisection could give a tier that is a bit
# too hard less attention than the one below, and so put a near tie out of order.
_KEEP_IF_TOO_HARD_BY = 0.015
_KEEP_IF_TOO_EASY_BY = 0.003


@dataclasses.dataclass(frozen=True)
class Goal:
    """How often some player should beat a tier, and how that is measured."""

    human: Player
    """The player that stands in for a person."""
    share: float
    """The share of the rounds that it should win."""
    seats: tuple[bool, ...]
    """For each seat in which it meets the tier, whether it starts the round."""
    games: int
    """The effort: one measurement plays from half to four times as many rounds in each seat."""


def fit_tier(nets: list[NetPlayer], goal: Goal, rng: np.random.Generator) -> NetPlayer:
    """The first of the nets that is strong enough, with the attention at which it meets the goal.

    The nets go from weak to strong, and the last is taken if no other will do. A net that comes
    with an attention keeps it if that is near the goal.
    """
    last_resort = nets[-1]
    net = last_resort
    for candidate in nets[:-1]:
        if excess_wins(candidate.with_manner(attention=AMPLE_ATTENTION), goal, rng) < 0:
            net = candidate
            break

    if net.attention:
        excess = excess_wins(net, goal, rng)
        if -_KEEP_IF_TOO_HARD_BY < excess < _KEEP_IF_TOO_EASY_BY:
            return net
    return bisect_attention(net, goal, rng, ample_is_enough=net is not last_resort)


def bisect_attention(
    net: NetPlayer, goal: Goal, rng: np.random.Generator, *, ample_is_enough: bool
) -> NetPlayer:
    """The net with the attention at which it meets the goal, by bisection on a log scale.

    If the goal is out of reach, it logs that, and gives the nearest tier. `ample_is_enough` says
    that the net was seen to be strong enough at `AMPLE_ATTENTION`.
    """
    longest_measurement = _MOST_BATCHES * (goal.games // 2)
    tolerance = _NEAR_ENOUGH * sampling_error(goal.share, longest_measurement)
    low = LEAST_ATTENTION
    high = MOST_ATTENTION
    for _ in range(_BISECTION_STEPS):
        middle = float(f"{(low * high) ** 0.5:.{_DIGITS}g}")
        tier = net.with_manner(attention=middle)
        excess = excess_wins(tier, goal, rng)
        if abs(excess) < tolerance:
            return tier
        if excess <= 0:
            high = middle
        elif ample_is_enough and middle >= AMPLE_ATTENTION:
            high = middle  # it is too easy because noticing more can make a poor net weaker
        else:
            low = middle

    if low == LEAST_ATTENTION or high == MOST_ATTENTION:  # every step went the same way
        log.warning(
            f"A chance of {goal.share:.0%} for {name_of(goal.human)} cannot be reached; "
            f"the nearest is {goal.share + excess:.0%}."
        )
    return tier


def excess_wins(tier: NetPlayer, goal: Goal, rng: np.random.Generator) -> float:
    """The share of its rounds that the goal's player wins against a tier, less the goal's share.

    Above 0 the tier is too easy, and below 0 too hard. It plays only until that is clear.
    """
    won = 0
    played = 0
    for _ in range(_MOST_BATCHES):
        for starts in goal.seats:
            rounds = seated(goal.human, tier, starts=starts, games=goal.games // 2, seed=rng)
            won += int((rounds.results > 0).sum())
            played += len(rounds.results)
        excess = won / played - goal.share
        if abs(excess) > _CLEAR_MISS * sampling_error(goal.share, played):
            break
    return excess
