"""Calibration: choosing the snapshots, budgets, temperatures and styles of a ladder's tiers.

It is a local search. One tier at a time changes, if that brings the ladder nearer to its aim.
"""

import dataclasses
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from gobblers._base import (
    GobblersError,
    Range,
    Update,
    check_seed,
    described,
    progress_bar,
    quote_path,
    typed,
)
from gobblers.agents._nets import Checkpoint, Model, as_model, load_playable, snapshots
from gobblers.agents._players import USUAL_HUMAN, Chance, Ladder, NetPlayer, as_player
from gobblers.env._game import Player
from gobblers.training.evaluation._measures import check_games
from gobblers.training.evaluation._tiers.aims import SHAKY, Aim, Chances, Choice, Targets
from gobblers.training.evaluation._tiers.gauge import Gauge

MAX_TIERS = 30
_REACH = 4  # the longest step, in points of the grid
_SEED_OFFSET = 2**63  # beyond every seed of a report


def _checked_chances(chances: Iterable[float]) -> list[float]:
    if not isinstance(chances, Iterable) or isinstance(chances, str):
        raise GobblersError(f"chances must be a list of percentages, not {described(chances)}")
    found = list(itertools.islice(chances, MAX_TIERS + 1))
    if not 1 <= len(found) <= MAX_TIERS:
        raise GobblersError(f"give from 1 to {MAX_TIERS} chances, one for each tier")
    return [typed("a chance", chance, Chance) for chance in found]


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
    run: str | os.PathLike[str],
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
    gauge, paths = Gauge(check_games(games), check_seed(seed) + _SEED_OFFSET), snapshots(run)
    if len(paths) < (fewest := len(Targets.STREAKS) if chances is None else 1):
        raise GobblersError(
            f"a ladder needs a run with at least {fewest} snapshots, "
            f"and {quote_path(run)} has {len(paths)}"
        )
    minutes = typed("minutes", minutes, Annotated[float, Range(0, 10_000)])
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

    if typed("portable", portable, bool) and Checkpoint.load(paths[0]).shape is None:
        raise GobblersError(
            f"{quote_path(run)} trained a model of your own, but only our net is portable"
        )
    net(0)  # refuses a missing model before any work
    common = len(paths), player, gauge, portable
    if chances is None:
        return _improve(Targets(*common), minutes)
    return _improve(Chances(_checked_chances(chances), as_player(human, placed), *common), minutes)
