"""The report on a ladder: its tiers, the streaks that players reach, and its goals."""

import dataclasses
import itertools
import operator

import numpy as np

from gobblers.agents.ladder import Ladder, Tier
from gobblers.agents.players import Style
from gobblers.agents.specs import as_player
from gobblers.display import Table, Tabular
from gobblers.env.player import Player, name_of
from gobblers.errors import GobblersError, quote
from gobblers.training.evaluation.arena import Match, Tournament, check_games, tournament
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.goals import Gauge, Goal, chance_at, goals, streaks_to_show
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.evaluation.move_habits import HABITS
from gobblers.training.evaluation.statistics import Rate, Rating, rating_among
from gobblers.user_code import is_code


@dataclasses.dataclass(frozen=True)
class TierReport:
    """One tier."""

    number: int
    streaks: str
    simulations: int
    temperature: float
    style: Style
    rating: Rating
    """From a round robin of the tiers and `random`, which stands at 0."""
    against_below: Match
    """For tier 1, against `random`."""
    mistakes: Rate
    untrained_mistakes: Rate
    habits: dict[str, Rate]
    look_ahead: bool = False

    _HEADINGS = (
        *("Tier", "Streaks", "Sims", "Temp.", "Elo (95%)"),
        *("Against below", "Mistakes", "Untrained"),
    )

    def _cells(self) -> tuple[object, ...]:
        effort = self.simulations or ("look" if self.look_ahead else 0)
        shares = self.against_below.score, self.mistakes.rate, self.untrained_mistakes.rate
        how = self.number, self.streaks, effort, self.temperature
        return *how, self.rating, *(f"{share:.1%}" for share in shares)


@dataclasses.dataclass(frozen=True)
class StreakReport:
    """How far a simulated player gets. Both lists are by streak."""

    chances: list[float]
    """Of winning the round at that streak. The last two then repeat for ever."""
    reached: list[float]
    """The share of runs that get that far."""
    mean_streak: float | None
    """None if it never lost to the top tier."""


@dataclasses.dataclass(frozen=True)
class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    scores: dict[str, dict[str, float]]
    """`scores[a][b]` is the score of a against b."""
    streaks: dict[str, StreakReport]
    targets: list[Goal]

    def _tables(self) -> list[Table]:
        habits = [(t.number, *(f"{h.rate:.1%}" for h in t.habits.values())) for t in self.tiers]
        players = self.streaks.values()
        streaks = [
            (streak, *(f"{p.reached[streak]:6.1%} / {p.chances[streak]:6.1%}" for p in players))
            for streak in range(len(self.streaks["random"].chances))
        ]
        means = ("endless" if p.mean_streak is None else f"{p.mean_streak:.2f}" for p in players)
        targets = [
            (t.name, f"{t.value:.1%}", t.bounds, "met" if t.met else "NOT MET")
            for t in self.targets
        ]
        return [
            Table(
                f"Tiers ({self.games:,} games a match, seed {self.seed}; random is rated 0)",
                TierReport._HEADINGS,
                [tier._cells() for tier in self.tiers],
            ),
            Table("Habits", ("Tier", *(n.replace("_", " ") for n in HABITS)), habits),
            Table(
                "Simulated players: runs that reach a streak / chance to win the round there",
                ("Streak", *self.streaks),
                [*streaks, ("mean", *means)],
            ),
            Table("Targets", ("Figure", "Value", "Bounds", ""), targets),
        ]


def streak_report(chances: list[float]) -> StreakReport:
    """What follows from the chance at each streak, the last two repeating."""
    reached = list(itertools.accumulate(chances, operator.mul, initial=1.0))
    cycle, tail = chances[-2] * chances[-1], reached[-2] + reached[-1]
    if cycle == 1 and tail:
        return StreakReport(chances, reached[:-1], None)
    mean = sum(reached[1:-2]) + (tail / (1 - cycle) if tail else 0)
    return StreakReport(chances, reached[:-1], mean)


def rated_tiers(gauge: Gauge, ladder: Ladder) -> tuple[dict[str, Player], Tournament]:
    """`random` and the tiers by name, and their round robin."""
    players = [gauge.simulated["random"], *(tier.player for tier in ladder.tiers)]
    names = ["random", *(f"tier:{number}" for number in range(1, len(players)))]
    arena = tournament(names, lambda a, b: gauge.match(players[a], players[b]), gauge.seed)
    return dict(zip(names, players, strict=True)), arena


def ladder_report(
    ladder: Ladder | None = None,
    games: int = 1000,
    seed: int = 0,
    positions: int = EXAM_SIZE,
    *,
    human: Player | str | None = None,
) -> LadderReport:
    """Measure a ladder, by default the shipped one, with `games` in each match and each seat.

    `human` joins the simulated players, and stands for the one that the ladder's chances are for.
    It must be given if that one is code, which no file can have run.
    """
    games = check_games(games)
    ladder = ladder or Ladder.load()
    if human is None and is_code(ladder.human):
        raise GobblersError(
            f"the ladder was made for {quote(ladder.human)}; name that player with --for"
        )
    simulated = as_player(ladder.human if human is None else human)
    ladder = dataclasses.replace(ladder, human=name_of(simulated))
    gauge = Gauge(games, seed, {ladder.human: simulated})
    arena = rated_tiers(gauge, ladder)[1]
    names = list(arena.ratings)

    def report_on(number: int, tier: Tier) -> TierReport:
        player, name = tier.player, names[number]
        both = player, player.untrained(seed)
        mistakes = [exam(each, positions, seed, baseline=False).mistakes for each in both]
        how = number, tier.streaks, player.simulations, player.temperature, player.style
        strength = arena.ratings[name], arena.matches[name][names[number - 1]]
        habits = {habit: gauge.habit(player, habit) for habit in HABITS}
        return TierReport(*how, *strength, mistakes[0], mistakes[1], habits, player.look_ahead)

    tiers = list(itertools.starmap(report_on, enumerate(ladder.tiers, 1)))
    scores = {a: {b: m.score for b, m in row.items()} for a, row in arena.matches.items()}
    streaks = {
        name: streak_report(
            [chance_at(gauge, ladder, name, streak).rate for streak in streaks_to_show(ladder)]
        )
        for name in gauge.simulated
    }
    return LadderReport(games, seed, tiers, scores, streaks, list(goals(gauge, ladder)))


@dataclasses.dataclass(frozen=True)
class LadderRating(Tabular):
    """A player on a ladder's scale. Every round starts on the empty board, as in a streak."""

    rating: Rating
    nearest_tier: int
    mean_streak: float | None
    """None if it never lost to the top tier."""
    matches: dict[str, Match]
    """Against `random` and each tier."""
    scale: dict[str, float]
    """Their Elo, as the ladder's report gives it for the same games and seed."""

    def _tables(self) -> list[Table]:
        streak = "endless" if self.mean_streak is None else f"{self.mean_streak:.2f}"
        rows = [
            (name, f"{self.scale[name]:z.0f}", *found._cells())
            for name, found in self.matches.items()
        ]
        return [
            Table(
                "Rating on the ladder's scale",
                ("Elo (95% interval)", "Nearest tier", "Mean streak"),
                [(self.rating, self.nearest_tier, streak)],
            ),
            Table("From the empty board", ("Against", "Its Elo", *Match._HEADINGS), rows),
        ]


def ladder_rating(
    player: Player | str, ladder: Ladder | None = None, games: int = 1000, seed: int = 0
) -> LadderRating:
    """Rate a player by matches of `games` against each tier, by default of the shipped ladder.

    The tiers keep the ratings that they have among themselves. It needs no solver.
    """
    player, ladder = as_player(player), ladder or Ladder.load()
    gauge = Gauge(check_games(games), seed, {"rated": player})
    others, arena = rated_tiers(gauge, ladder)
    scale = {name: rating.elo for name, rating in arena.ratings.items()}
    matches = {name: gauge.match(player, other) for name, other in others.items()}
    elos = np.array([*scale.values()])
    rating = rating_among(elos, np.array([each.score for each in matches.values()]), games)
    chances = [chance_at(gauge, ladder, "rated", streak).rate for streak in streaks_to_show(ladder)]
    nearest = 1 + int(np.abs(elos[1:] - rating.elo).argmin())
    return LadderRating(rating, nearest, streak_report(chances).mean_streak, matches, scale)
