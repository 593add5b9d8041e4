"""What a run tells its user: the curves with the snapshots' scores, and the hook's reports."""

from gobblers.agents.checkpoint import Checkpoint
from gobblers.training.loop import OnIteration, Report
from gobblers.training.runs.curves import STRENGTH, Curves, Scalars, self_play_scalars
from gobblers.training.runs.examiner import Examiner
from gobblers.training.runs.state import RunState
from gobblers.training.runs.stop import StopRequest


class Reporter:
    """Reports on a run's iterations. `shares_cores` says that self-play runs on the CPU."""

    def __init__(
        self, state: RunState, stop: StopRequest, hook: OnIteration | None, *, shares_cores: bool
    ) -> None:
        self._state = state
        self._stop = stop
        self._hook = hook
        self.strength: float | None = None  # of the newest snapshot that has been scored
        self._curves = Curves(state.folder.curves, state.tally.iteration)
        self._examiner = Examiner(str(state.learner.device), state.settings.exam)
        # Snapshots are scored while training goes on, unless a hook is to hear their scores, or the
        # scoring is heavy enough to slow self-play down.
        is_heavy = "model" in state.record.code or state.settings.exam
        self._waits_for_scores = hook is not None or (is_heavy and shares_cores)

    def begin(self) -> None:
        """Get ready to score, and take up the snapshots that a stop had left unscored."""
        if not self._waits_for_scores:
            self._examiner.warm_up(self._state.learner.checkpoint())
        for snapshot in self._state.unscored.values():
            self.score(snapshot)

    def score(self, snapshot: Checkpoint) -> None:
        """Have a snapshot scored. Its points reach the curves with a later `write_iteration`."""
        self._examiner.submit(snapshot)

    def write_iteration(self, of_learner: Scalars, seconds: float) -> Scalars:
        """Write the points of the iteration that has just ended, and return them all."""
        tally, totals = self._state.tally, self._state.selfplay.totals
        scalars = of_learner | self_play_scalars(totals, seconds)
        scalars["seconds/trained"] = tally.seconds
        scalars["samples/dropped"] = max(totals.samples - self._state.replay.capacity, 0)
        if self._waits_for_scores:
            self._examiner.wait(self._stop)
        scores = self._write_ready_scores()
        self._curves.add(tally.iteration, scalars)
        return scalars | scores.get(tally.iteration, {})

    def write_last_scores(self) -> None:
        """Wait for the snapshots that are still being scored, unless a stop is asked for."""
        self._examiner.wait(self._stop)
        self._write_ready_scores()

    def _write_ready_scores(self) -> dict[int, Scalars]:
        ready = self._examiner.take_scores()
        for iteration, scores in ready.items():
            self._curves.add(iteration, scores)
            self.strength = scores.get(STRENGTH)
            del self._state.unscored[iteration]
        return ready

    def tell_hook(self, scalars: Scalars) -> bool:
        """Give the user's hook, if any, its report. Returns whether it wants the run to stop."""
        if self._hook is None:
            return False
        tally = self._state.tally
        report = Report(tally.iteration, tally.seconds, scalars, self._state.checkpoint())
        return bool(self._hook(report))

    def flush(self) -> None:
        """Have the curves on the disk, as they must be before a state is."""
        self._curves.flush()

    def close(self) -> None:
        """Give up any scoring, and close the curves."""
        self._examiner.close()
        self._curves.close()
