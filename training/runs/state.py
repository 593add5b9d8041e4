"""A run's state: its three parts, how far it has come, and how that is saved and restored.

A resume builds everything as for a new run, and then `restore` overwrites it with what
`prepare_save` copied. Both happen between two iterations, so the run goes on as if it had never
stopped.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator

import torch

from gobblers.agents.checkpoint import Checkpoint, check_features
from gobblers.agents.features import FEATURE_SET
from gobblers.agents.modules import module_digest
from gobblers.support.devices import pick_device, share_cores
from gobblers.support.errors import GobblersError, log, memory_for, prefixed, quote
from gobblers.support.torch_state import using_torch
from gobblers.training.config import command_for
from gobblers.training.learner import Learner
from gobblers.training.replay import Replay
from gobblers.training.runs.folder import RunFolder, SavedState, Tally
from gobblers.training.runs.plan import Plan
from gobblers.training.selfplay.self_play import SelfPlay

_SNAPSHOT_GROWTH = 1.2  # each comes this much later than the last: dense where strength changes
# Once glibc has freed a block this large, it keeps such blocks for reuse. Otherwise each of a
# gradient step's large tensors would get fresh pages from the system.
_LARGE_BLOCK_BYTES = 31 << 20


class RunState:
    """The parts of a run and its counters, at first as a new run has them."""

    def __init__(self, folder: RunFolder, plan: Plan, self_play_threads: int) -> None:
        self.folder = folder
        self.record = plan.record
        self.settings = settings = plan.record.settings
        self.selfplay = SelfPlay(settings, threads=self_play_threads)
        with memory_for("the net and the replay", "learner.replay", "net.width"):
            self.learner = Learner(
                plan.first_net,
                settings,
                loss=plan.recipe.loss,
                optimiser=plan.recipe.optimiser,
                schedule=plan.recipe.schedule,
            )
            self.replay = Replay(settings.learner.replay, self.learner.device, check=False)
        self.tally = Tally()
        self.unscored: dict[int, Checkpoint] = {}  # snapshots whose scores are not written yet
        self._unsaved: list[Checkpoint] = []  # snapshots that are not in the folder yet
        self._model = plan.recipe.model
        self._module_digest = self._model and module_digest(self._model)
        self._origin = plan.origin

    def progress(self) -> float:
        """The share of the run's length that is over. The last iteration can take it past 1."""
        return self.settings.share_spent(self.tally.iteration, self.tally.seconds)

    def has_work(self) -> bool:
        """Whether anything is left to train or to score."""
        return self.progress() < 1 or bool(self.unscored)

    def count_iteration(self, seconds: float) -> None:
        """Add the iteration that self-play has just finished to the tally."""
        totals = self.selfplay.totals
        self.tally.iteration += 1
        self.tally.seconds += seconds
        self.tally.positions += totals.positions
        self.tally.simulations += totals.simulations
        self.tally.evaluations += totals.evaluations

    def snapshot_is_due(self) -> bool:
        """Whether this iteration's net is one to keep. The last always is."""
        is_late_enough = self.tally.iteration >= _SNAPSHOT_GROWTH * self.tally.last_snapshot
        return is_late_enough or self.progress() >= 1

    def take_snapshot(self) -> Checkpoint:
        """Keep the newest net, to be scored and to be stored with the next save."""
        self.tally.last_snapshot = self.tally.iteration
        snapshot = self.checkpoint()
        self._unsaved.append(snapshot)
        self.unscored[self.tally.iteration] = snapshot
        return snapshot

    def checkpoint(self) -> Checkpoint:
        """The newest net, with how it was trained. Of the user's code it holds only digests."""
        history = {
            "command": command_for(self.settings, self.record.code, warm=bool(self._origin)),
            "steps": self.learner.steps,
            **dataclasses.asdict(self.tally),
            "settings": dataclasses.asdict(self.settings) | {"ray_address": None},
            "made_by": [dataclasses.asdict(stretch) for stretch in self.record.made_by],
        }
        if self.record.code:
            history["code"] = self.record.code
        if self._module_digest:
            history["module"] = self._module_digest
        if self._origin:
            history["init"] = self._origin
        return dataclasses.replace(self.learner.checkpoint(), training=history)

    def prepare_save(self) -> Callable[[], None]:
        """Copy the new snapshots, the newest net, and all that `restore` needs. The function that
        this returns stores that copy, whatever the run has done meanwhile."""
        saved = SavedState(
            tally=dataclasses.replace(self.tally),
            origin=self._origin,
            unscored=list(self.unscored),
            features=FEATURE_SET,
            learner=self.learner.state(),
            replay=self.replay.state(),
            games=self.selfplay.games(),
        )
        snapshots = self._unsaved
        self._unsaved = []
        return functools.partial(self.folder.save, snapshots, self.checkpoint(), saved)

    def restore(self, saved: SavedState) -> None:
        """Go on from a saved state. Self-play's and the learner's random numbers follow from the
        iteration, and the replay's next draws from the steps taken."""
        self.tally = saved.tally
        self._origin = saved.origin
        with prefixed(f"cannot resume {quote(self.folder.path)}: "):
            if self._model is None:
                check_features(saved.features)
            self.selfplay.restore(saved.games, self.tally.iteration)
            self.learner.restore(saved.learner, self.tally.iteration)
            self.replay.restore(
                saved.replay, drawn=self.learner.steps * self.settings.learner.batch
            )
        for iteration in saved.unscored:
            path = self.folder.snapshot(iteration)
            if path.exists():
                self.unscored[iteration] = Checkpoint.load(path, self._model)
        try:
            Checkpoint.load(self.folder.latest)
        except GobblersError:  # it is lost or damaged, and the state has all that it held
            self.checkpoint().save(self.folder.latest)
        log.info(f"Resuming after iteration {self.tally.iteration}.")

    def summary(self) -> str:
        """A sentence on where the run stands, for when it has ended."""
        tally = self.tally
        if self.progress() >= 1 and self.learner.steps:
            ending = "Finished"
        else:
            ending = "Stopped and saved" if tally.iteration else "Stopped"
        work = (
            f"{tally.iteration} iterations, {tally.seconds:.0f} s and {tally.positions:,} positions"
        )
        return f"{ending} after {work}."


def _note_the_start(folder: RunFolder, plan: Plan) -> None:
    """Store what a resume needs if the run is killed before its first save."""
    folder.write_record(plan.record)
    if plan.origin:
        plan.first_net.save(folder.init)
    else:
        folder.init.unlink(missing_ok=True)


@contextlib.contextmanager
def open_state(folder: RunFolder, plan: Plan) -> Iterator[RunState]:
    """Claim the folder and torch for a run, and give its state: as it was saved, or else new."""
    device = pick_device(plan.record.settings.device)
    learner_threads, self_play_threads = share_cores(device)
    torch.empty(_LARGE_BLOCK_BYTES, dtype=torch.uint8)
    with contextlib.ExitStack() as stack:
        stack.enter_context(using_torch(device, learner_threads))
        stack.enter_context(folder.claim(new=not plan.resumes))
        saved = folder.read_state()
        if saved is None:
            _note_the_start(folder, plan)
        state = RunState(folder, plan, self_play_threads)
        stack.callback(state.learner.drop_graph)
        if saved is not None:
            state.restore(saved)
            if state.progress() < 1:
                folder.write_record(plan.record)  # its length, for one, may have changed
        del saved  # which holds a second copy of the replay
        yield state
