"""The training loop: AlphaZero's self-play and learning, side by side.

It is built from three parts: `selfplay/`, `replay.py` and `learner.py`. A loop of your own can use
them too, as `examples/own_loop.py` does. `runs/` starts, saves and resumes a run around them.
"""

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.models import on_device
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.support.errors import log, quote
from gobblers.support.files import AnyPath
from gobblers.support.user_code import is_code
from gobblers.training.config import Settings
from gobblers.training.recipe import Loss, Optimiser, Schedule, as_recipe
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.stop import StopRequest

if TYPE_CHECKING:
    from gobblers.training.runs.run import Run
    from gobblers.training.runs.state import RunState


class UnfinishedRunWarning(UserWarning):
    """`train` returned after a signal, before the run's length was over."""


class NothingLearnedWarning(RuntimeWarning):
    """A run was over before self-play had given the learner a sample."""


@dataclasses.dataclass(frozen=True)
class Report:
    """What `on_iteration` is told about the iteration that has just ended."""

    iteration: int
    """Its number, counted from 1."""
    seconds: float
    """The training time so far."""
    scalars: dict[str, float]
    """Its points on the curves. The first has no losses, and only a snapshot has scores."""
    checkpoint: Checkpoint = dataclasses.field(repr=False)
    """The net as it is after this iteration."""

    def player(self, simulations: int | None = None, *, device: str = "cpu") -> NetPlayer:
        """The iteration's net as a player. A model of your own runs on `device`."""
        return NetPlayer(on_device(self.checkpoint, device), simulations)


OnIteration = Callable[[Report], object]


def _iterate(run: "Run", state: "RunState", stop: StopRequest) -> None:
    """The loop. While self-play makes new samples, the learner learns from the earlier ones."""
    selfplay, learner, replay = state.selfplay, state.learner, state.replay
    while not run.finished():
        selfplay.start(learner)  # in the background, with the learner's net as it is now
        points = learner.learn(replay, state.progress(), run.wants_step)
        replay.add(selfplay.collect(stop.check))
        run.end_iteration(points)  # curves, snapshot, hook, save


def _model_of(init: AnyPath | None) -> Model | None:
    """The model that comes with a net to start from: a torch module in memory is its own."""
    if init is None or not (is_module(init) or is_code(init)):
        return None
    player = load_player(init)
    return player.checkpoint.model if isinstance(player, NetPlayer) else None


def train(
    out: AnyPath,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    resume: bool | Literal["auto"] = False,
    model: Model | str | None = None,
    init: AnyPath | None = None,
    on_iteration: OnIteration | None = None,
    reraise: bool = False,
    loss: Loss | None = None,
    optimiser: Optimiser | None = None,
    schedule: Schedule | None = None,
) -> Path:
    """Train a net by self-play in the folder `out`, and return the path of the newest net.

    At its end the run logs the net's strength before and after, and draws `curves.png` there.

    A new run needs a new or empty folder. `settings` may be a dict of changes to a preset, which is
    `gpu` where a GPU is usable, and else `default`. `resume=True` continues the run there, of whose
    settings only the length, the exam and where and how it runs may change: the device, engine,
    actors and `learner.graph_own_code`. `resume="auto"` continues a run if the folder holds one,
    and else starts it; it refuses one whose code has been edited.

    `model()` returns a torch module to train instead of our net, from float32 observations
    `[N, 61]` to logits `[N, 108]` and values `[N]`. Like ours it sees boards in their canonical
    orientation. Only its weights are stored, so resuming and loading need `model` again. `init` is
    the SPEC of a net to start from, whose shape the run takes. `on_iteration(report)` hears of each
    iteration; a true result saves and stops the run.

    `loss(outputs, batch)` replaces `default_loss`. It gets all that the model returned, and gives a
    dict of scalar tensors, which are summed; each has a curve `loss/NAME`. `optimiser(module)`
    returns a torch optimiser to use instead of ours. `schedule(progress)`, from 0 to 1, returns the
    factor on the rates, instead of our warm-up and decay. Resuming needs these again too.

    Ctrl-C, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2 and SIGXCPU save the run. It then returns with an
    `UnfinishedRunWarning`, or raises `KeyboardInterrupt` if `reraise` is set.
    """
    from gobblers.training.runs.outcome import show_outcome  # noqa: PLC0415 - slow to import
    from gobblers.training.runs.prepare import prepare  # noqa: PLC0415 - these load torch
    from gobblers.training.runs.run import under_way  # noqa: PLC0415
    from gobblers.training.runs.state import open_state  # noqa: PLC0415

    folder = RunFolder(out)
    stop = StopRequest()
    parts = {"loss": loss, "optimiser": optimiser, "schedule": schedule}
    recipe = as_recipe(parts, _model_of(init) if model is None else model)
    with recipe.running():
        plan = prepare(folder, settings, resume, recipe, init)
    with recipe.running(), open_state(folder, plan) as state:
        if state.has_work():
            with under_way(state, stop, on_iteration) as run:
                _iterate(run, state, stop)

    log.info(state.summary())
    if state.learner.steps and not stop.heard:
        show_outcome(folder)
    if stop.heard and reraise:
        raise KeyboardInterrupt(stop.heard)
    if state.progress() >= 1 and not state.learner.steps:
        message = "the run took no gradient step, so its net is as it began; make it longer"
        warnings.warn(message, NothingLearnedWarning, stacklevel=2)
    if stop.heard and state.progress() < 1:
        message = f"the run {quote(out)} is unfinished: {state.progress():.0%} done"
        warnings.warn(message, UnfinishedRunWarning, stacklevel=2)
    return folder.latest
