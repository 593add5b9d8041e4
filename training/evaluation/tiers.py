"""The report on a ladder, and the place of a player among its tiers."""

import dataclasses
import functools
import itertools
import operator
import os

from gobblers.agents.ladder import Ladder
from gobblers.agents.players import Style
from gobblers.agents.specs import as_player
from gobblers.display import Table, Tabular
from gobblers.env.player import Player, name_of
from gobblers.env.rules import DARK
from gobblers.env.streak import starter
from gobblers.errors import GobblersError, prefixed
from gobblers.training.evaluation.arena import SCALE, Match, check_games, rate, round_robin, seated
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.statistics import Rate, Rating
from gobblers.training.evaluation.targets import Target, targets
from gobblers.user_code import is_code

SIMULATED_PLAYERS = (*SCALE, "perfect")


@dataclasses.dataclass(frozen=True)
class TierReport:
    """One tier: how it is set, and what was measured."""

    number: int
    streaks: str
    simulations: int
    temperature: float
    style: Style
    look_ahead: bool
    attention: float | None
    rating: Rating
    against_below: Match
    """For tier 1, against `random`."""
    mistakes: Rate
    untrained_mistakes: Rate
    habits: dict[str, Rate]

    _HEADINGS = (
        "Tier",
        "Streaks",
        "Attention",
        "Elo (95%)",
        "Against below",
        "Mistakes",
        "Untrained",
    )

    def _cells(self) -> tuple[object, ...]:
        shares = self.against_below.score, self.mistakes.rate, self.untrained_mistakes.rate
        attention = "full" if self.attention is None else f"{self.attention:g}"
        return self.number, self.streaks, attention, self.rating, *map("{:.1%}".format, shares)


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
    chances = [chance(ladder.opponent(streak), starter(streak) == DARK) for streak in streaks]
    reached = list(itertools.accumulate(chances, operator.mul, initial=1.0))
    cycle, tail = chances[-2] * chances[-1], reached[-2] + reached[-1]
    mean = None if cycle == 1 and tail else sum(reached[1:-2]) + (tail and tail / (1 - cycle))
    return StreakReport(chances, reached[:-1], mean)


def _streak_text(mean: float | None) -> str:
    return "endless" if mean is None else f"{mean:.2f}"


@dataclasses.dataclass(frozen=True)
class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    scores: dict[str, dict[str, float]]
    """`scores[a][b]` is the score of a against b."""
    streaks: dict[str, StreakReport]
    targets: list[Target]

    def _tables(self) -> list[Table]:
        names, players = (n.replace("_", " ") for n in self.tiers[0].habits), self.streaks.values()
        rates = [(t.number, *(f"{h.rate:.1%}" for h in t.habits.values())) for t in self.tiers]
        cells = [map("{:6.1%} / {:6.1%}".format, p.reached, p.chances) for p in players]
        means = ("mean", *(_streak_text(player.mean_streak) for player in players))
        checks = [
            (
                t.name,
                f"{t.value:.1%}",
                f"{t.low:.1%} to {t.high:.1%}",
                "met" if t.met else "NOT MET",
            )
            for t in self.targets
        ]
        title = f"Tiers ({self.games:,} games a match, seed {self.seed}; random is rated 0)"
        runs = "Simulated players: runs that reach a streak / chance to win the round there"
        return [
            Table(title, TierReport._HEADINGS, [tier._cells() for tier in self.tiers]),
            Table("Habits", ("Tier", *names), rates),
            Table(runs, ("Streak", *self.streaks), [*zip(itertools.count(), *cells), means]),
            Table("Targets", ("Figure", "Value", "Bounds", ""), checks),
        ]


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
    games, ladder = check_games(games), ladder or Ladder.load()
    people = {name: as_player(name) for name in SIMULATED_PLAYERS}
    name = os.path.basename(ladder.human)
    if human is not None:
        people[name_of(human := as_player(human))] = human
        name = name if name in SIMULATED_PLAYERS else name_of(human)
    elif name not in people:
        with prefixed("name the player that the ladder was made for with --for: "):
            if is_code(ladder.human):
                raise GobblersError("it is code, which no file can have run")
            people[name] = as_player(ladder.human, ladder.tiers[0].player.checkpoint.model)
    players = {f"tier:{n}": tier.player for n, tier in enumerate(ladder.tiers, 1)}
    matches = round_robin({"random": "random", **players}, games, seed, 0).matches
    tiers = []
    for number, (tier, below) in enumerate(zip(ladder.tiers, matches, strict=False), 1):
        examined = exam(tier.player, positions, seed)
        assert examined.untrained
        report = TierReport(
            number,
            tier.streaks,
            **tier.player.manner(),
            rating=rate(tier.player, games, seed)[0],
            against_below=matches[f"tier:{number}"][below],
            mistakes=examined.mistakes,
            untrained_mistakes=examined.untrained,
            habits=habits(tier.player, 2 * games, seed),
        )
        tiers.append(report)
    scores = {a: {b: found.score for b, found in row.items()} for a, row in matches.items()}
    streaks = {n: streak_report(player, ladder, games, seed) for n, player in people.items()}
    found = targets(ladder, [t.habits for t in tiers], streaks[name].chances, games, seed)
    return LadderReport(games, seed, tiers, scores, streaks, list(found))


@dataclasses.dataclass(frozen=True)
class LadderRating(Tabular):
    """A player among a ladder's tiers. Every round starts on the empty board, as in a streak."""

    rating: Rating
    nearest_tier: int
    mean_streak: float | None
    """None if it never lost to the top tier."""
    matches: dict[str, Match]
    """Against the players that fix the scale."""
    scale: dict[str, float]
    """The Elo of those players and of each tier."""

    def _tables(self) -> list[Table]:
        place = self.rating, self.nearest_tier, _streak_text(self.mean_streak)
        rows = [(n, f"{self.scale[n]:.0f}", *found._cells()) for n, found in self.matches.items()]
        return [
            Table("Rating", ("Elo (95% interval)", "Nearest tier", "Mean streak"), [place]),
            Table("From the empty board", ("Against", "Its Elo", *Match._HEADINGS), rows),
        ]


def ladder_rating(
    player: Player | str, ladder: Ladder | None = None, games: int = 1000, seed: int = 0
) -> LadderRating:
    """Rate a player on a fixed scale, and place it on a ladder, by default the shipped one.

    It plays `games` against each of four players that never change. It needs no solver.
    """
    player, ladder = as_player(player), ladder or Ladder.load()
    rating, matches = rate(player, games, seed)
    elos = [rate(t.player, games, 0)[0].elo if t.rating is None else t.rating for t in ladder.tiers]
    nearest = 1 + min(range(len(elos)), key=lambda index: abs(elos[index] - rating.elo))
    scale = SCALE | {f"tier:{number}": elo for number, elo in enumerate(elos, 1)}
    mean_streak = streak_report(player, ladder, games, seed).mean_streak
    return LadderRating(rating, nearest, mean_streak, matches, scale)
