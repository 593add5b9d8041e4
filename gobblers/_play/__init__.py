"""The streak game for people: its session, and a terminal and a browser front end.

Other rooms may use the names in `__all__`.
"""

from typing import TYPE_CHECKING

from gobblers._base import import_on_use
from gobblers._play.best_streak import BestStreak
from gobblers._play.session import Session
from gobblers._play.setup import Setup, ladder_key
from gobblers._play.terminal import Terminal
from gobblers._play.texts import Message, cause_of, ladder_named, language_named, locale_language

if TYPE_CHECKING:
    from gobblers._play.server import listen, serve
else:
    __getattr__ = import_on_use(__name__, server=["listen", "serve"])

__all__ = [
    "BestStreak",
    "Message",
    "Session",
    "Setup",
    "Terminal",
    "cause_of",
    "ladder_key",
    "ladder_named",
    "language_named",
    "listen",
    "locale_language",
    "serve",
]
