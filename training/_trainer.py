"""The trainer: a learner, its replay buffer and the games under way, one iteration at a time."""

import dataclasses
import time
from typing import Any

import numpy as np
import torch

from gobblers.agents._checkpoint import Checkpoint
from gobblers.agents._tensor_file import Tensors
from gobblers.training._actors import Actors, Job
from gobblers.training._learner import Learner, read_losses
from gobblers.training._replay import Replay
from gobblers.training._selfplay import Batch, game_statistics, in_iteration, new_games
from gobblers.training._settings import Settings, command_for

_LEARNER, _ACTOR = range(2)  # streams of random numbers


@dataclasses.dataclass
class Tally:
    """How far a run has come."""

    iteration: int = 0
    seconds: float = 0.0
    positions: int = 0
    simulations: int = 0
    last_snapshot: int = 0


class Trainer:
    """In each iteration the actors play with the last one's net, while the learner learns.

    Every random number derives from the seed and the iteration, so those are the random state.
    """

    def __init__(self, settings: Settings, device: torch.device, actors: Actors) -> None:
        self._settings, self._actors = settings, actors
        first = Checkpoint.untrained(settings.net, settings.seed)
        self._learner = Learner(first, settings.learner, device)
        self._replay = Replay(settings.learner.replay, device)
        self._games = new_games(settings.selfplay.games)
        self.tally = Tally()

    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self._settings.iterations:
            return self.tally.iteration / self._settings.iterations
        return self.tally.seconds / (60 * self._settings.minutes)

    def warm_up(self) -> None:
        """Have every actor compile its kernels, before the clock starts."""
        job = Job(new_games(2), dataclasses.replace(self._settings.selfplay, plies=1), (0,))
        self._actors.start(self._learner.checkpoint(), [job] * self._actors.count)
        self._actors.collect()

    def _wants_step(self, taken: int) -> bool:
        """With a budget in minutes, the learner keeps pace with the actors, so no core idles."""
        steps = self._settings.learner.steps
        if self._settings.iterations:
            return taken < steps
        return taken < steps / 4 or (taken < 2 * steps and not self._actors.finished())

    def iterate(self) -> dict[str, float]:
        """Run one iteration and return its points for the curves."""
        settings, started = self._settings, time.perf_counter()
        seed = (settings.seed, self.tally.iteration)
        shares = enumerate(np.array_split(self._games, self._actors.count))
        selfplay = in_iteration(settings.selfplay, self.tally.iteration)
        jobs = [Job(games, selfplay, (*seed, _ACTOR, n)) for n, games in shares]
        self._actors.start(self._learner.checkpoint(), jobs)
        scalars = {}
        if len(self._replay):
            rng = np.random.default_rng((*seed, _LEARNER))
            losses = self._learner.learn(self._replay, rng, self.progress(), self._wants_step)
            scalars = read_losses(losses) | {"learner/steps": len(losses)}
        scalars["seconds/learner"] = time.perf_counter() - started
        batches = self._actors.collect()
        for batch in batches:
            self._replay.add(batch.samples)
        self._games = np.concatenate([batch.games for batch in batches])
        self.tally.iteration += 1
        return scalars | self._account(batches, time.perf_counter() - started)

    def _account(self, batches: list[Batch], seconds: float) -> dict[str, float]:
        positions = sum(batch.positions for batch in batches)
        simulations = sum(batch.simulations for batch in batches)
        self.tally.positions += positions
        self.tally.simulations += simulations
        return game_statistics(np.concatenate([batch.endings for batch in batches])) | {
            "throughput/positions": positions / seconds,
            "throughput/simulations": simulations / seconds,
            "seconds/net": sum(batch.net_seconds for batch in batches),
            "seconds/tree": sum(batch.seconds - batch.net_seconds for batch in batches),
        }

    def checkpoint(self) -> Checkpoint:
        """The newest net, with how it was trained."""
        history = dataclasses.asdict(self.tally)
        del history["last_snapshot"]
        settings = self._settings
        return dataclasses.replace(
            self._learner.checkpoint(),
            training={"command": command_for(settings), **history}
            | {"settings": dataclasses.asdict(settings) | {"ray_address": None}},
            simulations=settings.play_simulations,
            average_symmetries=settings.average_symmetries,
        )

    def state(self) -> tuple[dict[str, Any], dict[str, Tensors]]:
        """All that `restore` needs."""
        parts = {"learner": self._learner.state(), "replay": self._replay.state()}
        return {"tally": dataclasses.asdict(self.tally)}, parts | {"games": {"states": self._games}}

    def restore(self, header: dict[str, Any], parts: dict[str, Tensors]) -> None:
        """Return to a saved state."""
        self.tally = Tally(**header["tally"])
        self._learner.restore(parts["learner"])
        self._replay.restore(parts["replay"])
        self._games = parts["games"]["states"]
