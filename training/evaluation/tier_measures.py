"""What a ladder's report measures of each tier."""

import dataclasses
from typing import cast

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.training.evaluation.arena import Match, match
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.move_habits import habits
from gobblers.training.evaluation.rating_scale import rate
from gobblers.training.evaluation.statistics import Rate, Rating


@dataclasses.dataclass(frozen=True)
class TierReport:
    """What was measured of one tier."""

    number: int
    streaks: str
    attention: float | None
    rating: Rating
    against_below: Match
    """Its match against the tier below. Below tier 1 is `random`."""
    mistakes: Rate
    """Its mistakes on the exam."""
    untrained_mistakes: Rate
    """The mistakes of the same tier with random weights."""
    habits: dict[str, Rate]


def measure_tiers(ladder: Ladder, games: int, seed: int, positions: int) -> list[TierReport]:
    """Measure every tier, with `games` in each match and seat, and an exam of `positions`."""
    reports = []
    below = load_player("random")
    for number, tier in enumerate(ladder.tiers, 1):
        examined = exam(tier.player, positions, seed)
        report = TierReport(
            number=number,
            streaks=tier.streaks,
            attention=tier.player.attention,
            rating=rate(tier.player, games, seed),
            against_below=match(tier.player, below, games, seed, opening_plies=0),
            mistakes=examined.mistakes,
            untrained_mistakes=cast(Rate, examined.untrained),  # a net always has this baseline
            habits=habits(tier.player, size=2 * games, seed=seed),  # `games` in each of two seats
        )
        reports.append(report)
        below = tier.player
    return reports
