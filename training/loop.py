"""The training loop: AlphaZero's self-play and learning, side by side.

The loss is in `loss.py`, a game's step in `selfplay/step.py`, and the search in `agents/mcts`.
`run.py` starts, resumes and saves a run.
"""

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.mcts.evaluator import is_module
from gobblers.agents.models import on_device
from gobblers.agents.players import NetPlayer
from gobblers.agents.specs import load_player
from gobblers.support.errors import log, quote
from gobblers.support.files import AnyPath
from gobblers.support.user_code import is_code
from gobblers.training.config import Settings
from gobblers.training.loss import Batch
from gobblers.training.recipe import as_recipe
from gobblers.training.runs.folder import RunFolder


class UnfinishedRunWarning(UserWarning):
    """`train` returned after a signal, before its budget was spent."""


class NothingLearnedWarning(RuntimeWarning):
    """A run's budget was spent before self-play had given the learner a sample."""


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


def train(
    out: AnyPath,
    settings: Settings | Mapping[str, Any] | None = None,
    *,
    resume: bool | Literal["auto"] = False,
    model: Model | str | None = None,
    init: AnyPath | None = None,
    on_iteration: OnIteration | None = None,
    reraise: bool = False,
    loss: Callable[[Any, Batch], Mapping[str, Any]] | None = None,
    optimiser: Callable[[Any], Any] | None = None,
    schedule: Callable[[float], float] | None = None,
) -> Path:
    """Train a net by self-play in the folder `out`, and return the path of the newest net.

    A new run needs a new or empty folder. `settings` may be a dict of changes to a preset, which is
    `gpu` where a GPU is usable, and else `default`. `resume=True` continues the run there, of whose
    settings only the budget, device, engine, exam and actors may change. `resume="auto"` continues
    a run if the folder holds one, and else starts it; it refuses one whose code has been edited.

    `model()` returns a torch module to train instead of our net, from float32 observations
    `[N, 61]` to logits `[N, 108]` and values `[N]`. Only its weights are stored, so resuming and
    loading need `model` again. `init` is the SPEC of a net to start from, whose shape the run
    takes. `on_iteration(report)` hears of each iteration; a true result saves and stops the run.

    `loss(outputs, batch)` replaces `default_loss`. It gets all that the model returned, and gives a
    dict of scalar tensors, which are summed; each has a curve `loss/NAME`. `optimiser(module)`
    returns a torch optimiser to use instead of ours. `schedule(progress)`, from 0 to 1, returns the
    factor on the rates, instead of our warm-up and decay. Resuming needs these again too.

    Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 save the run. It then returns with an
    `UnfinishedRunWarning`, or raises `KeyboardInterrupt` if `reraise` is set.
    """
    from gobblers.training.runs.run import Run  # noqa: PLC0415 - loads torch

    if model is None and init is not None and (is_module(init) or is_code(init)):
        player = load_player(init)  # a live module is its own model
        model = player.checkpoint.model if isinstance(player, NetPlayer) else None
    recipe = as_recipe({"loss": loss, "optimiser": optimiser, "schedule": schedule}, model)
    with recipe.running():
        run = Run(folder := RunFolder(out), settings or {}, resume, recipe, init)
    with recipe.running(), run.under_way(on_iteration):
        learner, replay = run.learner, run.replay
        while not run.finished():
            run.engine.start(learner, run.iteration)  # self-play, in the background
            losses = learner.learn(replay, run.seed(), run.progress(), run.wants_step)
            played = run.engine.collect(run.stop.check)
            replay.add(played.samples)
            run.report(losses, played)  # curves, snapshot, hook, save
    log.info(run)
    if run.stop.heard and reraise:
        raise KeyboardInterrupt(run.stop.heard)
    if run.progress() >= 1 and not learner.steps:
        message = "the run took no gradient step, so its net is as it began; raise its budget"
        warnings.warn(message, NothingLearnedWarning, stacklevel=2)
    if run.stop.heard and run.progress() < 1:
        message = f"the run {quote(out)} is unfinished: {run.progress():.0%} done"
        warnings.warn(message, UnfinishedRunWarning, stacklevel=2)
    return folder.latest
