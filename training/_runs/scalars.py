"""What the curves show. Nothing here reaches the learner."""

import functools

from gobblers.agents._nets import Checkpoint
from gobblers.agents._players import NetPlayer, load_player
from gobblers.env._game import Player
from gobblers.training._selfplay import Totals
from gobblers.training.evaluation._measures import exam, match

_SIMULATIONS = 32
_OPPONENTS = ("random", "lookahead:2", "tier:6")


@functools.cache
def _opponents() -> list[tuple[str, Player]]:
    return [(name, load_player(name, _SIMULATIONS)) for name in _OPPONENTS]


def strength(checkpoint: Checkpoint, with_exam: bool) -> dict[str, float]:
    """A snapshot's scores, and its exam if that is wanted."""
    player = NetPlayer(checkpoint, _SIMULATIONS)
    scalars = {f"score/{name}": match(player, other, 100).score for name, other in _opponents()}
    scalars["score/bare_lookahead:2"] = match(player.with_simulations(0), "lookahead:2", 100).score
    if with_exam:
        for name, examined in (("mistakes", player), ("bare_mistakes", player.with_simulations(0))):
            scalars[f"exam/{name}"] = exam(examined, baseline=False).mistakes.rate
    return scalars


def self_play_scalars(totals: Totals, phases: dict[str, float], seconds: float) -> dict[str, float]:
    """An iteration's speed, where its time went, and the games that ended, by seat."""
    scalars = {f"seconds/{phase}": spent for phase, spent in phases.items()}
    scalars["throughput/positions"] = totals.positions / seconds
    scalars["throughput/simulations"] = totals.simulations / seconds
    if totals.games:
        scalars["games/length"] = totals.plies / totals.games
        scalars["games/starter_wins"] = totals.starter_wins / totals.games
        scalars["games/second_wins"] = totals.second_wins / totals.games
        scalars["games/draws"] = 1 - (totals.starter_wins + totals.second_wins) / totals.games
    return scalars
