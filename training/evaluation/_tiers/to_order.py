"""A ladder made to order: for each streak, a tier that a given player beats with a given chance.

Every candidate first plays a few rounds. Those nearest to a chance then play many.
"""

import dataclasses
import itertools
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gobblers._base import GobblersError, described, progress_bar
from gobblers.agents._nets import Model, load_playable
from gobblers.agents._players import Ladder, NetPlayer, Style, Tier, check_chance
from gobblers.env._game import DARK, Player, name_of, starter
from gobblers.training.evaluation._tiers.gauge import Gauge
from gobblers.training.evaluation._tiers.goals import FEWEST_WINS_TAKEN, chance_bounds

MAX_TIERS = 30
_EARLY, _LATE = 13, 3  # snapshots: the first ones, where strength changes, and a few of the rest
_SEARCHES = ((0, 0.5), (0, 1.0), (2, 1.0), (8, 1.0), (64, 1.5))  # simulations and temperature
_TIMIDITY = (0.0, 1.0, 2.0, 4.0)  # `Style.avoid_threats`
_FINALISTS = 8
_MARGIN = 0.04  # above the fewest wins taken, so that it holds on other seeds too
_STYLE_COST = 0.003  # of chance, for each logit: of two equal tiers, the plainer one is taken


class Order(NamedTuple):
    """What is asked for, and what finding it may cost."""

    chances: list[float]
    human: Player
    games: int
    seed: int
    minutes: float


def check_chances(chances: Iterable[float]) -> list[float]:
    """Percentages, one for each tier."""
    if not isinstance(chances, Iterable) or isinstance(chances, str):
        raise GobblersError(f"chances must be a list of percentages, not {described(chances)}")
    found = list(itertools.islice(chances, MAX_TIERS + 1))
    if not 1 <= len(found) <= MAX_TIERS:
        raise GobblersError(f"give from 1 to {MAX_TIERS} chances, one for each tier")
    return list(map(check_chance, found))


def _candidates(paths: list[Path], model: Model | None) -> list[NetPlayer]:
    later = paths[_EARLY:][::-1]
    chosen = paths[:_EARLY] + later[:: max(1, -(-len(later) // _LATE))]
    nets = [dataclasses.replace(load_playable(p, model), average_symmetries=False) for p in chosen]
    grid = itertools.product(nets, _SEARCHES, _TIMIDITY)
    return [NetPlayer(net, *search, Style(avoid_threats=amount)) for net, search, amount in grid]


def _miss(gauge: Gauge, order: Order, streak: int, player: NetPlayer) -> float:
    """How badly a player suits a streak. The last tier is met in both seats."""
    low, high = chance_bounds(order.chances[streak])
    aim = min(max(order.chances[streak] / 100, low + 0.025), high - 0.025)
    seats = {starter(streak), starter(streak + (streak == len(order.chances) - 1))}
    rates = (gauge.chance(name_of(order.human), player, seat == DARK).rate for seat in seats)
    miss = max(abs(rate - aim) for rate in rates) + _STYLE_COST * player.style.avoid_threats
    if player.simulations == 0:  # a search takes every win
        miss += 10 * max(FEWEST_WINS_TAKEN + _MARGIN - gauge.habit(player, "takes_wins").rate, 0)
    return float(miss)


def ladder_to_order(paths: list[Path], model: Model | None, order: Order) -> Ladder:
    """The best tiers among some snapshots, or the best found when the minutes are up."""
    humans, streaks = {name_of(order.human): order.human}, range(len(order.chances))
    rough = Gauge(max(order.games // 5, 2), order.seed, humans)
    fine = Gauge(2 * order.games, order.seed + 1, humans)
    players, started = _candidates(paths, model), time.monotonic()

    def spent() -> float:
        return (time.monotonic() - started) / max(60 * order.minutes, 1e-9)

    misses: dict[NetPlayer, list[float]] = {}
    with progress_bar("Trying tiers") as update:
        for index in np.random.default_rng(0).permutation(len(players)):  # so any part is a spread
            misses[players[index]] = [_miss(rough, order, n, players[index]) for n in streaks]
            update(max(len(misses) / len(players), min(spent() / 0.7, 1)))
            if spent() > 0.7:
                break
    finalists = [sorted(misses, key=lambda p: misses[p][n])[:_FINALISTS] for n in streaks]
    measured: list[dict[NetPlayer, float]] = [{} for _ in streaks]
    with progress_bar("Choosing tiers") as update:
        for place, streak in itertools.product(range(len(finalists[0])), streaks):
            if place and spent() > 1:
                break
            player = finalists[streak][place]
            measured[streak][player] = _miss(fine, order, streak, player)
            update(sum(map(len, measured)) / sum(map(len, finalists)))
    tiers = [
        Tier(
            n, None if n == streaks[-1] else n, min(found, key=found.__getitem__), order.chances[n]
        )
        for n, found in enumerate(measured)
    ]
    return Ladder(tuple(tiers), name_of(order.human))
