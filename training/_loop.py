"""The training loop: iterate, take snapshots, measure them, and save."""

import contextlib
import functools
import shlex
import time

import torch

from gobblers.agents._checkpoint import Checkpoint
from gobblers.agents._int8 import Int8Evaluator
from gobblers.agents._players import NetPlayer
from gobblers.agents._progress import notice, progress_bar
from gobblers.agents._threads import MAX_THREADS, cores
from gobblers.env._errors import GobblersError, quote_path
from gobblers.training._actors import Actors, ThreadActors
from gobblers.training._curves import Curves
from gobblers.training._device import pick_device, torch_threads
from gobblers.training._run_folder import RunFolder
from gobblers.training._settings import Settings
from gobblers.training._stop import StopRequest
from gobblers.training._torch_evaluator import TorchEvaluator
from gobblers.training._trainer import Trainer
from gobblers.training.evaluation._arena import match
from gobblers.training.evaluation._exam import exam, exam_positions

SECONDS_BETWEEN_SAVES = 15
_SNAPSHOT_GROWTH = 1.2  # each comes this much later than the last: dense where strength changes
_MEASURING_SIMULATIONS = 32


def _start_actors(settings: Settings, device: torch.device) -> Actors:
    if settings.actors:
        from gobblers.training._ray_actors import RayActors  # noqa: PLC0415 - an extra

        return RayActors(settings.actors, settings.ray_address)
    threads = max(1, min(cores() // 2, MAX_THREADS, settings.selfplay.games))
    if device.type == "cuda":
        return ThreadActors(threads, functools.partial(TorchEvaluator, device=device))
    # With MPS too, self-play stays on the CPU, so that one thread alone drives the GPU.
    return ThreadActors(threads, Int8Evaluator)


def _measure(checkpoint: Checkpoint, with_exam: bool) -> dict[str, float]:
    """A snapshot's strength. Nothing here reaches the learner."""
    player = NetPlayer(checkpoint, _MEASURING_SIMULATIONS)
    scalars = {
        f"score/{name}": match(player, name, 100).score for name in ("random", "lookahead:2")
    }
    if with_exam:
        for name, examined in (("mistakes", player), ("bare_mistakes", NetPlayer(checkpoint, 0))):
            scalars[f"exam/{name}"] = exam(examined, baseline=False).mistakes.rate
    return scalars


def _save(trainer: Trainer, folder: RunFolder, snapshots: list[Checkpoint], curves: Curves) -> None:
    """Nets first and curves last, so that a kill in between repeats no step and loses no net."""
    try:
        while snapshots:
            folder.write_snapshot(snapshots.pop(0))
        trainer.checkpoint().save(folder.latest)
        folder.write_state(*trainer.state())
        curves.flush()
    except OSError as error:
        raise GobblersError(
            f"cannot write in {quote_path(folder.path)}: {error.strerror}"
        ) from error


def _train(trainer: Trainer, settings: Settings, folder: RunFolder, stop: StopRequest) -> None:
    tally, curves = trainer.tally, Curves(folder.curves, trainer.tally.iteration)
    snapshots: list[Checkpoint] = []
    last_save = last_tick = time.monotonic()
    with progress_bar("Training", done=trainer.progress()) as update:
        while trainer.progress() < 1 and not stop.asked:
            scalars = trainer.iterate()
            tally.seconds += time.monotonic() - last_tick
            done = trainer.progress() >= 1
            if done or tally.iteration >= _SNAPSHOT_GROWTH * tally.last_snapshot:
                tally.last_snapshot = tally.iteration
                snapshots.append(trainer.checkpoint())
                scalars |= _measure(snapshots[-1], settings.exam)
            last_tick = time.monotonic()  # measuring is not training; saving is
            curves.add(tally.iteration, scalars | {"seconds/trained": tally.seconds})
            if last_tick - last_save >= SECONDS_BETWEEN_SAVES and not done:
                _save(trainer, folder, snapshots, curves)
                last_save = last_tick
            speed = tally.simulations / tally.seconds
            update(min(trainer.progress(), 1), f"{speed:,.0f} simulations/s")
    _save(trainer, folder, snapshots, curves)


def run(settings: Settings, folder: RunFolder, stop: StopRequest) -> None:
    """Train in a claimed folder, from its saved state if it has one."""
    device = pick_device(settings.device)
    with (
        torch_threads(max(1, min(cores() // 2, MAX_THREADS))),
        contextlib.closing(_start_actors(settings, device)) as actors,
    ):
        stop.listen()  # again, since Ray installs a handler of its own
        trainer = Trainer(settings, device, actors)
        if saved := folder.read_state():
            trainer.restore(*saved)
            notice(f"Resuming after iteration {trainer.tally.iteration}.")
        del saved
        if trainer.progress() < 1 and not stop.asked:
            notice(f"Training on {device}. The first start compiles for some seconds.")
            trainer.warm_up()
            if settings.exam:
                exam_positions()  # builds the table before the progress bar starts
            _train(trainer, settings, folder, stop)
    tally = trainer.tally
    notice(
        f"{'Finished' if trainer.progress() >= 1 else 'Stopped and saved'} after "
        f"{tally.iteration} iterations, {tally.seconds:.0f} s and {tally.positions:,} positions."
    )
    if trainer.progress() < 1:
        notice(f"Continue it: gobblers train --out {shlex.quote(str(folder.path))} --resume")
