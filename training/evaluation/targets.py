"""What a good ladder is, as figures with bounds."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from gobblers.agents.baselines import PerfectPlayer
from gobblers.agents.ladder import Ladder
from gobblers.agents.solver import Solver
from gobblers.env import rules
from gobblers.env.batch import legal_masks, outcomes, play_moves
from gobblers.env.player import Player, moves_of
from gobblers.training.evaluation.arena import match, seated
from gobblers.training.evaluation.statistics import Rate, Z

TOLERANCE = 0.03  # of an ordered chance, beyond sampling error
_SCRIPTS = 200
Habits = dict[str, Rate]


@dataclasses.dataclass(frozen=True)
class Target:
    """A measured share, and the bounds that it should lie within."""

    name: str
    value: float
    low: float = 0
    high: float = 1
    met: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "met", self.low <= self.value <= self.high)


def sampling_error(share: float, games: int) -> float:
    """Half the width of the 95% range of a share that is measured in so many games."""
    return Z * math.sqrt(share * (1 - share) / games)


def replayed(tier: Player, tier_starts: bool, seed: int) -> float:
    """The share of perfect play's wins against a tier whose moves win a second time."""
    rng = np.random.default_rng(seed)
    results, moves, _ = seated(tier, PerfectPlayer(), tier_starts, 5 * _SCRIPTS, rng)
    scripts, wins = moves[results < 0][:_SCRIPTS].astype(np.int64), 0
    count, states = len(scripts), np.full(len(scripts), rules.start())
    for ply in range(rules.PLY_LIMIT):
        if scripted := ply % 2 == tier_starts:
            actions = scripts[:, ply]
            usable = (actions >= 0) & legal_masks(states)[np.arange(len(states)), actions]
            states, scripts = states[usable], scripts[usable]
        states = play_moves(states, scripts[:, ply] if scripted else moves_of(tier, states, rng))
        ended = outcomes(states)
        wins += int((ended == (rules.LOST if scripted else rules.WON)).sum())
        states, scripts = states[ended == rules.UNDECIDED], scripts[ended == rules.UNDECIDED]
    return wins / max(count, 1)


def _end_targets(ladder: Ladder, habits: list[Habits], games: int, seed: int) -> Iterator[Target]:
    """Tier 1 is loose but not silly. The top tier misses no tactic, yet it caps no streak."""
    (bottom, top), first, last = (ladder.tiers[n].player for n in (0, -1)), habits[0], habits[-1]
    yield Target(
        "tier 1 scores against random", match(bottom, "random", games, seed, 0).score, 0.75
    )
    yield Target("tier 1 takes the centre", first["takes_centre"].rate, high=0.25)
    yield Target("tier 1 defends", first["defends"].rate, high=0.6)
    yield Target("top tier takes every win", last["takes_wins"].rate, 1)
    yield Target("top tier defends", last["defends"].rate, 1)
    yield Target("top tier punishes", last["punishes"].rate, 1 if top.simulations else 0.99)
    wasted = last["wastes_large"].rate
    yield Target("top tier wastes a large", wasted, high=first["wastes_large"].rate / 2)
    results, _, states = seated(top, PerfectPlayer(), True, games, seed)
    yield Target("perfect wins when the top tier starts", float(np.mean(results < 0)), 0.1, 0.5)
    values = Solver().values(states[results < 0].ravel()).reshape(-1, rules.PLY_LIMIT)
    slips = 2 * (values[:, 1::2] >= 0).argmax(1)  # the ply after which the other side is not lost
    distances, count = values[np.arange(len(slips)), slips], max(len(slips), 1)
    yield Target("of those, lost on the first move", int(sum(slips == 0)) / count, high=0.5)
    yield Target("of those, lost 7 or more plies from a win", int(sum(distances >= 7)) / count, 0.9)


def targets(
    ladder: Ladder, habits: list[Habits], chances: list[float], games: int, seed: int
) -> Iterator[Target]:
    """Measure every target, given each tier's habits and `ladder.human`'s chance at each streak."""
    for number, (tier, rates) in enumerate(zip(ladder.tiers, habits, strict=True), 1):
        name, player = f"tier {number}", tier.player
        if tier.chance is not None:
            met_at = chances[tier.first_streak :][: 1 + (tier.first_streak != tier.last_streak)]
            share = tier.chance / 100
            slack = TOLERANCE + sampling_error(share, len(met_at) * games)
            bounds = max(share - slack, 0), min(share + slack, 1)
            yield Target(f"the chance against {name}", sum(met_at) / len(met_at), *bounds)
        if number > 1:
            score = match(player, ladder.tiers[number - 2].player, games, seed, 0).score
            yield Target(f"{name} scores against the one below", score, 0.5)
        yield Target(f"{name} takes wins", rates["takes_wins"].rate, 0.6)
        yield Target(f"{name} covers its own piece", rates["covers_own"].rate, high=0.05)
        yield Target(f"{name} moves a placed piece early", rates["moves_early"].rate, high=0.25)
        if number > 2 and tier.chance != 0:
            again = max(replayed(player, starts, seed) for starts in (True, False))
            yield Target(f"replayed lines beat {name}", again, high=0.4999)
    if ladder.tiers[-1].chance is None:
        yield from _end_targets(ladder, habits, games, seed)
