"""A fixed scale of Elo, on which ratings from different days and runs can be compared."""

import numpy as np

from gobblers.agents.tier import Tier, player_digest
from gobblers.env.player import Player
from gobblers.training.evaluation.arena import match
from gobblers.training.evaluation.statistics import Rating, ratings

# The Elo of players that never change, from their round robin of 40,000 games a match, 0 plies in.
SCALE = {"random": 0.0, "casual": 412.0, "lookahead:2": 821.0, "lookahead:4": 1190.0}
RATING_GAMES = 1000  # in each match, by default


def rate(player: Player, games: int, seed: int) -> Rating:
    """A player's rating on the `SCALE`, from a match of `games` against each of its players."""
    newcomer = len(SCALE)  # the player's row and column, after those of the scale's players
    points = np.zeros((newcomer + 1, newcomer + 1))
    for anchor, name in enumerate(SCALE):
        match_seed = len(SCALE) * seed + anchor  # so that no two seeds share a match
        result = match(player, name, games=games, seed=match_seed, opening_plies=0)
        points[newcomer, anchor], points[anchor, newcomer] = result.points()
    (rating,) = ratings(points, fixed=list(SCALE.values()))
    return rating


def elo_of(tier: Tier, games: int) -> float:
    """A tier's stored rating if that is of the player as it is now, and else a new one."""
    if tier.rating is not None and tier.rated == player_digest(tier.player):
        return tier.rating
    return rate(tier.player, games, seed=0).elo
