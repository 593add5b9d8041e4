"""A player's place among a ladder's tiers."""

from gobblers.agents.ladder import Ladder
from gobblers.agents.specs import load_player
from gobblers.env.player import Player
from gobblers.support.display import Table, Tabular
from gobblers.training.evaluation.rating_scale import RATING_GAMES, elo_of, rate
from gobblers.training.evaluation.statistics import Rating
from gobblers.training.evaluation.streaks import format_mean_streak, streak_report


class LadderRating(Tabular):
    """A player among a ladder's tiers. Every round starts on the empty board, as in a streak."""

    rating: Rating
    nearest_tier: int
    mean_streak: float | None
    """None if it never lost to the top tier."""

    def tables(self) -> list[Table]:
        """One table, with the three figures in one row."""
        headings = ("Elo (95% interval)", "Nearest tier", "Mean streak")
        row = (self.rating, self.nearest_tier, format_mean_streak(self.mean_streak))
        return [Table("Rating", headings, [row])]


def ladder_rating(
    player: Player | str, ladder: Ladder | None = None, games: int = RATING_GAMES, seed: int = 0
) -> LadderRating:
    """Rate a player on a fixed scale, and place it on a ladder, by default the shipped one.

    It plays `games` against each of four players that never change. It needs no solver.
    """
    player = load_player(player)
    if ladder is None:
        ladder = Ladder.load()
    rating = rate(player, games, seed)
    distances = [abs(elo_of(tier, games) - rating.elo) for tier in ladder.tiers]
    return LadderRating(
        rating=rating,
        nearest_tier=1 + distances.index(min(distances)),
        mean_streak=streak_report(player, ladder, games, seed).mean_streak,
    )
