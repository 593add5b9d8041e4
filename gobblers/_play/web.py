"""The web application: the page, and the JSON routes through which it plays."""

import functools
import ipaddress
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, jsonify, request, send_file
from werkzeug.exceptions import BadRequest, Conflict, Forbidden, HTTPException, NotFound

from gobblers._base import GobblersError
from gobblers._play import explain
from gobblers._play.session import Setup
from gobblers._play.texts import LANGUAGES, Message, RefusedError, language_named, locale_language
from gobblers._play.web_games import Game, Games
from gobblers._play.web_view import Json, game_view, hint_view, review_view, steps_view
from gobblers.agents._exact import Solver
from gobblers.env._game import parse_move

MAX_BODY = 1024
_COOKIE_SECONDS = 30 * 24 * 3600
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


def _field(name: str, kind: type) -> Any:
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise BadRequest(f"The body must be a JSON object with '{name}' ({kind.__name__}).")
    return body[name]


def _move(game: Game) -> int:
    first = len(game.session.streak.actions)
    game.session.move(parse_move(_field("move", str)))
    return first


def _go_on(game: Game) -> int:
    game.session.go_on()
    return 0


def _new_streak(game: Game) -> int:
    game.session.new_streak(_field("practice", bool))
    return 0


def _undo(game: Game) -> int:
    game.session.undo()
    return len(game.session.streak.actions)


# Each changes a game, and returns the first ply that the page has not seen.
_CHANGES: dict[str, Callable[[Game], int]] = {
    "move": _move,
    "next": _go_on,
    "new": _new_streak,
    "undo": _undo,
}


class _Routes:
    def __init__(self, setup: Setup, language: str | None, host: str) -> None:
        self._games, self._language, self._host = Games(setup), language, host
        self._lock = threading.Lock()  # the games share their players and the best streak

    def check_caller(self) -> None:
        if not _is_our_name(request.host, self._host):
            raise Forbidden("The Host header is not this server's.")
        if request.origin not in {None, f"{request.scheme}://{request.host}"}:
            raise Forbidden("Requests from other sites are refused.")
        if request.path != "/" and request.headers.get("Sec-Fetch-Site") == "cross-site":
            raise Forbidden("Requests from other sites are refused.")

    def _cookie(self) -> str:
        return f"gobblers-{request.environ['SERVER_PORT']}"  # cookies do not tell ports apart

    def _find(self) -> Game | None:
        return self._games.find(request.cookies.get(self._cookie(), ""))

    def _game(self) -> Game:
        if game := self._find():
            return game
        raise NotFound("This browser has no game; load the page again.")

    def _view(self, game: Game) -> Json:
        return game_view(game.session, game.language) | {"revision": game.revision}

    def game(self) -> Response:
        with self._lock:
            if game := self._find():
                return jsonify(self._view(game))
            asked = (name[:2].lower() for name in request.accept_languages.values())
            wished = {locale_language(), next((name for name in asked if name in LANGUAGES), "en")}
            token, game = self._games.create(self._language or ("pt" if "pt" in wished else "en"))
            response = jsonify(self._view(game))
        response.set_cookie(
            self._cookie(), token, max_age=_COOKIE_SECONDS, httponly=True, samesite="Strict"
        )
        return response

    def change(self, name: str) -> Json:
        with self._lock:
            game = self._game()
            if _field("revision", int) != game.revision:
                raise Conflict(Message("stale").say(game.language))
            first = _CHANGES[name](game)
            game.revision += 1
            return self._view(game) | {"steps": steps_view(game.session, first)}

    def language(self) -> Json:
        with self._lock:
            game = self._game()
            game.language = language_named(_field("language", str))
            return self._view(game)

    def hint(self) -> Json:
        with self._lock:
            game = self._game()
            return hint_view(game.session.hint(), game.language)

    def review(self) -> Json:
        with self._lock:
            game = self._game()
            states, actions = map(list, game.session.finished_round())
        if not _field("build", bool) and not Solver.is_built():
            return {"needs_table": True}
        return review_view(explain.review(states, actions), game.language)

    def refuse(self, error: Exception) -> tuple[Json, int]:
        if isinstance(error, RefusedError):
            return {"error": error.message.say(self._game().language)}, 422
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 400
        return {"error": str(error)}, 400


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
    app.post(f"/api/<any({', '.join(_CHANGES)}):name>")(routes.change)
    for route in (routes.language, routes.hint, routes.review):
        app.post(f"/api/{route.__name__}")(route)
    return app
