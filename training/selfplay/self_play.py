"""`SelfPlay`, the part of a training loop that turns a net into samples."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from loky import cpu_count
from pydantic import PositiveInt

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.modules import LiveNet
from gobblers.agents.nets import AnyNet, as_checkpoint
from gobblers.agents.network_check import check_int8
from gobblers.env.rules import BOARD
from gobblers.env.symmetry import symmetry_classes
from gobblers.support.compiling import showing_compilation
from gobblers.support.devices import pick_device
from gobblers.support.errors import GobblersError, log
from gobblers.support.settings import updated, validated
from gobblers.support.tensor_files import Tensors
from gobblers.support.torch_state import working_on
from gobblers.training.config import Settings
from gobblers.training.learner import Learner, playing_net
from gobblers.training.machine import settings_here
from gobblers.training.samples import Samples
from gobblers.training.selfplay.arrays import Request, SampleArrays, Totals, map_arrays
from gobblers.training.selfplay.engine import Engine, self_play_memory
from gobblers.training.selfplay.exploration import first_games
from gobblers.training.selfplay.startup import open_engine


def _live(net: "AnyNet | Learner") -> LiveNet:
    if isinstance(net, Learner):
        return playing_net(net)
    return LiveNet.of(as_checkpoint(net))


def _turned(games: Tensors) -> Tensors:
    """Packed games with each board in its canonical orientation.

    If they were played by a net that is not canonical, they begin anew where they stand, since the
    positions in their trajectories would be of no use.
    """
    states = games["states"]
    turned = symmetry_classes(states) | (states & ~BOARD)
    return games if (turned == states).all() else {"states": turned}


def _as_samples(written: SampleArrays, details: bool) -> Samples:
    """What the kernel wrote as `Samples`, which take its memory over."""
    tensors = map_arrays(torch.as_tensor, written)
    legal = torch.as_tensor(written.policies >= 0)  # numpy compares far sooner than torch on a CPU
    samples = Samples(tensors.states, tensors.policies.relu_(), tensors.values, legal)
    if not details:
        return samples
    return samples._replace(
        move_values=tensors.move_values, visits=tensors.visits, move_proofs=tensors.move_proofs
    )


class SelfPlay:
    """Games that a net plays against itself, one iteration at a time. Use it in a `with` block.

    `settings` are as in `train`. It reads their `selfplay`, `search` and `seed`, and runs where
    their `device`, `engine` and `actors` say. An iteration keeps at most `learner.replay` samples.
    With `details` the samples have each move's value, visits and proof. The thread engine takes
    `threads`, by default one for each core; a seed's games depend on their number.

    Boards are turned to their canonical orientation for a net that is canonical, such as a module
    in `Canonical`, and its samples then come turned. For any other net they are not.
    """

    settings: Settings
    """All the settings, as the preset and this machine have filled them in."""
    device: torch.device
    """The device that the settings pick."""
    iteration: int
    """How many iterations it has played."""
    totals: Totals
    """What the last of those has counted."""

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        details: bool = False,
        *,
        threads: int | None = None,
    ) -> None:
        self.settings = settings_here(settings)
        self.device = pick_device(self.settings.device)
        self.iteration = 0
        self.totals = Totals(*[0] * len(Totals._fields))
        self._details: bool = validated("details", details, bool)
        self._threads: int = validated("threads", threads, PositiveInt | None) or cpu_count()
        self._engine: Engine | None = None
        # The games under way, for as long as no engine holds them.
        self._games = first_games(self.settings.selfplay, self.settings.seed)
        self._started: Engine | None = None  # the engine, while an iteration is under way
        self._is_closed = False
        self._has_dropped_samples = False

    def play(self, net: "AnyNet | Learner") -> Samples:
        """Play one iteration, and return its samples.

        `net` is a torch module, a `Checkpoint`, a SPEC or a `Learner`. It plays in evaluation mode,
        on a copy of its weights as they are now. On threads and on Ray our own `Net` plays in int8.
        """
        self.start(net)
        return self.collect()

    def start(self, net: "AnyNet | Learner") -> None:
        """The first half of `play`: begin an iteration in the background, so that a loop can learn
        meanwhile. An earlier one that was not collected is given up."""
        with working_on(self.device):
            live = _live(net)
            engine = self._engine_for(live)
            engine.start(live, self.iteration)
        self._started = engine

    def finished(self) -> bool:
        """Whether `collect` would not have to wait."""
        return self._started is None or self._started.finished()

    @self_play_memory
    def collect(self, check_stop: Callable[[], None] | None = None) -> Samples:
        """The second half of `play`: wait for the iteration's samples. `check_stop()` is called
        ten times a second, and may raise to give the iteration up."""
        if self._started is None:
            raise GobblersError("no iteration is under way; call start(net) before collect()")
        capacity = self.settings.learner.replay
        with working_on(self.device):
            played = self._started.collect(check_stop or (lambda: None))
            samples = _as_samples(played.samples.first(capacity), self._details)
        self._started = None
        self.iteration += 1
        self.totals = played.totals
        if played.totals.samples > capacity and not self._has_dropped_samples:
            self._has_dropped_samples = True
            log.warning("WARNING: some samples do not fit the replay; raise --learner.replay.")
        return samples

    def open(self, net: "AnyNet | Learner") -> Engine:
        """Set the engine up for a net ahead of the first iteration, which would else take longer.
        The engine's `description` says where it plays."""
        with working_on(self.device):
            return self._engine_for(_live(net))

    def _require_open(self) -> None:
        if self._is_closed:
            raise GobblersError("this SelfPlay is closed; use it inside its `with` block")

    def _engine_for(self, net: LiveNet) -> Engine:
        """The open engine if it can play such a net, or else a new one that takes its games."""
        self._require_open()
        if self._engine is None or not self._engine.can_play(net.kind):
            self._games = self.games()
            self._close_engine()
            self._engine = self._new_engine(net.checkpoint())
        return self._engine

    @showing_compilation()
    def _new_engine(self, net: Checkpoint) -> Engine:
        if net.shape is not None:
            check_int8(net.shape)
        settings = self.settings
        request = Request(
            games=_turned(self._games) if net.canonical else self._games,
            settings=updated(settings.selfplay, {"canonical": net.canonical}),
            search=settings.search,
            seed=settings.seed,
            iteration=self.iteration,
            capacity=settings.learner.replay,
            details=self._details,
        )
        return open_engine(request, net, self.device, settings, self._threads)

    def _close_engine(self) -> None:
        engine = self._engine
        self._engine = self._started = None
        if engine is not None:
            engine.close()

    def games(self) -> Tensors:
        """The games under way as a dict of arrays, for `restore`. Call it before `close`."""
        self._require_open()
        return self._games if self._engine is None else self._engine.games()

    def restore(self, games: Tensors, iteration: int) -> None:
        """Go on from what `games` gave after so many iterations, on any engine."""
        self._close_engine()
        self._games = games
        self.iteration = iteration

    def close(self) -> None:
        """Give up any iteration under way, and end the threads or the actors."""
        self._is_closed = True
        self._close_engine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
