"""The report on a ladder, and the targets that it is held to."""

import dataclasses
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import cast

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, name_of
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError, quote
from gobblers.support.user_code import is_code
from gobblers.training.evaluation.arena import SCALE, Match, match, rate
from gobblers.training.evaluation.exams import EXAM_SIZE, exam
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.statistics import Rate, Rating, sampling_error
from gobblers.training.evaluation.streaks import StreakReport, streak_report

SIMULATED = (*SCALE, "perfect")
# The bounds of the habits: of every tier, and of the two ends of a ladder like the default one.
_HABITS = {"takes_wins": (0.6, 1), "covers_own": (0, 0.05), "moves_early": (0, 0.25)}
_BOTTOM = {"takes_centre": (0, 0.25), "defends": (0, 0.6)}
_TOP = {"takes_wins": (1, 1), "defends": (1, 1), "punishes": (0.99, 1)}


@dataclasses.dataclass(frozen=True)
class TierReport:
    """What was measured of one tier. Below tier 1 is `random`."""

    number: int
    streaks: str
    attention: float | None
    rating: Rating
    against_below: Match
    mistakes: Rate
    untrained_mistakes: Rate
    habits: dict[str, Rate]


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    value: float
    low: float
    high: float
    met: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "met", self.low <= self.value <= self.high)


class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    streaks: dict[str, StreakReport]
    targets: list[Target]

    def tables(self) -> list[Table]:
        tiers, rates, checks, players = [], [], [], self.streaks.values()
        for t in self.tiers:
            shares = t.against_below.score, t.mistakes.rate, t.untrained_mistakes.rate
            place = t.number, t.streaks, "full" if t.attention is None else t.attention, t.rating
            tiers.append((*place, *map("{:.1%}".format, shares)))
            rates.append((t.number, *(f"{habit.rate:.1%}" for habit in t.habits.values())))
        for c in self.targets:
            bounds = f"{c.low:.1%} to {c.high:.1%}"
            checks.append((c.name, f"{c.value:.1%}", bounds, "met" if c.met else "NOT MET"))
        cells = [map("{:6.1%} / {:6.1%}".format, p.reached, p.chances) for p in players]
        means = ["endless" if p.mean_streak is None else f"{p.mean_streak:.2f}" for p in players]
        examined = "Exam mistakes", "With random weights"
        headings = "Tier", "Streaks", "Attention", "Elo", "Against below", *examined
        runs = "Simulated players: runs that reach a streak / chance to win the round there"
        return [
            Table(f"Tiers ({self.games:,} games a match, seed {self.seed})", headings, tiers),
            Table("Habits", ("Tier", *(n.replace("_", " ") for n in self.tiers[0].habits)), rates),
            Table(runs, ("Streak", *self.streaks), [*zip(count(), *cells), ("mean", *means)]),
            Table("Targets", ("Figure", "Value", "Bounds", ""), checks),
        ]


def _targets(ladder: Ladder, report: LadderReport, human: str) -> Iterator[Target]:
    games, is_usual = report.games, ladder.tiers[-1].chance is None
    for tier, found in zip(ladder.tiers, report.tiers, strict=True):
        name, first, bounds = f"tier {found.number}", tier.first_streak, dict(_HABITS)
        if tier.chance is not None:
            share = tier.chance / 100
            seats = report.streaks[human].chances[first : first + 1 + (first != tier.last_streak)]
            slack = 0.03 + sampling_error(share, len(seats) * games)
            low, high = max(share - slack, 0), min(share + slack, 1)
            yield Target(f"{human} beats {name}", sum(seats) / len(seats), low, high)
        least = 0.5 - sampling_error(0.5, games)
        if is_usual and not first:
            least, bounds = 0.75, bounds | _BOTTOM
        elif is_usual and tier.last_streak is None:
            bounds |= _TOP | {"wastes_large": (0, report.tiers[0].habits["wastes_large"].rate / 2)}
            second = report.streaks["perfect"].chances[first | 1]  # at an odd streak the AI starts
            yield Target(f"perfect wins when {name} starts", second, 0.1, 0.5)
        yield Target(f"{name} scores against the one below", found.against_below.score, least, 1)
        for habit, (low, high) in bounds.items():
            yield Target(f"{name} {habit.replace('_', ' ')}", found.habits[habit].rate, low, high)


def ladder_report(
    ladder: Ladder | None = None,
    games: int = 1000,
    seed: int = 0,
    positions: int = EXAM_SIZE,
    *,
    human: Player | str | None = None,
) -> LadderReport:
    """Measure a ladder, by default the shipped one, with `games` in each match and each seat.

    `human` joins the simulated players. If the ladder's chances are for none of those, it stands
    for that player. It must be given if that one is code, which no file can have run.
    """
    ladder, below, tiers = ladder or Ladder.load(), load_player("random"), []
    if human is None and is_code(spec := ladder.human):
        raise GobblersError(f"the ladder was made for {quote(spec)}; name that player with --for")
    human = load_player(human or ladder.human, model=ladder.tiers[0].player.checkpoint.model)
    players = {n: load_player(n) for n in SIMULATED} | {(name := Path(name_of(human)).name): human}
    for number, tier in enumerate(ladder.tiers, 1):
        player, examined = tier.player, exam(tier.player, positions, seed)
        strength = player.attention, rate(player, games, seed), match(player, below, games, seed, 0)
        own, untrained, below = examined.mistakes, cast(Rate, examined.untrained), player
        rates = habits(player, 2 * games, seed)
        tiers.append(TierReport(number, tier.streaks, *strength, own, untrained, rates))
    streaks = {n: streak_report(player, ladder, games, seed) for n, player in players.items()}
    report = LadderReport(games, seed, tiers, streaks, [])
    found = _targets(ladder, report, ladder.human if ladder.human in SIMULATED else name)
    return dataclasses.replace(report, targets=list(found))
