"""What the game says, in each language. The texts themselves are in `languages/*.toml`."""

import errno
import functools
import locale
import os
import tomllib
from pathlib import Path
from typing import Any

from gobblers.support.errors import GobblersError, quote

LANGUAGES = ("en", "pt")
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # the first that is set decides


class Message:
    """Something to say, in no language yet: the key of a text, and the fields that fill it in.

    A field may be a message itself.
    """

    def __init__(self, key: str, **fields: object) -> None:
        self.key = key
        self.fields = fields

    def say(self, language: str, on_page: bool = False) -> str:
        """The message in a language, as the terminal words it or, with `on_page`, the browser."""
        fields = {
            name: field.say(language, on_page) if isinstance(field, Message) else field
            for name, field in self.fields.items()
        }
        text: str = catalogue(language, on_page)[self.key]
        return text.format_map(fields)


class RefusedError(Message, Exception):
    """The player asked for something that cannot be done now. Nothing has changed."""


def _system_error_behind(error: BaseException) -> OSError | MemoryError | None:
    """The error of the system that an error is, or that led to it."""
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, OSError | MemoryError):
            return link
        link = link.__cause__ or link.__context__
    return None


def cause_of(error: BaseException) -> Message | str:
    """Why something failed: in the player's language if the system is the cause, else as it is."""
    system_error = _system_error_behind(error)
    if system_error is None:
        return str(error)
    code = errno.errorcode.get(getattr(system_error, "errno", 0))  # such as ENOSPC
    key = f"cause_{code or type(system_error).__name__}"
    if key in catalogue("en"):
        return Message(key, path=quote(getattr(system_error, "filename", "")))
    if code:
        return Message("system_error", code=code)
    return str(error)


@functools.cache
def catalogue(language: str, on_page: bool = False) -> dict[str, Any]:
    """All the texts of a language, by key. The page words some of them in its own way."""
    path = Path(__file__).with_name("languages") / f"{language}.toml"
    texts = tomllib.loads(path.read_text("utf-8"))
    reworded: dict[str, str] = texts.pop("on_page")
    return texts | reworded if on_page else texts


def meaning(word: str, table: str = "words") -> str:
    """What a typed word of any language stands for, such as `quit` for `sair`, or else `""`.

    The `table` is `words` for commands and answers, and `ladders` for the names of ladders.
    """
    word = word.strip().lower()
    for language in LANGUAGES:
        for name, spellings in catalogue(language)[table].items():
            if word in spellings:
                return str(name)
    return ""


def _locale_name() -> str:
    for variable in _LOCALE_VARIABLES:
        if os.environ.get(variable):
            return os.environ[variable]
    return locale.setlocale(locale.LC_CTYPE)  # Windows sets no variable


def language_named(name: str | None) -> str:
    """The language for a name such as `pt`, `PT` or `pt-BR`. Without one, the locale's."""
    if name is None:
        is_portuguese = _locale_name().lower().startswith(("pt", "portuguese"))
        return "pt" if is_portuguese else "en"
    language, _, _region = name.strip().lower().replace("_", "-").partition("-")
    if language not in LANGUAGES:
        raise GobblersError(f"unknown language {quote(name)}; use {' or '.join(LANGUAGES)}")
    return language
