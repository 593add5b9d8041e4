"""The report on a ladder: its tiers, how far simulated players get, and its targets.

`tier_measures.py` measures the tiers, `streaks.py` the players, and `tier_targets.py` judges both.
"""

from pathlib import Path

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env.player import Player, name_of
from gobblers.support.display import Table, Tabular
from gobblers.support.errors import GobblersError, quote
from gobblers.support.user_code import is_code
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.evaluation.rating_scale import RATING_GAMES, SCALE
from gobblers.training.evaluation.streaks import StreakReport, format_mean_streak, streak_report
from gobblers.training.evaluation.tier_measures import TierReport, measure_tiers
from gobblers.training.evaluation.tier_targets import Target, ladder_targets

SIMULATED = (*SCALE, "perfect")  # the players whose streaks every report shows


class LadderReport(Tabular):
    """All that `gobblers tiers` prints."""

    games: int
    seed: int
    tiers: list[TierReport]
    streaks: dict[str, StreakReport]
    targets: list[Target]

    def tables(self) -> list[Table]:
        """Four tables: the tiers' strength, their habits, the players' streaks and the targets."""
        return [
            self._strength_table(),
            self._habit_table(),
            self._streak_table(),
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


def ladder_report(
    ladder: Ladder | None = None,
    games: int = RATING_GAMES,
    seed: int = 0,
    positions: int = EXAM_SIZE,
    *,
    human: Player | str | None = None,
) -> LadderReport:
    """Measure a ladder, by default the shipped one, with `games` in each match and each seat.

    `human` joins the simulated players. If the ladder's chances are for none of those, it stands
    for that player. It must be given if that one is code, which no file can have run.
    """
    if ladder is None:
        ladder = Ladder.load()
    human = _load_human(ladder, human)
    human_name = Path(name_of(human)).name
    players = {name: load_player(name) for name in SIMULATED}
    players[human_name] = human

    tiers = measure_tiers(ladder, games=games, seed=seed, positions=positions)
    streaks = {name: streak_report(player, ladder, games, seed) for name, player in players.items()}
    chances_are_for = ladder.human if ladder.human in SIMULATED else human_name
    targets = ladder_targets(ladder, tiers, streaks, human=chances_are_for, games=games)
    return LadderReport(games=games, seed=seed, tiers=tiers, streaks=streaks, targets=targets)


def _load_human(ladder: Ladder, given: Player | str | None) -> Player:
    """The player that was given, or else the one that the ladder names, unless that is code."""
    if given is None and is_code(ladder.human):
        raise GobblersError(
            f"the ladder was made for {quote(ladder.human)}; name that player with --for"
        )
    model = ladder.tiers[0].player.checkpoint.model
    return load_player(given or ladder.human, model=model)
