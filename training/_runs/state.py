"""All that a run is between two iterations, and so all that resuming it needs.

Every random number derives from the seed and the iteration, so those are the random state.
"""

import dataclasses
from typing import Any

import torch

from gobblers._base import Tensors
from gobblers.agents._nets import Checkpoint
from gobblers.training._learning import Learner, Replay
from gobblers.training._runs.settings import Settings, command_for
from gobblers.training._selfplay import new_games


@dataclasses.dataclass
class Counters:
    """How far a run has come."""

    iteration: int = 0
    seconds: float = 0.0
    positions: int = 0
    simulations: int = 0
    last_snapshot: int = 0


class RunState:
    """The learner, its replay buffer, the games under way and the counters."""

    def __init__(self, settings: Settings, device: torch.device) -> None:
        self._settings = settings
        first = Checkpoint.untrained(settings.net, settings.seed)
        self.learner = Learner(first, settings.learner, device)
        self.replay = Replay(settings.learner.replay, device)
        self.games = new_games(settings.selfplay.games)
        self.counters = Counters()

    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self._settings.iterations:
            return self.counters.iteration / self._settings.iterations
        return self.counters.seconds / (60 * self._settings.minutes)

    def checkpoint(self) -> Checkpoint:
        """The newest net, with how it was trained."""
        history = dataclasses.asdict(self.counters)
        del history["last_snapshot"]
        settings = self._settings
        return dataclasses.replace(
            self.learner.checkpoint(),
            training={"command": command_for(settings), **history}
            | {"settings": dataclasses.asdict(settings) | {"ray_address": None}},
            simulations=settings.play_simulations,
            average_symmetries=settings.average_symmetries,
        )

    def stored(self) -> tuple[dict[str, Any], dict[str, Tensors]]:
        """All that `restore` needs."""
        parts = {"learner": self.learner.state(), "replay": self.replay.state()}
        return {"tally": dataclasses.asdict(self.counters)}, parts | {
            "games": {"states": self.games}
        }

    def restore(self, header: dict[str, Any], parts: dict[str, Tensors]) -> None:
        """Return to a saved state."""
        self.counters = Counters(**header["tally"])
        self.learner.restore(parts["learner"])
        self.replay.restore(parts["replay"])
        self.games = parts["games"]["states"]
