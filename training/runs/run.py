"""A run under way: its clock, its pace, when it saves, and when it stops."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gobblers.support.display import progress_bar
from gobblers.support.errors import log
from gobblers.training.evaluation.exams import exam_positions
from gobblers.training.learner import as_numbers
from gobblers.training.loop import OnIteration
from gobblers.training.runs.reporting import Reporter
from gobblers.training.runs.saver import Saver
from gobblers.training.runs.state import RunState
from gobblers.training.runs.stop import Stopped, StopRequest

SECONDS_BETWEEN_SAVES = 15
_FEWEST_STEPS, _MOST_STEPS = 0.25, 2  # times `learner.steps`, while the learner keeps pace


class Run:
    """What the training loop asks between the calls to its three parts."""

    def __init__(
        self,
        state: RunState,
        stop: StopRequest,
        reporter: Reporter,
        saver: Saver,
        show_progress: Callable[[float, str], None],
        *,
        keeps_pace: bool,
    ) -> None:
        self._state = state
        self._stop = stop
        self._reporter = reporter
        self._saver = saver
        self._show_progress = show_progress
        self._keeps_pace = keeps_pace
        self._hook_wants_stop = False
        self._iteration_began = self._last_save = time.monotonic()

    def finished(self) -> bool:
        """Whether the run's length is over, or a signal or the hook has asked it to stop."""
        return self._state.progress() >= 1 or bool(self._stop.heard) or self._hook_wants_stop

    def wants_step(self, taken: int) -> bool:
        """Whether the learner takes another step in this iteration.

        If it `keeps_pace`, it goes on for as long as self-play does, so that no core idles.
        """
        self._stop.check()
        if not len(self._state.replay):  # as in the first iteration
            return False
        steps = self._state.settings.learner.steps
        if not self._keeps_pace:
            return taken < steps
        if taken < _FEWEST_STEPS * steps:
            return True
        return taken < _MOST_STEPS * steps and not self._state.selfplay.finished()

    def end_iteration(self, points: Mapping[str, Any]) -> None:
        """Count an iteration, report on it with the learner's `points`, and save now and then."""
        state = self._state
        of_learner = as_numbers(points)
        seconds = time.monotonic() - self._iteration_began
        state.count_iteration(seconds)

        if state.snapshot_is_due():
            self._reporter.score(state.take_snapshot())
        scalars = self._reporter.write_iteration(of_learner, seconds)
        try:
            self._hook_wants_stop = self._reporter.tell_hook(scalars)
        except BaseException:  # a bug in the hook must not cost the run
            self.save()
            raise

        self._iteration_began = time.monotonic()  # waiting for scores or the hook is no training
        self._saver.check()
        if self._iteration_began - self._last_save >= SECONDS_BETWEEN_SAVES and not self.finished():
            self.save()
        self._show_progress(min(state.progress(), 1), self._note())

    def _note(self) -> str:
        """What stands beside the progress bar: the net's strength, once known, and the speed."""
        tally = self._state.tally
        speed = f"{tally.simulations / tally.seconds:,.0f} simulations/s"
        strength = self._reporter.strength
        return speed if strength is None else f"{strength:z.0f} Elo, {speed}"

    def save(self) -> None:
        """Copy the run as it stands between two iterations, and store that in the background."""
        self._saver.wait()  # so that there is only one copy at a time
        self._last_save = time.monotonic()
        self._reporter.flush()
        self._saver.start(self._state.prepare_save())


@contextlib.contextmanager
def under_way(state: RunState, stop: StopRequest, hook: OnIteration | None) -> Iterator[Run]:
    """The block in which a run iterates. Leaving it saves the run, unless that is by an error,
    and waits until every save is on the disk.

    A signal raises `Stopped` inside an iteration, which is then taken back.
    """
    settings = state.settings
    if settings.exam:
        exam_positions()  # builds the solver's table now, while a signal still stops at once
    with contextlib.ExitStack() as stack:
        stack.enter_context(stop.listening())
        stack.enter_context(state.selfplay)
        engine = state.selfplay.open(state.learner)
        stack.enter_context(stop.listening())  # again, as Ray installs its own handler
        saver = stack.enter_context(contextlib.closing(Saver()))
        reporter = Reporter(state, stop, hook, shares_cores=engine.is_on_cores)
        stack.callback(reporter.close)
        reporter.begin()
        log.info(f"Learning on {state.learner.device}, with self-play in {engine.description}.")

        # A length in iterations is to give the same weights every time, so its steps are fixed.
        keeps_pace = engine.is_on_cores and not settings.iterations
        with progress_bar("Training", done=state.progress()) as show_progress:
            run = Run(state, stop, reporter, saver, show_progress, keeps_pace=keeps_pace)
            try:
                yield run
            except Stopped:
                state.learner.undo()  # the games and the replay change only after `collect`
        if state.tally.iteration:
            stack.callback(run.save)
            reporter.write_last_scores()
