"""The report on a ladder: its tiers, how far simulated players get, and its targets.

`tier_measures.py` measures the tiers, `streaks.py` the players, and `tier_targets.py` judges both.
"""

import dataclasses
import os

from gobblers.agents.ladder import Ladder
from gobblers.agents.net_specs import baseline_named
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, name_of
from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.evaluation.humans import human_of
from gobblers.training.evaluation.rating_scale import RATING_GAMES, SCALE
from gobblers.training.evaluation.streaks import (
    Chances,
    StreakReport,
    format_mean_streak,
    measured_chances,
    streaks_by,
)
from gobblers.training.evaluation.tier_measures import TierReport, measure_tiers
from gobblers.training.evaluation.tier_targets import Target, ladder_targets

SIMULATED = (*SCALE, "perfect")  # the players whose streaks every report shows


@dataclasses.dataclass(frozen=True)
class SeatReport:
    """A player's chance against one tier in each seat."""

    tier: int
    ordered: float | None
    """The share that the ladder's own player should win in the seats that are `met`."""
    met: tuple[bool, ...]
    """For each seat in which the ladder has a person meet the tier, whether the person starts."""
    starting: float
    second: float


class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    streaks: dict[str, StreakReport]
    targets: list[Target]
    seats: dict[str, list[SeatReport]]
    """For the player that the chances are for, and for one that was added."""

    def tables(self) -> list[Table]:
        """The tiers' strength and habits, the players' streaks, both seats, and the targets."""
        return [
            self._strength_table(),
            self._habit_table(),
            self._streak_table(),
            *(_seat_table(name, seats) for name, seats in self.seats.items()),
            self._target_table(),
        ]

    def _strength_table(self) -> Table:
        headings = (
            "Tier",
            "Streaks",
            "Attention",
            "Elo",
            "Against below",
            "Exam mistakes",
            "With random weights",
        )
        rows = [
            (
                tier.number,
                tier.streaks,
                "full" if tier.attention is None else tier.attention,
                tier.rating,
                f"{tier.against_below.score:.1%}",
                f"{tier.mistakes.rate:.1%}",
                f"{tier.untrained_mistakes.rate:.1%}",
            )
            for tier in self.tiers
        ]
        return Table(f"Tiers ({self.games:,} games a match, seed {self.seed})", headings, rows)

    def _habit_table(self) -> Table:
        names = [name.replace("_", " ") for name in self.tiers[0].habits]
        rows = []
        for tier in self.tiers:
            rates = [f"{habit.rate:.1%}" for habit in tier.habits.values()]
            rows.append((tier.number, *rates))
        return Table("Habits", ("Tier", *names), rows)

    def _streak_table(self) -> Table:
        """A column for each simulated player, a row for each streak, and then the means."""
        players = list(self.streaks.values())
        rows: list[tuple[object, ...]] = []
        for streak in range(len(players[0].chances)):
            cells = [
                f"{player.reached[streak]:6.1%} / {player.chances[streak]:6.1%}"
                for player in players
            ]
            rows.append((streak, *cells))
        means = [format_mean_streak(player.mean_streak) for player in players]
        rows.append(("mean", *means))
        title = "Simulated players: runs that reach a streak / chance to win the round there"
        return Table(title, ("Streak", *self.streaks), rows)

    def _target_table(self) -> Table:
        rows = [
            (
                target.name,
                f"{target.value:.1%}",
                f"{target.low:.1%} to {target.high:.1%}",
                "met" if target.met else "NOT MET",
            )
            for target in self.targets
        ]
        return Table("Targets", ("Figure", "Value", "Bounds", ""), rows)


def _seat_table(name: str, seats: list[SeatReport]) -> Table:
    starters = {(True,): "the player", (False,): "the tier", (True, False): "each in turn"}
    rows = [
        (
            each.tier,
            starters[each.met],
            "" if each.ordered is None else f"{each.ordered:.0%}",
            f"{each.starting:.1%}",
            f"{each.second:.1%}",
        )
        for each in seats
    ]
    headings = ("Tier", "Who starts", "Ordered", "If the player starts", "If the tier starts")
    return Table(f"The chances of {name} in both seats", headings, rows)


def ladder_report(
    ladder: Ladder | None = None,
    games: int = RATING_GAMES,
    seed: int = 0,
    positions: int = EXAM_SIZE,
    *,
    human: Player | str | None = None,
) -> LadderReport:
    """Measure a ladder, by default the shipped one, with `games` in each match and each seat.

    `human` joins the simulated players, and `tier:N` is then a tier of this ladder. If the ladder's
    chances are for a net or for code, `human` stands for that player. It must be given for code,
    which no file can have run.
    """
    if ladder is None:
        ladder = Ladder.load()
    players = {name: load_player(name) for name in SIMULATED}
    ordered_for = baseline_named(ladder.human)  # which is always at hand
    if ordered_for:
        players[ordered_for] = load_player(ordered_for)
    model = ladder.tiers[0].player.checkpoint.model
    joining = human_of(ladder) if human is None else load_player(human, ladder=ladder, model=model)
    joining_name = _short_name(joining)
    players[joining_name] = joining
    ordered_for = ordered_for or joining_name

    tiers = measure_tiers(ladder, games=games, seed=seed, positions=positions)
    chances = {name: measured_chances(player, games, seed) for name, player in players.items()}
    return LadderReport(
        games=games,
        seed=seed,
        tiers=tiers,
        streaks={name: streaks_by(each, ladder) for name, each in chances.items()},
        targets=ladder_targets(ladder, tiers, chances, human=ordered_for, games=games),
        seats={name: _seats(chances[name], ladder) for name in (ordered_for, joining_name)},
    )


def _short_name(player: Player) -> str:
    """A player's name without any folder, unless it would then be that of a simulated player."""
    name = name_of(player)
    short = os.path.basename(name.rstrip("/\\"))
    return baseline_named(name) or (name if baseline_named(short) else short)


def _seats(chances: Chances, ladder: Ladder) -> list[SeatReport]:
    return [
        SeatReport(
            tier=number,
            ordered=None if tier.chance is None else tier.chance / 100,
            met=ladder.seats(tier),
            starting=chances(tier, True),
            second=chances(tier, False),
        )
        for number, tier in enumerate(ladder.tiers, 1)
    ]
