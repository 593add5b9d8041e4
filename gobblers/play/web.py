"""The web application: the page, and the JSON routes through which it plays."""

import dataclasses
import errno
import functools
import ipaddress
import logging
import re
import secrets
import signal
import socket
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import waitress
from flask import Flask, Response, g, jsonify, request, send_file
from werkzeug.exceptions import BadRequest, HTTPException

from gobblers.agents.solver import Solver
from gobblers.display import log
from gobblers.env.notation import COLOURS, format_move, tray
from gobblers.env.rules import CELLS, DARK, LIGHT, colour
from gobblers.errors import GobblersError, quote
from gobblers.play import explain
from gobblers.play.review import Review, Step, TableBuild, review
from gobblers.play.session import Session
from gobblers.play.stored import (
    KEPT_SECONDS,
    Setup,
    StoredFile,
    count_in,
    forget_old_browsers,
    run_file,
)
from gobblers.play.texts import (
    LANGUAGES,
    Message,
    RefusedError,
    catalogue,
    cause_of,
    language_named,
    locale_language,
)

MAX_GAMES = 200
_IDLE_SECONDS = 6 * 3600
_TOKEN = re.compile(r"[\w-]{32}", re.ASCII)


@dataclasses.dataclass
class Game:
    """One browser's session."""

    session: Session
    file: StoredFile
    language: str
    revision: int = 0
    """Rises with each change. A request that names another is stale, so a double tap plays once."""
    identity: str = dataclasses.field(default_factory=lambda: secrets.token_hex(8))
    """Tells it from another game of the same browser, which an old tab may still show."""
    last_seen: float = 0.0

    def save(self) -> None:
        """So that it goes on after a restart."""
        own = {"language": self.language, "revision": self.revision, "identity": self.identity}
        with self.file.noting_failure():
            self.file.write(own | self.session.stored())


class Games:
    """Games by their secret token."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._games: dict[str, Game] = {}
        forget_old_browsers()

    def _add(self, token: str, game: Game) -> Game:
        """At the limit it replaces an untouched or long idle game, or is refused."""
        game.last_seen = now = time.monotonic()
        if len(self._games) >= MAX_GAMES:
            spare = [
                (other.last_seen, key)
                for key, other in self._games.items()
                if not other.revision or now - other.last_seen > _IDLE_SECONDS
            ]
            if not spare:
                raise RefusedError("too_many_games", status=429, count=MAX_GAMES)
            dropped = self._games.pop(min(spare)[1])
            if not dropped.revision:
                dropped.file.delete()
        self._games[token] = game
        return game

    def open(self, token: str, language: str) -> tuple[str, Game, bool]:
        """A token, its game from memory or from its file or else a new one, and whether it is new.

        A browser keeps its token, which may also lead to its runs under other options.
        """
        if game := self._games.get(token):
            game.last_seen = time.monotonic()
            return token, game, False
        token = token if _TOKEN.fullmatch(token) else secrets.token_urlsafe(24)
        file = run_file(self._setup.key(), token)

        def restore(stored: dict[str, Any]) -> Game:
            session, spoken = Session.restore(self._setup, stored), str(stored["language"])
            revision, identity = count_in(stored, "revision"), str(stored["identity"])
            return Game(session, file, language_named(spoken), revision, identity)

        with file.noting_failure():
            game = file.read(restore)
        return token, self._add(token, game or Game(Session(self._setup), file, language)), not game


Json = dict[str, Any]


def said(language: str, *messages: Message) -> list[str]:
    """Messages in the page's words."""
    return [message.say(language, on_page=True) for message in messages]


def move_view(action: int | None) -> Json | None:
    """A move: its name, its source (a cell, or 9 to 11 for the tray) and its target."""
    if action is None:
        return None
    return {"name": format_move(action), "source": action // CELLS, "target": action % CELLS}


def _table(state: int, shown: list[str]) -> Json:
    return {"stacks": shown, "dark": tray(state, DARK), "light": tray(state, LIGHT)}


def steps_view(session: Session, first: int) -> list[Json]:
    """The moves of this round from ply `first` on, each with the table before and after it."""
    tables = [_table(state, session.visible_stacks(state)) for state in session.streak.states]
    return [
        {
            "move": move_view(session.streak.actions[ply]),
            "side": "dark" if colour(session.streak.states[ply]) == DARK else "light",
            "before": tables[ply],
            "after": tables[ply + 1],
        }
        for ply in range(first, len(session.streak.actions))
    ]


def game_view(session: Session, language: str) -> Json:
    """All that the page shows."""
    state = session.streak.state
    return {
        "table": _table(state, session.visible_stacks(state)),
        "moves": [move_view(action) for action in session.legal_actions()],
        "ai_move": move_view(session.ai_action()),
        "figures": [
            {"key": key, "value": value} for key, value in session.figures(language).items()
        ],
        "news": said(language, *session.news()),
        "notices": said(language, *session.take_notices()),
        "winner": session.streak.winner,
        "line": explain.winning_line(state),
        "run_over": session.streak_over,
        "at_stake": session.at_stake,
        "can_review": session.can_review,
        "review_kept": session.kept_round is not None,
        "ladder": session.ladder_name,
        "ladders": session.setup.ladders(),
        "rules": "\n".join(said(language, *session.rules())).splitlines(),
        "practice": session.practice,
        "language": language,
        "texts": catalogue(language, on_page=True),
    }


def _step_view(step: Step, language: str) -> Json:
    return {
        "news": said(language, *step.messages),
        "table": _table(step.state, explain.whole_stacks(step.state)),
        "side": COLOURS[colour(step.state)],
        "line": explain.winning_line(step.state),
        "threats": step.threats,
        "played": move_view(step.played),
        "better": move_view(step.better),
    }


def review_view(review: Review, language: str) -> Json:
    """The step that a review leads with (without a table, if it is no slip), and all the steps."""
    steps = [_step_view(step, language) for step in review.steps]
    lead = steps[review.lead]
    return lead | {"table": lead["played"] and lead["table"], "steps": steps, "lead": review.lead}


def hint_view(session: Session, language: str) -> Json:
    """A hint."""
    action, words = session.hint()
    return {"news": said(language, words), "hint": move_view(action)}


MAX_BODY = 1024
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_our_name(header: str, bound: str) -> bool:
    """Another site can point its own name at this machine, but not a name or address of ours."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name in {"localhost", bound.lower()}:
            return True
        return ipaddress.ip_address(name).is_loopback or bound in {"0.0.0.0", "::"}
    except ValueError:
        return False


def _field(name: str, kind: type, *default: object) -> Any:
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if default and isinstance(body, dict) and name not in body:
        return default[0]
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise BadRequest(f"The body must be a JSON object with '{name}' ({kind.__name__}).")
    return body[name]


def _change(session: Session, name: str) -> int:
    """Change a game, and return the first ply that the page has not seen."""
    seen = len(session.streak.actions)
    if name == "move":
        session.move(explain.typed_move(_field("move", str)))
    elif name == "new":
        session.new_streak(_field("practice", bool), _field("ladder", str, None))
    else:
        (session.undo if name == "undo" else session.go_on)()
    return {"move": seen, "undo": len(session.streak.actions)}.get(name, 0)


class _Routes:
    def __init__(self, setup: Setup, language: str | None, host: str) -> None:
        self._games, self._language, self._host = Games(setup), language, host
        self._build = TableBuild()
        self._lock = threading.Lock()  # the games share their players and the best streak

    def check_caller(self) -> None:
        if not _is_our_name(request.host, self._host):
            raise RefusedError("other_host", status=403)
        foreign = request.path != "/" and request.headers.get("Sec-Fetch-Site") == "cross-site"
        if foreign or request.origin not in {None, f"{request.scheme}://{request.host}"}:
            raise RefusedError("other_site", status=403)

    def _cookie(self) -> str:
        return f"gobblers-{request.environ['SERVER_PORT']}"  # cookies do not tell ports apart

    def _wished_language(self) -> str:
        asked = (name[:2].lower() for name in request.accept_languages.values())
        wished = {locale_language(), next((name for name in asked if name in LANGUAGES), "en")}
        return self._language or ("pt" if "pt" in wished else "en")

    def _open(self) -> tuple[str, Game, bool]:
        opened = self._games.open(request.cookies.get(self._cookie(), ""), self._wished_language())
        g.language = opened[1].language
        return opened

    def _game(self) -> Game:
        """The game that the request means. A tab may still show one that is gone."""
        if self._cookie() in request.cookies:
            _, game, new = self._open()
            meant = _field("game", str, game.identity) if request.is_json else game.identity
            if not new and meant == game.identity:
                return game
        raise RefusedError("no_game", status=404)

    def _view(self, game: Game) -> Json:
        view = game_view(game.session, game.language)
        view["notices"] += said(game.language, *game.file.take_notices())
        own = {"revision": game.revision, "game": game.identity}
        return view | own | {"building": self._build.progress}

    def game(self) -> Response:
        with self._lock:
            token, game, _ = self._open()
            game.save()  # so that the file lasts as long as the cookie
            response = jsonify(self._view(game))
        response.set_cookie(
            self._cookie(), token, max_age=KEPT_SECONDS, httponly=True, samesite="Strict"
        )
        return response

    def change(self, name: str) -> Json:
        with self._lock:
            game = self._game()
            if _field("revision", int) != game.revision:
                raise RefusedError("stale", status=409)
            first = _change(game.session, name)
            game.revision += 1
            game.save()
            return self._view(game) | {"steps": steps_view(game.session, first)}

    def language(self) -> Json:
        with self._lock:
            game = self._game()
            game.language = language_named(_field("language", str))
            game.save()
            return self._view(game)

    def hint(self) -> Json:
        with self._lock:
            game = self._game()
            return hint_view(game.session, game.language)

    def review(self) -> Json:
        built = Solver.is_built()
        with self._lock:
            game = self._game()
            session, finished = game.session, game.session.finished_round()
            if (build := _field("build", bool)) and not built:
                self._build.start()
                session.kept_round = finished  # however the game goes on meanwhile
                game.save()
        if not built:
            if not (build and _field("wait", bool, True)):
                return {"needs_table": True, "building": self._build.progress}
            self._build.wait()
            if self._build.failure:
                raise self._build.failure
        view = review_view(review(*finished), game.language)
        with self._lock:
            session.kept_round = None
            game.save()
            return view | {"earlier": finished != session.latest_round}

    def table(self) -> Json:
        with self._lock:
            language = self._game().language
        progress, failure = self._build.progress, self._build.failure
        return {"building": progress, "failure": failure and said(language, failure.message)[0]}

    def refuse(self, error: Exception) -> tuple[Json, int]:
        language = g.get("language") or self._wished_language()
        if isinstance(error, RefusedError):
            return {"error": said(language, error.message)[0]}, error.status
        if isinstance(error, HTTPException):  # which the page never causes
            return {"error": error.description}, error.code or 400
        return {"error": said(language, Message("failed", cause=cause_of(error)))[0]}, 400


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def create_app(setup: Setup, language: str | None, host: str) -> Flask:
    """The application. Without a `language`, it follows the locale or the browser."""
    app, routes = Flask(__name__, static_folder=None), _Routes(setup, language, host)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.before_request(routes.check_caller)
    app.after_request(_add_headers)
    for kind in (RefusedError, HTTPException, GobblersError):
        app.register_error_handler(kind, routes.refuse)
    for suffix, media_type in _TYPES.items():  # a route for each file: no request names a path
        for file in Path(__file__).with_name("static").glob(f"*{suffix}"):
            url = "/" if file.name == "index.html" else f"/{file.name}"
            app.add_url_rule(url, file.name, functools.partial(send_file, file, media_type))
    app.get("/api/game")(routes.game)
    app.post("/api/<any(move, next, new, undo):name>")(routes.change)
    for route in (routes.language, routes.hint, routes.review, routes.table):
        app.post(f"/api/{route.__name__}")(route)
    return app


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or an error that says why there is none."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise GobblersError(
                f"port {port} is already in use; choose another with --port"
            ) from None
        raise GobblersError(f"cannot listen on {quote(host)}: {str(error)[:60]}") from None


def serve(listener: socket.socket, host: str, setup: Setup, language: str | None) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = create_app(setup, language, host)
    server = waitress.create_server(app, sockets=[listener], max_request_body_size=16 * MAX_BODY)
    name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = f"http://{name}:{listener.getsockname()[1]}/"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info(Message("serving", url=url).say(language or locale_language()))
    server.run()
