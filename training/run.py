"""A run under way: its learner, replay and engine, its counters, and what it reports and saves.

Every random number derives from the seed and the iteration, so those are the random state.
"""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from gobblers import migrations
from gobblers.agents.checkpoint import Checkpoint
from gobblers.devices import pick_device, share_cores, using_torch
from gobblers.display import Update, log, progress_bar
from gobblers.errors import expecting, memory_for, prefixed, quote
from gobblers.files import writing
from gobblers.settings import updated
from gobblers.training.config import command_for, share_spent, wants_step
from gobblers.training.curves import Examiner, self_play_scalars
from gobblers.training.learner import Learner, as_numbers
from gobblers.training.loop import OnIteration, Report
from gobblers.training.plan import Plan
from gobblers.training.replay import Replay
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.engine import Engine, Result
from gobblers.training.selfplay.exploration import first_games
from gobblers.training.selfplay.startup import open_engine
from gobblers.training.stop import Stopped, StopRequest

SECONDS_BETWEEN_SAVES = 15
_CurveWriter: Any = SummaryWriter
_DAMAGED = "its state is damaged"
_SNAPSHOT_GROWTH = 1.2  # each comes this much later than the last: dense where strength changes


class Run:
    """A run under way. It starts from the folder's saved state, or from the plan's weights."""

    engine: Engine
    _examiner: Examiner
    _curves: Any
    _show: Update

    def __init__(
        self, plan: Plan, device: torch.device, stop: StopRequest, hook: OnIteration | None
    ) -> None:
        self.stop, self._folder, self._device, self._hook = stop, plan.folder, device, hook
        self._settings = settings = plan.record.settings
        first = dataclasses.replace(plan.first, search=settings.search)
        self._is_model, self._recipe = first.model is not None, plan.record.recipe
        self._canonical = settings.selfplay.canonical and not self._is_model
        augment = settings.learner.augment and not self._canonical
        with memory_for("the net", "net.width"):
            learning = updated(settings.learner, {"augment": augment})
            self.learner = Learner(first, learning, device, plan.recipe)
        with memory_for("the replay buffer", "learner.replay"):
            self.replay = Replay(settings.learner.replay, device)
        self._games = first_games(settings.selfplay, settings.seed)
        self._tally: dict[str, Any] = dict.fromkeys(
            ("iteration", "seconds", "positions", "simulations", "evaluations"), 0
        )
        self._init = {
            k: v for k, v in first.training.items() if k in {"command", "iteration", "init"}
        }
        self._last_snapshot = self._dropped = 0  # the latter in samples, since this start
        self._last_save = self._last_tick = 0.0
        self._hook_is_done, self._unsaved = False, list[Checkpoint]()
        if saved := self._folder.read_state():
            self._restore(*saved)

    def _restore(self, header: dict[str, Any], parts: dict[str, Any]) -> None:
        with prefixed(f"cannot resume {quote(self._folder.path)}: "), expecting(_DAMAGED):
            tally = migrations.run_tally(header["tally"])
            self._tally = {key: tally[key] + 0 for key in self._tally}
            self._last_snapshot = int(tally["last_snapshot"])
            self._init, self._games = dict(header.get("init", {})), parts["games"]
            self.learner.restore(parts["learner"])
            self.replay.restore(parts["replay"])
        log.info(f"Resuming after iteration {self.iteration}.")
        self._folder.restore_latest(self._checkpoint())

    @property
    def iteration(self) -> int:
        """The number of iterations that are complete."""
        return int(self._tally["iteration"])

    def seed(self) -> tuple[int, int]:
        """The seed of this iteration."""
        return self._settings.seed, self.iteration

    def progress(self) -> float:
        """The share of the budget that is spent."""
        return share_spent(self._settings, self.iteration, self._tally["seconds"])

    def finished(self) -> bool:
        """Whether the budget is spent, or a signal or the hook has asked for a stop."""
        return self.progress() >= 1 or self.stop.asked or self._hook_is_done

    def wants_step(self, taken: int) -> bool:
        """Whether the learner takes another step. Time plays a part only under `minutes`."""
        self.stop.check()
        paced = self.engine.keeps_pace and not self._settings.iterations
        done = self.engine.finished if paced else None
        return wants_step(self._settings.learner.steps, taken, done)

    @contextlib.contextmanager
    def under_way(self, threads: int) -> Iterator[None]:
        """Open the engine and start the clock. When the block ends, the run is saved."""
        settings, device = self._settings, self._device
        selfplay = updated(settings.selfplay, {"canonical": self._canonical})
        request = Request(self._games, selfplay, settings.search, *self.seed())
        self.engine = engine = open_engine(
            request._replace(capacity=settings.learner.replay),
            self.learner.checkpoint(),
            device,
            settings,
            threads,
        )
        with contextlib.ExitStack() as stack:
            stack.callback(engine.close)
            self.stop.listen()  # again, since Ray installs a handler of its own
            # A hook is told the scores, and much measuring would slow an engine on the cores.
            slows = engine.keeps_pace and (self._is_model or settings.exam)
            beside = self._hook is None and not slows
            self._examiner = Examiner(self._checkpoint(), str(device), settings.exam, beside=beside)
            stack.callback(self._examiner.close)
            with writing(self._folder.curves):  # what a kill left after the saved state is purged
                curves = _CurveWriter(self._folder.curves, purge_step=self.iteration + 1)
                self._curves = stack.enter_context(curves)
            log.info(f"Learning on {device}, with self-play in {engine.description}.")
            with progress_bar("Training", done=self.progress()) as self._show:
                self._last_save = self._last_tick = time.monotonic()
                try:
                    yield
                except Stopped:
                    self.learner.undo()
            if self.iteration:
                self._save()
                self._examiner.catch_up(lambda: self.stop.asked)
                self._add_points({})

    def report(self, losses: dict[str, Any], played: Result) -> None:
        """End an iteration. Waiting for scores or for the hook is not training time."""
        scalars, tally = as_numbers(losses), self._tally
        seconds = time.monotonic() - self._last_tick
        tally["iteration"] += 1
        tally["seconds"] += seconds
        tally["positions"] += played.totals.positions
        tally["simulations"] += played.totals.simulations
        tally["evaluations"] += played.totals.evaluations
        scalars |= self_play_scalars(played, seconds) | {"seconds/trained": tally["seconds"]}
        scalars["samples/dropped"] = self._count_dropped(played.totals.samples)
        if self.progress() >= 1 or self.iteration >= _SNAPSHOT_GROWTH * self._last_snapshot:
            self._last_snapshot = self.iteration
            self._unsaved.append(self._checkpoint())
            scalars |= self._examiner.measure(self.iteration, self._unsaved[-1])
        self._add_points(scalars)
        if self._hook:
            try:
                report = Report(self.iteration, tally["seconds"], scalars, self._checkpoint())
                self._hook_is_done = bool(self._hook(report))
            except BaseException:
                self._save()
                raise
        self._last_tick = time.monotonic()
        if self._last_tick - self._last_save >= SECONDS_BETWEEN_SAVES and not self.finished():
            self._save()
        speed = tally["simulations"] / tally["seconds"]
        self._show(min(self.progress(), 1), f"{speed:,.0f} simulations/s")

    def _count_dropped(self, made: int) -> int:
        capacity = self._settings.learner.replay
        if (dropped := max(made - capacity, 0)) and not self._dropped:
            log.info(
                f"WARNING: an iteration made {made:,} samples, and the replay holds {capacity:,}; "
                "to keep them all, raise --learner.replay, or lower --selfplay.games or .plies."
            )
        self._dropped += dropped
        return dropped

    def _checkpoint(self) -> Checkpoint:
        """The newest net, with how it was trained."""
        settings = self._settings
        history: dict[str, Any] = {"command": command_for(settings), **self._tally}
        history["steps"] = self.learner.steps
        history["settings"] = dataclasses.asdict(settings) | {"ray_address": None}
        if self._is_model:
            history["command"] += " --model MODEL"
        if self._recipe:
            history |= {"command": f"{history['command']} --recipe RECIPE", "recipe": self._recipe}
        if self._init:
            history |= {"command": f"{history['command']} --init NET", "init": self._init}
        return dataclasses.replace(
            self.learner.checkpoint(),
            training=history,
            simulations=settings.play_simulations,
            average_symmetries=settings.average_symmetries,
            canonical=self._canonical,
        )

    def _save(self) -> None:
        header = {"tally": self._tally | {"last_snapshot": self._last_snapshot}, "init": self._init}
        parts = {"learner": self.learner.state(), "replay": self.replay.state()}
        with writing(self._folder.path):
            self._curves.flush()
            parts["games"] = self.engine.games()
            self._folder.save(self._unsaved, self._checkpoint(), header, parts)
        self._unsaved, self._last_save = [], self._last_tick

    def _add_points(self, scalars: dict[str, float]) -> None:
        """Add this iteration's points to the curves, and the snapshots' scores that are ready."""
        with writing(self._folder.curves):
            for iteration, points in [*self._examiner.results(), (self.iteration, scalars)]:
                for name, value in points.items():
                    self._curves.add_scalar(name, value, iteration)

    def sum_up(self) -> None:
        """Tell the user how far the run has come."""
        ending = "Stopped and saved" if self.iteration else "Stopped"
        if self.progress() >= 1 and self.learner.steps:
            ending = "Finished"
        spent = "{iteration} iterations, {seconds:.0f} s and {positions:,} positions"
        log.info(f"{ending} after {spent.format_map(self._tally)}.")
        if self._dropped:
            log.info(f"{self._dropped:,} samples did not fit the replay, and were dropped.")


@contextlib.contextmanager
def open_run(plan: Plan, hook: OnIteration | None) -> Iterator[Run]:
    """Claim a run's folder, and start the run on its device. A finished run opens no engine."""
    with StopRequest() as stop, plan.folder.claim(new=not plan.resume):
        plan.folder.write_record(plan.record, plan.first if plan.first.training else None)
        device = pick_device(plan.record.settings.device)
        learner_threads, self_play_threads = share_cores(device)
        with using_torch(device, learner_threads):
            run = Run(plan, device, stop, hook)
            with contextlib.nullcontext() if run.finished() else run.under_way(self_play_threads):
                yield run
    run.sum_up()
