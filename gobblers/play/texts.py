"""What the game says, in each language."""

import errno
import functools
import locale
import os
import tomllib
from pathlib import Path
from typing import Any

from gobblers.support.errors import GobblersError, quote

LANGUAGES = ("en", "pt")


class Message:
    """Something to say, in no language yet. A field may be a message itself."""

    def __init__(self, key: str, **fields: object) -> None:
        self.key, self.fields = key, fields

    def say(self, language: str, on_page: bool = False) -> str:
        inner = {name: field for name, field in self.fields.items() if isinstance(field, Message)}
        said = {name: field.say(language, on_page) for name, field in inner.items()}
        return str(catalogue(language, on_page)[self.key].format_map(self.fields | said))


class RefusedError(Message, Exception):
    """The player asked for something that cannot be done now. Nothing has changed."""


def cause_of(error: BaseException) -> Message | str:
    """Why something failed: in the player's language, if the system is the cause."""
    system: Any = error
    while system and not isinstance(system, OSError | MemoryError):
        system = system.__cause__ or system.__context__
    code = errno.errorcode.get(getattr(system, "errno", 0))
    if (key := f"cause_{code or type(system).__name__}") in catalogue("en"):
        return Message(key, path=quote(getattr(system, "filename", "")))
    return Message("system_error", code=code) if code else str(error)


@functools.cache
def catalogue(language: str, on_page: bool = False) -> dict[str, Any]:
    """All the texts of a language. The page words some of them in its own way."""
    path = Path(__file__).with_name("languages") / f"{language}.toml"
    texts = tomllib.loads(path.read_text("utf-8"))
    reworded: dict[str, str] = texts.pop("on_page")
    return texts | reworded if on_page else texts


def meaning(word: str, table: str = "words") -> str:
    """What a word of any language stands for among the `words` or the `ladders`, or else `""`."""
    meanings = (pair for language in LANGUAGES for pair in catalogue(language)[table].items())
    return next((name for name, words in meanings if word.strip().lower() in words), "")


def language_named(name: str | None) -> str:
    """The language for a name such as `pt`, `PT` or `pt-BR`. Without one, the locale's."""
    if name is None:
        names = (os.environ.get(key) for key in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
        name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
        return "pt" if name.lower().startswith(("pt", "portuguese")) else "en"
    if (language := name.strip().lower().replace("_", "-").partition("-")[0]) not in LANGUAGES:
        raise GobblersError(f"unknown language {quote(name)}; use {' or '.join(LANGUAGES)}")
    return language
