"""What the training loop asks of an engine, which plays the games while the learner learns."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

from gobblers.agents.mcts.evaluator import FAULTS
from gobblers.support.errors import GobblersError, memory_for
from gobblers.support.tensor_files import Tensors
from gobblers.training.selfplay.arrays import Samples, Totals

_PATIENCE_SECONDS = 0.1  # between two looks at whether to give an iteration up
_SIZES = ("selfplay.batch", "selfplay.games", "selfplay.plies", "selfplay.simulations")
self_play_memory = memory_for("self-play", *_SIZES, "learner.replay")


class Result(NamedTuple):
    """What an iteration of self-play produced. It is valid until the engine starts again."""

    samples: Samples
    totals: Totals
    games: Tensors  # as a worker hands them back; a device keeps its own


class Engine(abc.ABC):
    """Holds the games under way, and plays them on with each iteration's weights."""

    keeps_pace: bool
    """Whether it plays on the CPU's cores, for a time that the learner can fit its steps to."""
    description: str
    """Where it plays, for a message."""

    @abc.abstractmethod
    def start(self, learner: Any, iteration: int) -> None:
        """Start an iteration with the learner's newest net. It goes on in the background."""

    @abc.abstractmethod
    def finished(self, patience: float = 0) -> bool:
        """Whether the iteration needs the host no longer, after waiting at most so many seconds."""

    @abc.abstractmethod
    def _result(self) -> Result: ...

    @abc.abstractmethod
    def games(self) -> Tensors:
        """The games under way, as they are stored. Any engine can go on from them."""

    @abc.abstractmethod
    def close(self) -> None:
        """Abandon any work, and release what it held."""

    @self_play_memory
    def collect(self, check_stop: Callable[[], None] = lambda: None) -> Result:
        """Wait for the iteration's result, unless `check_stop` raises."""
        while not self.finished(_PATIENCE_SECONDS):
            check_stop()
        check_stop()
        if (result := self._result()).totals.faults:
            raise GobblersError(f"in self-play the net returned {', or '.join(FAULTS[1:])}")
        return result
