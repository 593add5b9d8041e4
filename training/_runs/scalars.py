"""What the curves show. Nothing here reaches the learner."""

import numpy as np

from gobblers.agents._nets import Checkpoint
from gobblers.agents._players import NetPlayer
from gobblers.training._selfplay import Rollout, game_statistics
from gobblers.training.evaluation._measures import exam, match

_SIMULATIONS = 32


def strength(checkpoint: Checkpoint, with_exam: bool) -> dict[str, float]:
    """A snapshot's scores, and its exam if that is wanted."""
    player = NetPlayer(checkpoint, _SIMULATIONS)
    scalars = {
        f"score/{name}": match(player, name, 100).score for name in ("random", "lookahead:2")
    }
    if with_exam:
        for name, examined in (("mistakes", player), ("bare_mistakes", NetPlayer(checkpoint, 0))):
            scalars[f"exam/{name}"] = exam(examined, baseline=False).mistakes.rate
    return scalars


def self_play_scalars(rollouts: list[Rollout], seconds: float) -> dict[str, float]:
    """An iteration's games, its speed, and where its time went."""
    return game_statistics(np.concatenate([rollout.endings for rollout in rollouts])) | {
        "throughput/positions": sum(rollout.positions for rollout in rollouts) / seconds,
        "throughput/simulations": sum(rollout.simulations for rollout in rollouts) / seconds,
        "seconds/net": sum(rollout.net_seconds for rollout in rollouts),
        "seconds/tree": sum(rollout.seconds - rollout.net_seconds for rollout in rollouts),
    }
