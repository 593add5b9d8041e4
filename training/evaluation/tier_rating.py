"""A player's place among a ladder's tiers."""

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.arena import rate
from gobblers.training.evaluation.statistics import Rating
from gobblers.training.evaluation.streaks import streak_report


class LadderRating(Tabular):
    """A player among a ladder's tiers. Every round starts on the empty board, as in a streak."""

    rating: Rating
    nearest_tier: int
    mean_streak: float | None
    """None if it never lost to the top tier."""

    def tables(self) -> list[Table]:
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
