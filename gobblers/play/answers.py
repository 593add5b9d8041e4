"""What the page asks of Python, because a browser cannot work it out itself, and the answers.

The page owns the game. Each question brings the whole round along, so no game is kept here.
"""

import threading
from typing import Annotated, Literal

import numpy as np
from flask import request
from pydantic import Field, NonNegativeInt

from gobblers.agents.solver import Solver, build_table
from gobblers.env import format_move, winner
from gobblers.env.player import moves_of
from gobblers.play import migrations
from gobblers.play.explain import hint
from gobblers.play.review import review
from gobblers.play.rounds import Played, replayed
from gobblers.play.setup import Setup
from gobblers.play.stored import Json
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError
from gobblers.support.settings import Group, Seed


class Question(Group):
    """The body of every request. It holds all that an answer depends on."""

    game: str
    """The digest of the options of the server that the page came from."""
    language: Literal["en", "pt"] = "en"
    ladder: str | None = None
    """The ladder's name, or None against a single player."""
    streak: NonNegativeInt = 0
    """The rounds won before this one."""
    start: str = ".,.,./.,.,./.,.,. dark 0"
    moves: tuple[str, ...] = ()
    practice: bool = False
    seed: Seed = 0
    """The seed of whatever the opponent leaves to chance in this move."""
    build: bool = False
    """Whether the player has agreed to build the solver's table, which a review needs."""
    id: Annotated[str, Field(min_length=1, max_length=64)] | None = None
    """Of a finished round. The page sends that again until it is told that it is kept."""
    gave_up: bool = False


class Answers:
    """Answers the page's questions, one at a time."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._lock = threading.Lock()  # the server's threads share the players and the files
        self._progress: float | None = None  # of the solver's table, while that is being built
        self._was_new_best: dict[str | None, bool] = {}  # by the id of each finished round
        self.routes = {  # by their names under `/python`
            "move": self._move,
            "hint": self._hint,
            "finished": self._finished,
            "start": self._start,
            "review": self._review,
        }

    def answer(self, route: str, asked: Question) -> Json:
        """Answer a question to one of the `routes`, and add the best streaks and any notices."""
        with self._lock:
            played = replayed(asked.start, asked.moves)
            answer = self.routes[route](asked, played)
            answer["bests"] = {name: best.refresh() for name, best in self._setup.bests.items()}
            answer["notices"] = [each.say(asked.language) for each in self._setup.take_notices()]
            return answer

    def _move(self, asked: Question, played: Played) -> Json:
        """The opponent's move, for a player that cannot run in the browser."""
        player = self._setup.opponents[asked.ladder](asked.streak)
        rng = np.random.default_rng(asked.seed)
        actions = moves_of(player, np.array([played.states[-1]]), rng)
        return {"move": format_move(actions[0])}

    def _hint(self, asked: Question, played: Played) -> Json:
        """The move that the champion would play for the human."""
        return {"move": format_move(hint(played.states[-1]))}

    def _finished(self, asked: Question, played: Played) -> Json:
        """Record a round that has ended, and say whether it set a `new_best` and is `kept`.

        A round that comes again gets the same verdict, and the player is told of trouble only once.
        """
        result = winner(played.states[-1])
        if not result and not asked.gave_up:
            raise GobblersError("the round is not over")
        is_first_time = asked.id is None or asked.id not in self._was_new_best
        is_kept = True
        try:
            self._setup.record(
                asked.ladder,
                asked.streak,
                played,
                practice=asked.practice,
                gave_up=not result,
                round_id=asked.id,
            )
        except GobblersError as error:
            is_kept = False
            if is_first_time:
                self._setup.note_unrecorded(error)

        is_new_best = not is_first_time and self._was_new_best[asked.id]
        if asked.ladder and result == "dark" and not asked.practice:
            best = self._setup.bests[asked.ladder]
            is_new_best |= best.record(asked.streak + 1)
            is_kept &= best.is_saved
        self._was_new_best[asked.id] = is_new_best
        return {"new_best": is_new_best, "kept": is_kept}

    def _start(self, asked: Question, played: Played) -> Json:
        """Greet a page as it opens. One without a run may get one that an earlier release kept."""
        if asked.streak or played.actions:
            return {}
        run = migrations.take_browser_run(
            self._setup.run_key,
            cookies=request.cookies,
            port=request.environ["SERVER_PORT"],
            notices=self._setup.notices,
        )
        return {"run": run} if run else {}

    def _review(self, asked: Question, played: Played) -> Json:
        """The review of the round, or else how far the solver's table is built, if it is begun."""
        if self._progress is None and Solver.is_built():
            return _review_for_page(played, asked.language)
        if asked.build and self._progress is None:
            self._progress = 0
            threading.Thread(target=self._build_table, daemon=True).start()
        return {"building": self._progress}

    def _build_table(self) -> None:
        def note_progress(share: float) -> None:
            self._progress = share

        try:
            build_table(note_progress)
        except (GobblersError, MemoryError, RuntimeError) as error:  # the last, as Python exits
            self._setup.notices.append(Message("table_failed", cause=cause_of(error)))
        finally:
            self._progress = None


def _review_for_page(played: Played, language: str) -> Json:
    """A review as the page shows it: for each step the `news` to tell and the `marks` to draw."""
    steps, lead, plain = review(played.states, played.actions)
    news = []
    marks = []
    for step in steps:
        news.append([message.say(language, on_page=True) for message in step.messages])
        marks.append(
            {"better": step.better, "threats": step.threats, "stopped": step.stops_threats}
        )
    return {"news": news, "marks": marks, "lead": lead, "plain": plain}
