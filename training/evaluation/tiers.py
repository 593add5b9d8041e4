"""Ladders: making one by bisection, the report on one, and a player's place among its tiers."""

import dataclasses
import functools
import operator
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, count, dropwhile
from pathlib import Path
from typing import Any, cast

import numpy as np

from gobblers.agents.checkpoint import LATEST, Model, snapshots
from gobblers.agents.ladder import USUAL_HUMAN, Chance, Ladder, Tier
from gobblers.agents.players import NetPlayer, SearchPlayer
from gobblers.agents.specs import load_player
from gobblers.display import Table, Tabular, progress_bar
from gobblers.env.player import Player, name_of
from gobblers.errors import GobblersError, log, quote
from gobblers.files import AnyPath, user_path
from gobblers.settings import validated
from gobblers.training.evaluation.arena import SCALE, Games, Match, match, rate, seated
from gobblers.training.evaluation.mistakes import EXAM_SIZE, exam
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.statistics import Rate, Rating, sampling_error
from gobblers.user_code import is_code

SIMULATED = (*SCALE, "perfect")
# The bounds of the habits: of every tier, and of the two ends of a ladder like the default one.
_HABITS = {"takes_wins": (0.6, 1), "covers_own": (0, 0.05), "moves_early": (0, 0.25)}
_BOTTOM = {"takes_centre": (0, 0.25), "defends": (0, 0.6)}
_TOP = {"takes_wins": (1, 1), "defends": (1, 1), "punishes": (0.99, 1)}
_USUAL_CHANCES = (95.0, 80.0, 60.0, 35.0, 12.0, None)
_TOP_SHARE = 0.25  # for None: what perfect play wins of the rounds that the tier starts
_NETS = 6  # the most that a ladder takes from a run
_BASICS = 0.85  # the score against `lookahead:2` of a policy that has learned them
_LEAST, _AMPLE, _MOST = 1e-3, 10.0, 1e3  # attention; a net that needs more than ample is too weak


def _bisect(
    nets: list[NetPlayer], human: Player, seats: list[bool], share: float, games: int, rng: Any
) -> NetPlayer:
    """The first net that is able, with the attention at which `human` wins a share of its rounds.
    `seats` says whether it starts them. The nets' own attention is preferred if it is near."""

    def excess(tier: NetPlayer) -> float:
        """By how much `human` wins too often. It plays only until that is clear."""
        won: list[bool] = []
        for _ in range(8):
            won += [r > 0 for s in seats for r in seated(human, tier, s, games // 2, rng).results]
            if abs(found := sum(won) / len(won) - share) > 1.5 * sampling_error(share, len(won)):
                break
        return found

    able = (net for net in nets[:-1] if excess(net.with_manner(attention=_AMPLE)) < 0)
    net, low, high = next(able, nets[-1]), _LEAST, _MOST
    if net.attention and -0.015 < excess(net) < 0.003:
        return net
    for _ in range(12):
        tier = net.with_manner(attention=(middle := float(f"{(low * high) ** 0.5:.3g}")))
        if abs(found := excess(tier)) < sampling_error(share, 4 * games) / 3:
            return tier
        may_rise = middle < _AMPLE or net is nets[-1]  # noticing more can make a poor net weaker
        low, high = (middle, high) if found > 0 and may_rise else (low, middle)
    if low == _LEAST or high == _MOST:
        nearest = f"the nearest is {share + found:.0%}"
        log.warning(f"A chance of {share:.0%} for {name_of(human)} cannot be reached; {nearest}.")
    return tier


def _shareable_spec(player: Player) -> str:
    """A SPEC that holds in any folder: `Ladder.save` copies a file, and code loses its path."""
    path = user_path(name := name_of(player))
    if isinstance(player, SearchPlayer) and name.lower() != "champion" and path.exists():
        return str((path / LATEST if path.is_dir() else path).resolve())
    return re.sub(r"(?<=:).*[/\\]", "", name)


def calibrate(
    spec: AnyPath,
    games: int = 1000,
    seed: int = 0,
    *,
    chances: Sequence[float] | None = None,
    human: Player | str = USUAL_HUMAN,
    model: Model | str | None = None,
    device: str = "cpu",
) -> Ladder:
    """Make a ladder from a run folder, a checkpoint or `champion`, as `gobblers tiers SPEC` does.

    `human` should win each percentage of `chances`: at streak 0, 1 and so on, and the last at all
    higher streaks. 0 is the net at its best. `model` and `device` are as in `load_player`. It logs
    a chance that is out of reach, and a tier that is rated no higher than the one before.
    """
    games, rng = validated("games", games, Games), np.random.default_rng([seed, 4])
    wanted = _USUAL_CHANCES if chances is None else validated("a chance", chances, list[Chance])
    if not 1 <= len(wanted) <= 30 or any(chance and chance < 1 for chance in wanted):
        raise GobblersError("each chance is 0 or a percentage from 1 to 99; give from 1 to 30")
    load = functools.partial(load_player, simulations=0, model=model, device=device)
    if not isinstance(final := load(spec), NetPlayer):
        raise GobblersError(f"tiers need a run folder, a checkpoint or champion, not {quote(spec)}")
    human, tiers = load_player(human, model=final.checkpoint.model), list[Tier]()
    earlier = map(load, [] if name_of(final).lower() == "champion" else snapshots(spec)[:-1])
    usable = [*dropwhile(lambda n: match(n, USUAL_HUMAN).score < _BASICS, earlier), final]
    nets: list[Any] = [usable[round(n)] for n in np.linspace(0, len(usable) - 1, _NETS)]
    # The last resort looks ahead, and its temperature keeps a memorised line from beating it.
    nets.append(final.with_manner(look_ahead=True, temperature=0.3))
    with progress_bar("Calibrating") as update:
        for streak, chance in enumerate(wanted):
            is_last = streak == len(wanted) - 1
            if chance is None:
                player = _bisect(nets[-1:], load_player("perfect"), [False], _TOP_SHARE, games, rng)
            elif chance == 0:
                player = final.with_manner(look_ahead=True, attention=None, temperature=0)
            else:
                seats = [True, False] if is_last else [streak % 2 == 0]
                first = round((_NETS - 1) * streak / max(len(wanted) - 1, 1))
                player = _bisect(nets[first:], human, seats, chance / 100, games, rng)
            step = round(1.04 * (player.attention or 0), 3)  # so that a near tie keeps its order
            nets = [net.with_manner(attention=step) for net in nets]
            rating = round(rate(player, games, seed).elo, 0)
            if tiers and rating <= (tiers[-1].rating or 0):
                log.warning(f"Tier {streak + 1} is rated no higher than tier {streak}.")
            tiers.append(Tier(streak, None if is_last else streak, player, chance, rating))
            update(len(tiers) / len(wanted))
    return Ladder(tuple(tiers), _shareable_spec(human))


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


@dataclasses.dataclass(frozen=True)
class StreakReport:
    """How far a simulated player gets. Both lists are by streak."""

    chances: list[float]
    """Of winning the round at that streak. The last two then repeat for ever."""
    reached: list[float]
    """The share of runs that get that far."""
    mean_streak: float | None
    """None if it never lost to the top tier."""


def streak_report(player: Player, ladder: Ladder, games: int, seed: int) -> StreakReport:
    """How a player fares at each streak, until it has met the top tier in both seats."""

    @functools.cache
    def chance(tier: Player, starts: bool) -> float:
        return float((seated(player, tier, starts, games, [seed, starts]).results > 0).mean())

    streaks = range(ladder.tiers[-1].first_streak + 2)
    chances = [chance(ladder.opponent(streak), streak % 2 == 0) for streak in streaks]
    reached = list(accumulate(chances, operator.mul, initial=1.0))
    cycle, tail = chances[-2] * chances[-1], reached[-2] + reached[-1]
    mean = None if cycle == 1 and tail else sum(reached[1:-2]) + (tail and tail / (1 - cycle))
    return StreakReport(chances, reached[:-1], mean)


class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    streaks: dict[str, StreakReport]
    targets: list[Target]

    def _tables(self) -> list[Table]:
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


class LadderRating(Tabular):
    """A player among a ladder's tiers. Every round starts on the empty board, as in a streak."""

    rating: Rating
    nearest_tier: int
    mean_streak: float | None
    """None if it never lost to the top tier."""

    def _tables(self) -> list[Table]:
        streak = "endless" if self.mean_streak is None else f"{self.mean_streak:.2f}"
        row = self.rating, self.nearest_tier, streak
        return [Table("Rating", ("Elo (95% interval)", "Nearest tier", "Mean streak"), [row])]


def ladder_rating(
    player: Player | str, ladder: Ladder | None = None, games: int = 1000, seed: int = 0
) -> LadderRating:
    """Rate a player on a fixed scale, and place it on a ladder, by default the shipped one.

    It plays `games` against each of four players that never change. It needs no solver.
    """
    player, ladder = load_player(player), ladder or Ladder.load()
    rating = rate(player, games, seed)
    elos = (rate(t.player, games, 0).elo if t.rating is None else t.rating for t in ladder.tiers)
    nearest = min((abs(elo - rating.elo), number) for number, elo in enumerate(elos, 1))[1]
    return LadderRating(rating, nearest, streak_report(player, ladder, games, seed).mean_streak)
