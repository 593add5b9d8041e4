"""Serves the page, which owns the game, and answers what a browser cannot work out itself."""

import contextlib
import ipaddress
import logging
import mimetypes
import socket
import threading
from typing import Any, Literal
from urllib.parse import urlsplit

import numpy as np
import waitress
from flask import Flask, Response, abort, request
from pydantic import NonNegativeInt
from werkzeug.exceptions import HTTPException

from gobblers.agents.solver import Solver, build_table
from gobblers.env import format_move, winner
from gobblers.env.player import moves_of
from gobblers.play.explain import hint, replayed, short_name
from gobblers.play.review import review
from gobblers.play.setup import Setup
from gobblers.play.site import site_files
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError, expecting, log, quote
from gobblers.support.settings import Group, Seed

MAX_BODY = 1024
_TYPES = mimetypes.MimeTypes()  # Python's own table: that of Windows may call scripts plain text
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Json = dict[str, Any]


class Question(Group):
    """The body of every request. It holds all that an answer depends on."""

    game: str
    language: Literal["en", "pt"] = "en"
    ladder: str | None = None
    streak: NonNegativeInt = 0
    start: str = ".,.,./.,.,./.,.,. dark 0"
    moves: tuple[str, ...] = ()
    practice: bool = False
    seed: Seed = 0
    build: bool = False


class Answers:
    """Each public method is a route under `/python`, given the question and its round."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._progress: float | None = None  # of the solver's table, while that is being built

    def move(self, asked: Question, states: list[int], actions: list[int]) -> Json:
        player = self._setup.opponents[asked.ladder](asked.streak)
        action = moves_of(player, np.array(states[-1:]), np.random.default_rng(asked.seed))
        return {"move": format_move(action)}

    def hint(self, asked: Question, states: list[int], actions: list[int]) -> Json:
        return {"move": format_move(hint(states[-1]))}

    def finished(self, asked: Question, states: list[int], actions: list[int]) -> Json:
        if not (result := winner(states[-1])):
            raise GobblersError("the round is not over")
        self._setup.record(asked.ladder, asked.streak, states[0], actions)
        if asked.ladder and result == "dark" and not asked.practice:
            self._setup.bests[asked.ladder].record(asked.streak + 1)
        return {}

    def start(self, asked: Question, states: list[int], actions: list[int]) -> Json:
        """A page without a run is given, once, the one that an earlier release saved for it."""
        cookie = request.cookies.get(f"gobblers-{request.environ['SERVER_PORT']}")
        for file in self._setup.run_files(cookie) if cookie and not actions else []:
            with file.noting_failure():
                if not asked.streak and (stored := file.read(dict)):
                    file.path.unlink()
                    return {"run": stored}
        return {}

    def review(self, asked: Question, states: list[int], actions: list[int]) -> Json:
        if self._progress is None and Solver.is_built():
            steps, lead, plain = review(states, actions)
            news = [[m.say(asked.language, on_page=True) for m in step.messages] for step in steps]
            marks = [{"better": step.better, "threats": step.threats} for step in steps]
            return {"news": news, "marks": marks, "lead": lead, "plain": plain}
        if asked.build and self._progress is None:
            self._progress = 0
            threading.Thread(target=self._build, daemon=True).start()
        return {"building": self._progress}

    def _build(self) -> None:
        try:
            build_table(lambda share: setattr(self, "_progress", share))
        except (GobblersError, MemoryError, RuntimeError) as error:  # the last, as Python exits
            self._setup.notices.append(Message("table_failed", cause=cause_of(error)))
        finally:
            self._progress = None


def _is_our_name(header: str, bound: str) -> bool:
    """Another site can point its own name at this machine, but not a name or address of ours."""
    with contextlib.suppress(ValueError):
        if (name := urlsplit(f"//{header}").hostname or "") in {"localhost", bound.lower()}:
            return True
        return ipaddress.ip_address(name).is_loopback or bound in {"0.0.0.0", "::"}
    return False


def create_app(setup: Setup, language: str | None, host: str) -> Flask:
    """The application. Without a `language`, the page follows the browser's."""
    game = setup.run_files()[0].path.stem.partition("-")[2]  # a digest of the options
    options = {"game": game, "language": language, "opponent": short_name(setup.opponent_name)}
    files = site_files(setup.ladders, options | {"practice": setup.practice, "seed": setup.seed})
    app, answers, lock = Flask(__name__, static_folder=None), Answers(setup), threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.register_error_handler(HTTPException, lambda error: ({"error": str(error)}, error.code))

    @app.before_request
    def check_caller() -> None:
        if not _is_our_name(request.host, host):
            abort(403, "The Host header is not this server's.")
        foreign = request.path != "/" and request.headers.get("Sec-Fetch-Site") == "cross-site"
        if foreign or request.origin not in {None, f"{request.scheme}://{request.host}"}:
            abort(403, "Requests from other sites are refused.")

    @app.get("/")
    @app.get("/<name>")
    def file(name: str = "index.html") -> Response:
        content = files.get(name) or abort(404)
        return Response(content, headers=_HEADERS, mimetype=_TYPES.guess_type(name)[0])

    @app.post("/python/<any(move, hint, finished, start, review):name>")
    def answer(name: str) -> Json | tuple[Json, int]:
        spoken = language or "en"
        try:
            with expecting("the body must be a JSON object"):
                asked = Question(**request.get_json())
            if asked.game != game or asked.ladder not in setup.opponents:
                abort(409, "The server was started with other options.")
            with lock:  # the players and the files are shared
                spoken = asked.language
                found = getattr(answers, name)(asked, *replayed(asked.start, asked.moves))
                bests = {ladder: best.refresh() for ladder, best in setup.bests.items()}
                notices = [setup.notices.pop(0).say(spoken) for _ in list(setup.notices)]
                return {**found, "bests": bests, "notices": notices}
        except GobblersError as error:
            return {"error": Message("failed", cause=cause_of(error)).say(spoken)}, 400

    return app


def serve(app: Flask, host: str, port: int, language: str) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        failure = Message("cannot_listen", host=quote(host), cause=cause_of(error))
        raise GobblersError(failure.say("en")) from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(app, sockets=[listener], max_request_body_size=16 * MAX_BODY)
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    log.info(Message("serving", url=f"http://{name}:{listener.getsockname()[1]}/").say(language))
    server.run()
