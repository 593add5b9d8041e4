"""Scoring a run's snapshots, on a thread of its own. Nothing that it finds reaches the learner."""

import functools
import threading
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.mcts.evaluator import Answer
from gobblers.agents.models import on_device
from gobblers.agents.players import SearchPlayer, evaluator_of
from gobblers.agents.specs import load_player
from gobblers.env.checks import States
from gobblers.env.player import Player
from gobblers.support.compiling import showing_compilation
from gobblers.support.errors import GobblersError, log
from gobblers.training.evaluation.arena import match
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.rating_scale import rate
from gobblers.training.runs.curves import STRENGTH, Scalars
from gobblers.training.runs.stop import StopRequest

_SIMULATIONS = 32
_GAMES = 100
_PATIENCE_SECONDS = 0.1  # between two looks at whether to stop waiting


@functools.cache
def _opponents() -> dict[str, Player]:
    """The players that snapshots are scored against. The shipped tier is left out if it cannot be
    loaded, as after a change of the net's features."""
    opponents = {name: load_player(name) for name in ("random", "lookahead:2")}
    try:
        opponents["tier:6"] = load_player("tier:6", _SIMULATIONS)
    except GobblersError as error:
        log.info(f"The curves have no score against tier:6: {error}")
    return opponents


class Examiner:
    """Scores snapshots one after the other. A user's model runs on `device`."""

    def __init__(self, device: str, with_exam: bool) -> None:
        self._device = device
        self._with_exam = with_exam
        self._pool = ThreadPoolExecutor(1, "examiner")
        self._closed = threading.Event()
        self._scoring: dict[int, Future[Scalars]] = {}  # by the snapshot's iteration

    def scores(self, net: Checkpoint, with_exam: bool, games: int = _GAMES) -> Scalars:
        """A net's scores against fixed opponents, its strength, and its exam if that is wanted."""
        evaluator = evaluator_of(on_device(net, self._device))

        def unless_closed(states: States) -> Answer:
            if self._closed.is_set():
                raise CancelledError
            return evaluator(states)

        searching = SearchPlayer(unless_closed, _SIMULATIONS, search=net.search)
        bare = searching.with_simulations(0)
        scalars = {}
        for name, opponent in _opponents().items():
            scalars[f"score/{name}"] = match(searching, opponent, games).score
        scalars["score/bare_lookahead:2"] = match(bare, "lookahead:2", games).score
        scalars[STRENGTH] = rate(bare, 2 * games, seed=0).elo
        if with_exam:
            scalars["exam/mistakes"] = exam(searching, baseline=False).mistakes.rate
            scalars["exam/bare_mistakes"] = exam(bare, baseline=False).mistakes.rate
        return scalars

    @showing_compilation()
    def warm_up(self, net: Checkpoint) -> None:
        """Compile what scoring needs now, since that would later keep the learner from the GIL."""
        self.scores(net, with_exam=False, games=2)

    def submit(self, snapshot: Checkpoint) -> None:
        """Have a snapshot scored in the background."""
        scores = self._pool.submit(self.scores, snapshot, self._with_exam)
        self._scoring[snapshot.training["iteration"]] = scores

    def wait(self, stop: StopRequest) -> None:
        """Wait until every snapshot is scored, or until a stop is asked for."""
        while not stop.heard and wait(self._scoring.values(), _PATIENCE_SECONDS).not_done:
            pass

    def take_scores(self) -> dict[int, Scalars]:
        """The scores that have become ready, by iteration and oldest first."""
        ready = {}
        for iteration, scores in sorted(self._scoring.items()):
            if not scores.done():
                break
            ready[iteration] = scores.result()
            del self._scoring[iteration]
        return ready

    def close(self) -> None:
        """Give up any scoring, and end the thread."""
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
