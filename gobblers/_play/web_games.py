"""The games of the browsers that are connected, up to a limit."""

import dataclasses
import secrets
import time

from werkzeug.exceptions import TooManyRequests

from gobblers._play.session import Session, Setup

MAX_GAMES = 200
_IDLE_SECONDS = 6 * 3600


@dataclasses.dataclass
class Game:
    """One browser's session."""

    session: Session
    language: str
    revision: int = 0
    """Rises with each change. A request that names another is stale, so a double tap plays once."""
    last_seen: float = 0.0


class Games:
    """Games by their secret token."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._games: dict[str, Game] = {}

    def find(self, token: str) -> Game | None:
        """The game of a token, if there still is one."""
        if game := self._games.get(token):
            game.last_seen = time.monotonic()
        return game

    def create(self, language: str) -> tuple[str, Game]:
        """A new game. At the limit it replaces an untouched or long idle one, or is refused."""
        now = time.monotonic()
        if len(self._games) >= MAX_GAMES:
            spare = [
                (game.last_seen, token)
                for token, game in self._games.items()
                if not game.revision or now - game.last_seen > _IDLE_SECONDS
            ]
            if not spare:
                raise TooManyRequests(f"{MAX_GAMES} games are under way, which is the limit.")
            del self._games[min(spare)[1]]
        token = secrets.token_urlsafe(24)
        self._games[token] = Game(Session(self._setup), language, last_seen=now)
        return token, self._games[token]
