"""The training loop. In each iteration the actors play with the last one's net while the learner
learns; then come the snapshot, the curves and the save."""

import contextlib
import dataclasses
import functools
import shlex
import time

import numpy as np
import torch

from gobblers._base import MAX_THREADS, GobblersError, cores, notice, progress_bar, quote_path
from gobblers.agents._nets import Checkpoint, Int8Evaluator
from gobblers.training._learning import TorchEvaluator, pick_device, read_losses, torch_threads
from gobblers.training._runs.curves import Curves
from gobblers.training._runs.folder import RunFolder
from gobblers.training._runs.scalars import self_play_scalars, strength
from gobblers.training._runs.settings import Settings
from gobblers.training._runs.state import RunState
from gobblers.training._runs.stop import StopRequest
from gobblers.training._selfplay import Actors, Job, ThreadActors, in_iteration, new_games
from gobblers.training.evaluation._measures import exam_positions

SECONDS_BETWEEN_SAVES = 15
_SNAPSHOT_GROWTH = 1.2  # each comes this much later than the last: dense where strength changes
_LEARNER, _ACTOR = range(2)  # streams of random numbers


def training_loop(
    settings: Settings, state: RunState, actors: Actors, folder: RunFolder, stop: StopRequest
) -> None:
    """Train until the budget is spent or a stop is asked for, and save."""
    counters, curves = state.counters, Curves(folder.curves, state.counters.iteration)
    unsaved: list[Checkpoint] = []
    last_save = last_tick = time.monotonic()

    def wants_step(taken: int) -> bool:
        """With a budget in minutes, the learner keeps pace with the actors, so no core idles."""
        steps = settings.learner.steps
        if settings.iterations:
            return taken < steps
        return taken < steps / 4 or (taken < 2 * steps and not actors.finished())

    with progress_bar("Training", done=state.progress()) as update:
        while state.progress() < 1 and not stop.asked:
            started, seed = time.monotonic(), (settings.seed, counters.iteration)

            # Self-play starts, and goes on in the background.
            selfplay = in_iteration(settings.selfplay, counters.iteration)
            shares = enumerate(np.array_split(state.games, actors.count))
            jobs = [Job(games, selfplay, (*seed, _ACTOR, n)) for n, games in shares]
            actors.start(state.learner.checkpoint(), jobs)

            # Gradient steps on what earlier iterations played.
            scalars = {}
            if len(state.replay):
                rng = np.random.default_rng((*seed, _LEARNER))
                losses = state.learner.learn(state.replay, rng, state.progress(), wants_step)
                scalars = read_losses(losses) | {"learner/steps": len(losses)}
            scalars["seconds/learner"] = time.monotonic() - started

            # The new samples enter the replay buffer.
            rollouts = actors.collect()
            for rollout in rollouts:
                state.replay.add(rollout.samples)
                counters.positions += rollout.positions
                counters.simulations += rollout.simulations
            state.games = np.concatenate([rollout.games for rollout in rollouts])
            scalars |= self_play_scalars(rollouts, time.monotonic() - started)
            counters.iteration += 1
            counters.seconds += time.monotonic() - last_tick

            # A snapshot now and then. Measuring it is not training time; saving is.
            done = state.progress() >= 1
            if done or counters.iteration >= _SNAPSHOT_GROWTH * counters.last_snapshot:
                counters.last_snapshot = counters.iteration
                unsaved.append(state.checkpoint())
                scalars |= strength(unsaved[-1], settings.exam)
            last_tick = time.monotonic()
            curves.add(counters.iteration, scalars | {"seconds/trained": counters.seconds})
            if last_tick - last_save >= SECONDS_BETWEEN_SAVES and not done:
                _save(state, folder, unsaved, curves)
                last_save = last_tick
            speed = counters.simulations / counters.seconds
            update(min(state.progress(), 1), f"{speed:,.0f} simulations/s")
    _save(state, folder, unsaved, curves)


def _save(state: RunState, folder: RunFolder, unsaved: list[Checkpoint], curves: Curves) -> None:
    """Nets first and curves last, so that a kill in between repeats no step and loses no net."""
    try:
        while unsaved:
            folder.write_snapshot(unsaved.pop(0))
        state.checkpoint().save(folder.latest)
        folder.write_state(*state.stored())
        curves.flush()
    except OSError as error:
        raise GobblersError(
            f"cannot write in {quote_path(folder.path)}: {error.strerror}"
        ) from error


def _start_actors(settings: Settings, device: torch.device) -> Actors:
    if settings.actors:
        from gobblers.training._selfplay import RayActors  # noqa: PLC0415 - an extra

        return RayActors(settings.actors, settings.ray_address)
    threads = max(1, min(cores() // 2, MAX_THREADS, settings.selfplay.games))
    if device.type == "cuda":
        return ThreadActors(threads, functools.partial(TorchEvaluator, device=device))
    # With MPS too, self-play stays on the CPU, so that one thread alone drives the GPU.
    return ThreadActors(threads, Int8Evaluator)


def train_in(folder: RunFolder, settings: Settings, stop: StopRequest) -> None:
    """Set the loop up in a claimed folder, from its saved state if it has one, and run it."""
    device = pick_device(settings.device)
    with (
        torch_threads(max(1, min(cores() // 2, MAX_THREADS))),
        contextlib.closing(_start_actors(settings, device)) as actors,
    ):
        stop.listen()  # again, since Ray installs a handler of its own
        state = RunState(settings, device)
        if saved := folder.read_state():
            state.restore(*saved)
            notice(f"Resuming after iteration {state.counters.iteration}.")
        del saved
        if state.progress() < 1 and not stop.asked:
            notice(f"Training on {device}. The first start compiles for some seconds.")
            job = Job(new_games(2), dataclasses.replace(settings.selfplay, plies=1), (0,))
            actors.start(
                state.learner.checkpoint(), [job] * actors.count
            )  # before the clock starts
            actors.collect()
            if settings.exam:
                exam_positions()  # builds the table before the progress bar starts
            training_loop(settings, state, actors, folder, stop)
    counters = state.counters
    notice(
        f"{'Finished' if state.progress() >= 1 else 'Stopped and saved'} after "
        f"{counters.iteration} iterations, {counters.seconds:.0f} s "
        f"and {counters.positions:,} positions."
    )
    if state.progress() < 1:
        notice(f"Continue it: gobblers train --out {shlex.quote(str(folder.path))} --resume")
