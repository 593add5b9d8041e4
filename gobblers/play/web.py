"""The web server: it serves the page, passes its questions on, and refuses other sites."""

import ipaddress
import logging
import mimetypes
import socket
import traceback
from http import HTTPStatus
from urllib.parse import urlsplit

import waitress
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from gobblers.play.answers import Answers, Question
from gobblers.play.explain import short_name
from gobblers.play.setup import Setup
from gobblers.play.site import ServerOptions, site_files
from gobblers.play.stored import Json
from gobblers.play.texts import Message, cause_of
from gobblers.support.errors import GobblersError, expecting, log, quote
from gobblers.support.user_code import came_from_users_code

MAX_BODY = 1024  # bytes, which hold a question with all 60 moves of a round
_MAX_READ_BODY = 16 * MAX_BODY  # waitress refuses more itself, without our error in JSON
_TYPES = mimetypes.MimeTypes()  # Python's own table: that of Windows may call scripts plain text
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The addresses that listen on every interface, each with the one that a browser here can open.
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _is_our_name(host_header: str, listening_on: str) -> bool:
    """Whether a request's Host header names this server.

    Another site can point its own name at this machine, but not a name or an address of ours.
    """
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        if name in {"localhost", listening_on.lower()}:
            return True
        address = ipaddress.ip_address(name)
    except ValueError:  # some other name
        return False
    return address.is_loopback or listening_on in _LOOPBACK_OF_WILDCARD


def _refuse_other_sites(listening_on: str) -> None:
    """Abort the request if a page of another site has made it. A link to the game is allowed."""
    if not _is_our_name(request.host, listening_on):
        abort(HTTPStatus.FORBIDDEN, "The Host header is not this server's.")
    is_cross_site = request.headers.get("Sec-Fetch-Site") == "cross-site"
    has_other_origin = request.origin not in {None, f"{request.scheme}://{request.host}"}
    if has_other_origin or (is_cross_site and request.path != "/"):
        abort(HTTPStatus.FORBIDDEN, "Requests from other sites are refused.")


def _http_error(error: HTTPException) -> tuple[Json, int]:
    return {"error": str(error)}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR


def _failure(error: GobblersError, language: str) -> tuple[Json, int]:
    message = Message("failed", cause=cause_of(error))
    return {"error": message.say(language)}, HTTPStatus.BAD_REQUEST


def _crash(error: Exception, language: str) -> tuple[Json, int]:
    """Show a bug's traceback on the terminal. The page, which anyone may have open, gets none."""
    traceback.print_exception(error)
    message = Message("crashed", kind=type(error).__name__)
    return {"error": message.say(language)}, HTTPStatus.INTERNAL_SERVER_ERROR


def create_app(setup: Setup, language: str | None, host: str) -> Flask:
    """The application that listens on `host`. Without a `language`, the page uses the browser's."""
    options = ServerOptions(
        game=setup.run_key.digest(),
        language=language,
        opponent=short_name(setup.opponent_name),
        practice=setup.practice,
        seed=setup.seed,
    )
    files = site_files(setup.ladders, options)
    answers = Answers(setup)

    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.register_error_handler(HTTPException, _http_error)
    app.before_request(lambda: _refuse_other_sites(host))

    @app.get("/")
    @app.get("/<name>")
    def file(name: str = "index.html") -> Response:
        if name not in files:
            abort(HTTPStatus.NOT_FOUND)
        mimetype, _ = _TYPES.guess_type(name)
        return Response(files[name], headers=_HEADERS, mimetype=mimetype)

    @app.post(f"/python/<any({', '.join(answers.routes)}):route>")
    def answer(route: str) -> Json | tuple[Json, int]:
        try:
            with expecting("the body must be a JSON object"):
                asked = Question(**request.get_json())
        except GobblersError as error:
            return _failure(error, language or "en")
        if asked.game != options.game or asked.ladder not in setup.opponents:
            abort(HTTPStatus.CONFLICT, "The server was started with other options.")
        try:
            return answers.answer(route, asked)
        except Exception as error:
            if isinstance(error, GobblersError) and not came_from_users_code(error):
                return _failure(error, asked.language)
            return _crash(error, asked.language)

    return app


def _is_ipv6(host: str) -> bool:
    return ":" in host


def _url(host: str, port: int) -> str:
    """The address at which a browser on this machine finds the server."""
    host = _LOOPBACK_OF_WILDCARD.get(host, host)
    if _is_ipv6(host):
        host = f"[{host}]"
    return f"http://{host}:{port}/"


def serve(app: Flask, host: str, port: int, language: str) -> None:
    """Say where the game can be opened, and serve it until Ctrl-C. Port 0 takes a free one."""
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        failure = Message("cannot_listen", host=quote(host), cause=cause_of(error))
        raise GobblersError(failure.say("en")) from error
    # waitress would warn whenever a request has to wait, as they do while a page loads.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(app, sockets=[listener], max_request_body_size=_MAX_READ_BODY)
    bound_port = listener.getsockname()[1]
    log.info(Message("serving", url=_url(host, bound_port)).say(language))
    server.run()
