"""What `SelfPlay` asks of an engine, which plays the games while the learner learns."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import FAULTS
from gobblers.support.errors import GobblersError, memory_for
from gobblers.support.tensor_files import Tensors
from gobblers.training.selfplay.arrays import SampleArrays, Totals

if TYPE_CHECKING:
    from gobblers.agents.modules import LiveNet

_PATIENCE_SECONDS = 0.1  # between two looks at whether to give an iteration up
self_play_memory = memory_for(
    "self-play",
    "selfplay.batch",
    "selfplay.games",
    "selfplay.plies",
    "selfplay.simulations",
    "learner.replay",
)


class Played(NamedTuple):
    """What an iteration of self-play produced. The samples are the caller's to keep or change."""

    samples: SampleArrays
    totals: Totals
    games: Tensors  # packed, as a worker hands them back; a device keeps its own


class Engine(abc.ABC):
    """Holds the games under way, and plays them on with each iteration's weights.

    It shows the net each board as it stands in the games, whatever the net's own `symmetry` says.
    For a canonical net, the kernel has turned the boards already.
    """

    is_on_cores: bool
    """Whether it plays on the CPU's cores, for a time that the learner can fit its steps to."""
    description: str
    """Where it plays, for a message."""

    @abc.abstractmethod
    def can_play(self, net: Checkpoint) -> bool:
        """Whether `start` takes a net like this, as it does the one that it was opened with."""

    @abc.abstractmethod
    def start(self, net: "LiveNet", iteration: int) -> None:
        """Start an iteration with a copy of the net's weights. It goes on in the background."""

    @abc.abstractmethod
    def finished(self, patience: float = 0) -> bool:
        """Whether the iteration needs the host no longer, after waiting at most so many seconds."""

    @abc.abstractmethod
    def _played(self) -> Played:
        """What the finished iteration produced."""

    @abc.abstractmethod
    def games(self) -> Tensors:
        """The games under way, packed. Any engine can go on from them."""

    @abc.abstractmethod
    def close(self) -> None:
        """Abandon any work, and release what it held."""

    @self_play_memory
    def collect(self, check_stop: Callable[[], None] = lambda: None) -> Played:
        """Wait for the iteration's end, unless `check_stop` raises."""
        while not self.finished(_PATIENCE_SECONDS):
            check_stop()
        check_stop()
        played = self._played()
        if played.totals.faults:
            raise GobblersError(f"in self-play the net returned {', or '.join(FAULTS.values())}")
        return played
