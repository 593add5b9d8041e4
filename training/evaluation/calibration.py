"""Calibration: choosing the snapshots, budgets, temperatures and styles of a ladder's tiers.

It is a local search. One tier at a time changes, if that brings the ladder nearer to its aim.
"""

import abc
import dataclasses
import functools
import itertools
import math
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from gobblers.agents.checkpoint import Checkpoint, Model, snapshots
from gobblers.agents.ladder import USUAL_HUMAN, Chance, Ladder, Tier
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer, Style
from gobblers.agents.specs import as_player
from gobblers.display import Update, progress_bar
from gobblers.env.player import Player, name_of
from gobblers.env.rules import DARK
from gobblers.env.streak import starter
from gobblers.errors import GobblersError, quote
from gobblers.files import AnyPath
from gobblers.settings import validated
from gobblers.training.evaluation.arena import check_games
from gobblers.training.evaluation.goals import (
    FEWEST_WINS_TAKEN,
    STEP_SCORES,
    Gauge,
    Goal,
    TightGoal,
    bottom_goals,
    chance_bounds,
    goals,
    top_goals,
)

_MARGIN = 0.05  # inside a bound, so that it holds on other seeds too
SHAKY = 0.015  # a goal that costs more is missed, or so near its bound that other games may miss it


class Effort(NamedTuple):
    """What a tier does besides asking its net. These sort from the least to the most."""

    simulations: int
    look_ahead: bool = False


_POLICY, _LOOK = Effort(0), Effort(0, look_ahead=True)


class Choice(NamedTuple):
    """A candidate for a tier."""

    snapshot: int
    effort: Effort
    temperature: float
    opening_temperature: float = 0.0
    style: Style = Style()


class Aim(abc.ABC):
    """A kind of goal, for a run with so many snapshots. A ladder is a `Choice` for each tier."""

    enough = 0.0
    """The cost below which a ladder is left as it is."""

    def __init__(
        self, snapshots: int, player: Callable[[Choice], NetPlayer], gauge: Gauge, portable: bool
    ) -> None:
        """A `portable` ladder has no tier that searches."""
        self._snapshots, self._player, self._gauge = snapshots, player, gauge
        self._rough, self._portable = Gauge(2 * max(gauge.games // 8, 1), gauge.seed + 1), portable

    def _first_to_finish(self) -> int:
        """The first snapshot that takes enough wins on the spot by its policy, or else 0."""
        for snapshot in range(self._snapshots):
            player = self._player(Choice(snapshot, _POLICY, 0.4))
            if self._gauge.habit(player, "takes_wins").rate >= FEWEST_WINS_TAKEN:
                return snapshot
        return 0

    @abc.abstractmethod
    def starts(self, update: Update, spent: Callable[[], float]) -> list[list[Choice]]:
        """First ladders, the likeliest first. `spent()` is the share of the time that has gone."""

    @abc.abstractmethod
    def neighbours(self, choices: list[Choice], tier: int, reach: int) -> Iterator[list[Choice]]:
        """Ladders that differ from this one in that tier; by more, the greater the `reach`."""

    @abc.abstractmethod
    def costs(self, choices: list[Choice]) -> Iterable[float]:
        """The terms of what a ladder leaves to improve, none negative, the quickest first."""

    def rough_costs(self, choices: list[Choice]) -> Iterable[float]:
        """A quicker stand-in for `costs`, by which the middle tiers are placed first."""
        return ()

    @abc.abstractmethod
    def ladder(self, choices: list[Choice]) -> Ladder:
        """The choices as a ladder."""


def _cost(goal: Goal) -> float:
    """0 if the figure is well inside its bounds. A miss outweighs any thin margin."""
    margin = 0 if isinstance(goal, TightGoal) else min(_MARGIN, (1 - (goal.low or 0)) / 2)
    thin = 1 - min(max(goal.slack / margin, 0), 1) if margin else 0
    miss = 0 if goal.met else 1 - goal.slack / (margin or _MARGIN)
    return 0.05 * miss + 0.025 * thin**2


class Targets(Aim):
    """Six tiers that meet the default ladder's `goals`. Each is a point on a grid."""

    enough = 0.005
    STREAKS = ((0, 0), (1, 1), (2, 2), (3, 4), (5, 7), (8, None))
    _BUDGETS = (0, 2, 8, 24, 64, 256)  # the last tries every move, so no win in 3 escapes it
    _TEMPERATURES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0)
    _OPENINGS = (0.0, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0, 10.0, 14.0)
    # The lowest tiers give the centre away, and the highest save their large pieces.
    _STYLES = (Style(3), Style(1.5), Style(), Style(), Style(save_large=1), Style(save_large=2))
    # Along the first four fields of a choice. More strength on one may go with less on another.
    _STEPS = (
        *((0, 0, n, 0) for n in (1, -1, 2, -2)),
        *((0, n, m, 0) for n in (1, -1) for m in (0, 2 * n)),
        *((n, 0, m, 0) for n in (1, -1) for m in (0, n)),
        *((m, 0, 0, n) for n in (1, -1) for m in (0, n)),
    )

    def _bottom(self, update: Update) -> Choice:
        first = min(self._first_to_finish(), self._snapshots - len(self.STREAKS))
        snapshots = range(first, self._snapshots - 5)[:6]
        grid = list(itertools.product(snapshots, self._TEMPERATURES[:0:-1]))  # loosest first
        costs = {}
        for choice in (Choice(n, _POLICY, heat, style=self._STYLES[0]) for n, heat in grid):
            costs[choice] = sum(map(_cost, bottom_goals(self._gauge, self._player(choice))))
            update(len(costs) / len(grid) / 2)
        return min(costs, key=costs.__getitem__)

    def _top(self, first: int, update: Update) -> Choice:
        """The earliest net that will do, with as loose an opening as it takes to make it slip."""
        gauge, how = self._rough, (Effort(self._BUDGETS[-1]), 0.6)
        if self._portable:
            gauge, how = self._gauge, (_LOOK, 0.2)
        costs = {}
        for snapshot in range(first, self._snapshots):
            for opening in self._OPENINGS[1::2]:
                top = Choice(snapshot, *how, opening, self._STYLES[-1])
                costs[top] = sum(map(_cost, top_goals(gauge, self._player(top))))
                if gauge.chance("perfect", self._player(top), False).rate > 0.15:
                    break
            update(0.5 + snapshot / self._snapshots / 2)
            if min(costs.values()) < self.enough:
                break
        return min(costs, key=costs.__getitem__)

    def starts(self, update: Update, spent: Callable[[], float]) -> list[list[Choice]]:
        """The best bottom and top tiers on their own. The others lie evenly between them, or
        nearer to the bottom, where a net's strength grows fastest."""
        bottom = self._bottom(update)
        top = self._top(bottom.snapshot + 3, update)
        self._ends = bottom, top
        # If too few lie between the two, the middle tiers take later nets: their search is less.
        later = [n for n in range(bottom.snapshot + 1, self._snapshots) if n != top.snapshot]
        upper = [(_LOOK, 0.7)] * 2 if self._portable else [(Effort(2), 1.0), (Effort(8), 1.0)]
        ladders = []
        for share in (0, 0.5, 1) if self._portable else (1, 0.5, 0):
            step = max(share * (top.snapshot - bottom.snapshot) / 5, 1)
            middle = (
                Choice(later[round(n * step) - 1], *how, style=self._STYLES[n])
                for n, how in enumerate([(_POLICY, 0.6), (_POLICY, 0.6), *upper], 1)
            )
            ladders.append([bottom, *middle, top])
        return ladders

    def neighbours(self, choices: list[Choice], tier: int, reach: int) -> Iterator[list[Choice]]:
        """The tier changes a little, and perhaps trades nets with another."""
        here = choices[tier]
        efforts = (_POLICY, _LOOK) if self._portable else tuple(map(Effort, self._BUDGETS))
        openings = self._OPENINGS if tier == len(choices) - 1 else (0.0,)
        axes: tuple[Any, ...] = range(self._snapshots), efforts, self._TEMPERATURES, openings
        for steps in self._STEPS:
            moves = zip(axes, here, steps, strict=False)
            places = [axis.index(at) + reach * by for axis, at, by in moves]
            if all(0 <= place < len(axis) for place, axis in zip(places, axes, strict=True)):
                there = Choice._make([*map(operator.getitem, axes, places), here.style])
                changed = [
                    c._replace(snapshot=here.snapshot) if c.snapshot == there.snapshot else c
                    for c in choices
                ]
                changed[tier] = there
                if all(a.effort <= b.effort for a, b in itertools.pairwise(changed)):
                    yield changed

    def rough_costs(self, choices: list[Choice]) -> Iterable[float]:
        """Even steps from the bottom tier to the top one, which stay as they are."""
        yield 0 if (choices[0], choices[-1]) == self._ends else math.inf
        for below, tier in itertools.pairwise(map(self._player, choices)):
            yield (self._rough.match(tier, below).score - sum(STEP_SCORES) / 2) ** 2

    def costs(self, choices: list[Choice]) -> Iterable[float]:
        """The other players' chances follow from the steps, and would triple the time."""
        return map(_cost, goals(self._gauge, self.ladder(choices), ["perfect"]))

    def ladder(self, choices: list[Choice]) -> Ladder:
        rungs = zip(self.STREAKS, map(self._player, choices), strict=True)
        return Ladder(tuple(Tier(*streaks, player) for streaks, player in rungs))


class Chances(Aim):
    """For each streak, a tier that a given player beats with a given chance.

    Every candidate first plays a few rounds. Those nearest to a chance then play many.
    """

    _EARLY, _LATE = 10, 3  # snapshots: those where strength changes, and a few of the rest
    _SEARCHES = ((Effort(2), 1.0), (Effort(8), 1.0), (Effort(64), 1.5))  # each with a temperature
    _LOOKS = ((_LOOK, 0.4), (_LOOK, 1.0), (_LOOK, 2.0))  # in their stead, on a portable ladder
    _STYLES = tuple(Style(avoid_threats=amount) for amount in (0, 1, 2, 4))
    _FINALISTS = 8
    _STYLE_COST = 0.003  # of chance, for each logit: of two equal tiers, the plainer one is taken

    def __init__(self, chances: Sequence[float], human: Player, *common: Any) -> None:
        super().__init__(*common)
        self._chances, self._human = chances, name_of(human)
        self._gauge = Gauge(2 * self._gauge.games, self._gauge.seed)
        self._rough.simulated[self._human] = self._gauge.simulated[self._human] = human
        self._finalists: list[list[Choice]] = []

    def _miss(self, gauge: Gauge, streak: int, choice: Choice) -> float:
        """How badly a choice suits a streak. The last tier is met in both seats."""
        player, (low, high) = self._player(choice), chance_bounds(self._chances[streak])
        aim = min(max(self._chances[streak] / 100, low + 0.025), high - 0.025)
        seats = {starter(streak), starter(streak + (streak == len(self._chances) - 1))}
        rates = (gauge.chance(self._human, player, seat == DARK).rate for seat in seats)
        miss = (
            max(abs(rate - aim) for rate in rates) + self._STYLE_COST * choice.style.avoid_threats
        )
        if choice.effort == _POLICY:  # a look or a search takes every win
            miss += 10 * max(FEWEST_WINS_TAKEN + 0.04 - gauge.habit(player, "takes_wins").rate, 0)
        return miss

    def starts(self, update: Update, spent: Callable[[], float]) -> list[list[Choice]]:
        usable = range(max(self._first_to_finish() - 1, 0), self._snapshots)
        early, later = usable[: self._EARLY], usable[self._EARLY :]
        snapshots = [*early, *later[:: -max(1, -(-len(later) // self._LATE))]]
        ways = (_POLICY, 0.5), (_POLICY, 1.0), *(self._LOOKS if self._portable else self._SEARCHES)
        grid = itertools.product(snapshots, ways, self._STYLES)
        choices = [Choice(net, effort, heat, style=style) for net, (effort, heat), style in grid]
        streaks, misses = range(len(self._chances)), {}
        for index in np.random.default_rng(0).permutation(len(choices)):  # so any part is a spread
            misses[choices[index]] = [self._miss(self._rough, n, choices[index]) for n in streaks]
            update(max(len(misses) / len(choices), min(spent() / 0.7, 1)))
            if spent() > 0.7:
                break
        self._finalists = [sorted(misses, key=lambda c: misses[c][n]) for n in streaks]
        return [[ranked[0] for ranked in self._finalists]]

    def neighbours(self, choices: list[Choice], tier: int, reach: int) -> Iterator[list[Choice]]:
        for finalist in self._finalists[tier][: self._FINALISTS]:
            yield [*choices[:tier], finalist, *choices[tier + 1 :]]

    def costs(self, choices: list[Choice]) -> Iterable[float]:
        return (self._miss(self._gauge, *each) for each in enumerate(choices))

    def ladder(self, choices: list[Choice]) -> Ladder:
        ends = [*range(len(choices) - 1), None]
        rungs = zip(itertools.count(), ends, map(self._player, choices), self._chances)
        return Ladder(tuple(itertools.starmap(Tier, rungs)), self._human)


MAX_TIERS = 30
_Minutes = Annotated[float, Field(ge=0, le=10_000)]
_REACH = 4  # the longest step, in points of the grid
_SEED_OFFSET = 2**63  # beyond every seed of a report


def _checked_chances(chances: Iterable[float]) -> list[float]:
    found = list(itertools.islice(chances, MAX_TIERS + 1))
    if not 1 <= len(found) <= MAX_TIERS:
        raise GobblersError(f"give from 1 to {MAX_TIERS} chances, one for each tier")
    return [validated("a chance", chance, Chance) for chance in found]


def _is_below(terms: Iterable[float], bound: float) -> bool:
    """Whether their sum is. No more of them are measured than it takes to tell."""
    return all(total < bound for total in itertools.accumulate(terms, initial=0.0))


def _descend(
    aim: Aim, choices: list[Choice], spent: Callable[[], float], update: Update
) -> list[Choice]:
    """Improve a ladder until no neighbour is better, or the time is spent."""
    middle = list(range(1, len(choices) - 1))
    for costs, tiers, until, enough in (
        (aim.rough_costs, middle[::-1], (1 + spent()) / 2, 0.01),
        (aim.costs, list(dict.fromkeys([*middle, 0, len(choices) - 1])), 1, aim.enough),
    ):
        unchanged = 0
        for tier in itertools.cycle(tiers):
            reach, unchanged = 1 + unchanged // len(tiers), unchanged + 1
            if reach > _REACH or spent() >= until or _is_below(costs(choices), enough):
                break
            for other in list(aim.neighbours(choices, tier, reach)):
                update(min(spent(), 1), "at most")
                if spent() < until and _is_below(costs(other), sum(costs(choices))):
                    choices, unchanged = other, 0
    return choices


def _improve(aim: Aim, minutes: float) -> Ladder:
    started, found = time.monotonic(), []

    def spent() -> float:
        return (time.monotonic() - started) / max(60 * minutes, 1e-9)

    with progress_bar("Finding a first ladder") as update:
        starts = aim.starts(update, spent)
    with progress_bar("Improving it") as update:
        for choices in starts:
            found.append(_descend(aim, choices, spent, update))
            if spent() >= 1 or max(aim.costs(found[-1])) < SHAKY:
                break
    best = min(found, key=lambda each: sum(aim.costs(each))) if found[1:] else found[0]
    return aim.ladder(best)


def calibrate(
    run: AnyPath,
    games: int = 1000,
    seed: int = 0,
    minutes: float = 5,
    *,
    model: Model | str | None = None,
    chances: Sequence[float] | None = None,
    human: Player | str = USUAL_HUMAN,
    device: str = "cpu",
    portable: bool = False,
) -> Ladder:
    """The best ladder found among a run's snapshots. `ladder_report` says what it meets.

    The games are never those of a report, even on the same seed. The search ends when the aim is
    safely met or nothing improves, or after `minutes`, which do not cut a first ladder short.
    `model` is the run's, if it trained a model of the user's own,
    and `device` is where that runs.

    With `chances` it has a tier for each: `human` should win that percentage of the rounds at
    streak 0, 1 and so on, the last for all higher streaks. Without, it has the default's targets.

    A `portable` ladder can leave Python: its tiers look two plies ahead at most, and need no tree.
    """
    gauge, paths = Gauge(check_games(games), seed + _SEED_OFFSET), snapshots(run)
    if len(paths) < (fewest := len(Targets.STREAKS) if chances is None else 1):
        raise GobblersError(
            f"a ladder needs a run with at least {fewest} snapshots, "
            f"and {quote(run)} has {len(paths)}"
        )
    minutes = validated("minutes", minutes, _Minutes)
    placed = as_model(model, device)

    @functools.cache
    def net(snapshot: int) -> Checkpoint:
        """A tier has to slip, so it goes without what makes a search more thorough."""
        found = load_playable(paths[snapshot], placed)
        search = dataclasses.replace(found.search, flatten=0)
        return dataclasses.replace(found, search=search, average_symmetries=False)

    @functools.cache
    def player(choice: Choice) -> NetPlayer:
        snapshot, (simulations, look_ahead), temperature, opening, style = choice
        style = dataclasses.replace(style, opening_temperature=opening)
        return NetPlayer(net(snapshot), simulations, temperature, style, look_ahead)

    if portable and Checkpoint.load(paths[0]).shape is None:
        raise GobblersError(
            f"{quote(run)} trained a model of your own, but only our net is portable"
        )
    net(0)  # refuses a missing model before any work
    common = len(paths), player, gauge, portable
    if chances is None:
        return _improve(Targets(*common), minutes)
    return _improve(Chances(_checked_chances(chances), as_player(human, placed), *common), minutes)
