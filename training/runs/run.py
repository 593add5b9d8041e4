"""Starting or resuming a run, and what it reports and saves while it is under way.

Every random number derives from the seed and the iteration, so those are the random state.
"""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import torch

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.models import NEEDS_MODEL, checked_device
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.players import NetPlayer
from gobblers.agents.saved_nets import snapshots
from gobblers.agents.specs import load_player
from gobblers.support import devices, migrations
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, memory_for, prefixed, quote, require_extra
from gobblers.support.files import AnyPath, writing
from gobblers.support.settings import flat, updated, validated
from gobblers.support.torch_state import using_torch
from gobblers.training.config import PRESETS, Preset, Settings, changes_of, command_for
from gobblers.training.evaluation.exams import exam_positions
from gobblers.training.learner import Learner, as_numbers
from gobblers.training.loop import OnIteration, Report
from gobblers.training.recipe import Recipe
from gobblers.training.replay import Replay
from gobblers.training.runs.curves import Curves, self_play_scalars
from gobblers.training.runs.folder import Record, RunFolder
from gobblers.training.runs.stop import Stopped, StopRequest
from gobblers.training.selfplay.arrays import Request
from gobblers.training.selfplay.engine import Result
from gobblers.training.selfplay.exploration import first_games
from gobblers.training.selfplay.startup import open_engine

SECONDS_BETWEEN_SAVES = 15
_SNAPSHOT_GROWTH = 1.2  # each comes this much later than the last: dense where strength changes
_WORK = ("positions", "simulations", "evaluations")


def _settings_of(changes: Mapping[str, Any], before: Record | None) -> Settings:
    """The changes, made to the resumed run's settings, or to a preset: `gpu` if that can run."""
    named = validated("preset", (changes := flat(changes)).pop("preset", None), Preset | None)
    if before and named in {None, before.settings.preset}:
        return before.settings.override(changes)
    asked = PRESETS[named or "default"].override(changes)
    is_free = not (named or asked.actors or asked.engine == "threads")
    device = devices.pick_device(asked.device if is_free else "cpu")
    if device.type == "cuda" and not devices.compiler_trouble(device):
        log.info("A GPU is usable, so this run takes the gpu preset; name another with --preset.")
        return PRESETS["gpu"].override(changes)
    # Each thread gets as much self-play as on two cores, and each sample is drawn as often.
    threads = devices.share_cores(torch.device("cpu"))[1]
    root = math.ceil(math.sqrt(threads))
    factors = {"selfplay.games": threads, "learner.steps": threads / root}
    factors |= {"learner.batch": root, "learner.replay": root}
    if asked.preset != "default" or asked.actors or factors.keys() & changes:
        return asked
    return updated(asked, {name: round(flat(asked)[name] * by) for name, by in factors.items()})


def first_net(settings: Settings, model: Model | None, init: AnyPath | None = None) -> Checkpoint:
    """The net that a run starts from, once it is clear that this machine can train it."""
    if settings.actors:
        require_extra("ray", "ray", "psutil")
    device = checked_device(settings.device)
    if device in {"auto", "cpu"} and settings.preset == "gpu" and devices.cuda_trouble():
        log.warning(f"WARNING: the gpu preset will be very slow, as {devices.cuda_trouble()}.")
    elif device == "auto" and devices.driver_version() and devices.cuda_trouble():
        log.info(f"The GPU is not used: {devices.cuda_trouble()}; {devices.GPU_ADVICE}")
    if init is None:
        shape, seed = settings.net, settings.seed
        return Checkpoint.untrained(shape, seed) if model is None else checkpoint_of(model, seed)
    if not isinstance(player := load_player(init, model=model), NetPlayer):
        raise GobblersError(f"{quote(init)} has no weights that a run could start from")
    if ((net := player.checkpoint).model is None) != (model is None):
        advice = NEEDS_MODEL if model is None else "is our own net, so leave the model out"
        raise GobblersError(f"{quote(init)} {advice}")
    origin = {k: v for k, v in net.training.items() if k in {"command", "iteration", "init"}}
    return dataclasses.replace(net, model=model, training={"command": None} | origin)


class Run:
    """A learner, its replay and its games. Making one checks `train`'s arguments against each other
    and against the folder, which does not change until the run is `under_way`."""

    def __init__(
        self,
        folder: RunFolder,
        given: Settings | Mapping[str, Any],
        resume: bool | str,
        recipe: Recipe,
        init: AnyPath | None,
    ) -> None:
        auto = isinstance(resume, str) and validated("resume", resume, Literal["auto"])
        self._resumes = folder.has_results() if auto else bool(resume)
        before = folder.read_record() if self._resumes else None
        settings = given if isinstance(given, Settings) else _settings_of(given, before)
        if before and folder.init.exists() and (init is None or folder.state.exists()):
            init = folder.init
        elif before and init is not None and folder.state.exists():
            raise GobblersError("--init is for a new run; this one goes on from its saved state")
        code, first = recipe.digests(), first_net(settings, recipe.model, init)
        self._settings = settings = dataclasses.replace(settings, net=first.shape or settings.net)
        self._record = Record(settings, code)
        if before:
            self._record = folder.continued(self._record, on_purpose=not auto)
        for sentence in () if folder.has_results() else recipe.idle(changes_of(settings)):
            log.warning(f"WARNING: {sentence}.")
        if code:
            log.info(f"The run takes from your code: {', '.join(code)}.")
        self._folder, self._recipe, self.stop = folder, recipe, StopRequest()
        self._first, self._init = dataclasses.replace(first, search=settings.search), first.training
        self._canonical = settings.selfplay.canonical and recipe.model is None
        self._games = first_games(settings.selfplay, settings.seed)
        self._tally: Any = dict.fromkeys(("iteration", "seconds", *_WORK, "last_snapshot"), 0)
        self._unsaved, self._unscored = list[Checkpoint](), list[Checkpoint]()
        self._hook_is_done = self._has_dropped = False

    @contextlib.contextmanager
    def under_way(self, hook: OnIteration | None) -> Iterator[None]:
        """Claim the folder, restore the state and open the engine. Leaving the block saves."""
        settings, folder, self._hook = self._settings, self._folder, hook
        device = devices.pick_device(settings.device)
        learner_threads, threads = devices.share_cores(device)
        torch.empty(31 << 20, dtype=torch.uint8)  # once it has freed this, glibc keeps large blocks
        with contextlib.ExitStack() as stack:
            stack.enter_context(using_torch(device, learner_threads))
            stack.enter_context(folder.claim(new=not self._resumes))
            if not folder.state.exists():
                folder.write_record(self._record)
                self._first.save(folder.init) if self._init else folder.init.unlink(missing_ok=True)
            augment = settings.learner.augment and not self._canonical
            learning = updated(settings.learner, {"augment": augment})
            with memory_for("the net and the replay", "learner.replay", "net.width"):
                self.learner = Learner(self._first, learning, device, self._recipe)
                self.replay = Replay(settings.learner.replay, device)
            if saved := folder.read_state():
                self._restore(*saved)
            if self.finished() and not self._unscored:
                yield
                return
            if saved:
                folder.write_record(self._record)
            if settings.exam:
                exam_positions()  # builds the table now, while a signal still stops at once
            stack.enter_context(self.stop.listening())
            selfplay = updated(settings.selfplay, {"canonical": self._canonical})
            request = Request(self._games, selfplay, settings.search, *self.seed())
            request = request._replace(capacity=settings.learner.replay)
            net = self.learner.checkpoint()
            self.engine = open_engine(request, net, device, settings, threads)
            stack.callback(self.engine.close)
            stack.enter_context(self.stop.listening())  # again, as Ray installs its own handler
            # A hook is told the scores, and much measuring would slow an engine on the cores.
            slows = self.engine.keeps_pace and (net.model is not None or settings.exam)
            self._waits = slows or hook is not None
            self._curves = Curves(folder.curves, self.iteration, str(device), settings.exam)
            stack.callback(self._curves.close)
            if not self._waits:  # compile now, since that would later keep the learner from the GIL
                self._curves.strength(net, with_exam=False, games=2)
            for snapshot in self._unscored:
                self._curves.measure(snapshot)
            log.info(f"Learning on {device}, with self-play in {self.engine.description}.")
            with progress_bar("Training", done=self.progress()) as self._show:
                self._last_save = self._last_tick = time.monotonic()
                try:
                    yield
                except Stopped:
                    self.learner.undo()
            if self.iteration:
                stack.callback(self._save)
                self._curves.add(self.iteration, {}, self.stop)

    def _restore(self, header: dict[str, Any], parts: dict[str, Any]) -> None:
        folder, waited = self._folder, {f"{number:06}" for number in header.get("unscored", ())}
        self._tally |= migrations.run_tally(header["tally"])
        self._init, self._games = header.get("init", {}), parts["games"]
        with prefixed(f"cannot resume {quote(folder.path)}: "):
            self.learner.restore(parts["learner"])
            self.replay.restore(parts["replay"])
        paths = (path for path in snapshots(folder.path) if path.stem in waited)
        self._unscored = [Checkpoint.load(path, self._recipe.model) for path in paths]
        try:
            Checkpoint.load(folder.latest)
        except GobblersError:  # it is lost or damaged
            self._checkpoint().save(folder.latest)
        log.info(f"Resuming after iteration {self.iteration}.")

    @property
    def iteration(self) -> int:
        return int(self._tally["iteration"])

    def seed(self) -> tuple[int, int]:
        return self._settings.seed, self.iteration

    def progress(self) -> float:
        return self._settings.share_spent(self.iteration, self._tally["seconds"])

    def finished(self) -> bool:
        return self.progress() >= 1 or bool(self.stop.heard) or self._hook_is_done

    def wants_step(self, taken: int) -> bool:
        """Whether the learner takes another step. Under a budget in minutes it keeps pace with
        self-play on the cores, so that none idles."""
        self.stop.check()
        steps = self._settings.learner.steps
        if self._settings.iterations or not self.engine.keeps_pace:
            return taken < steps
        return taken < steps / 4 or (taken < 2 * steps and not self.engine.finished())

    def report(self, losses: dict[str, Any], played: Result) -> None:
        """End an iteration. Waiting for scores or for the hook is not training time."""
        scalars, tally = as_numbers(losses), self._tally
        seconds = time.monotonic() - self._last_tick
        tally |= {name: tally[name] + getattr(played.totals, name) for name in _WORK}
        tally |= {"iteration": self.iteration + 1, "seconds": tally["seconds"] + seconds}
        scalars |= self_play_scalars(played, seconds) | {"seconds/trained": tally["seconds"]}
        scalars["samples/dropped"] = max(played.totals.samples - self._settings.learner.replay, 0)
        if scalars["samples/dropped"] and not self._has_dropped:
            self._has_dropped = True
            log.warning("WARNING: some samples do not fit the replay; raise --learner.replay.")
        if self.progress() >= 1 or self.iteration >= _SNAPSHOT_GROWTH * tally["last_snapshot"]:
            tally["last_snapshot"] = self.iteration
            self._unsaved.append(self._checkpoint())
            self._curves.measure(self._unsaved[-1])
        scalars = self._curves.add(self.iteration, scalars, self.stop if self._waits else None)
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

    def _checkpoint(self) -> Checkpoint:
        """The newest net, with how it was trained. Of the user's code it holds only digests."""
        settings, code = self._settings, self._record.code
        own = {" --model MODEL": "model" in code, " --recipe RECIPE": code.keys() - {"model"}}
        flags = "".join(flag for flag, used in (own | {" --init NET": self._init}).items() if used)
        history = {"command": command_for(settings) + flags, "steps": self.learner.steps}
        history |= self._tally | {"settings": dataclasses.asdict(settings) | {"ray_address": None}}
        history |= {name: part for name, part in {"code": code, "init": self._init}.items() if part}
        return dataclasses.replace(
            self.learner.checkpoint(),
            training=history,
            simulations=settings.play_simulations,
            average_symmetries=settings.average_symmetries,
            canonical=self._canonical,
        )

    def _save(self) -> None:
        header = {"tally": self._tally, "init": self._init, "unscored": list(self._curves.waiting)}
        parts = {"learner": self.learner.state(), "replay": self.replay.state()}
        with writing(self._folder.path):
            self._curves.flush()
            parts["games"] = self.engine.games()
            self._folder.save(self._unsaved, self._checkpoint(), header, parts)
        self._unsaved, self._last_save = [], self._last_tick

    def __str__(self) -> str:
        ending = "Stopped and saved" if self.iteration else "Stopped"
        ending = "Finished" if self.progress() >= 1 and self.learner.steps else ending
        spent = "{iteration} iterations, {seconds:.0f} s and {positions:,} positions"
        return f"{ending} after {spent.format_map(self._tally)}."
