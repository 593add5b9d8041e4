"""What the game says, in each language."""

import errno
import functools
import itertools
import locale
import os
import tomllib
from pathlib import Path
from typing import Any

from gobblers.agents.ladder import SHIPPED_LADDERS
from gobblers.errors import GobblersError, quote

LANGUAGES = ("en", "pt")
_CAUSES = {errno.ENOENT: "not_found", errno.EISDIR: "not_a_file", errno.EADDRINUSE: "port_in_use"}
_CAUSES |= dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "disk_full")
_CAUSES |= dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "no_permission")
_CAUSES |= dict.fromkeys((errno.ENOTDIR, errno.EEXIST), "not_a_folder")


class Message:
    """Something to say, in no language yet. A field may be a message itself."""

    def __init__(self, key: str, **fields: object) -> None:
        self.key, self.fields = key, fields

    def say(self, language: str, on_page: bool = False) -> str:
        """The message in a language, for a terminal or for the page."""
        fields = {
            name: value.say(language, on_page) if isinstance(value, Message) else value
            for name, value in self.fields.items()
        }
        return str(catalogue(language, on_page)[self.key].format(**fields))


class RefusedError(Exception):
    """The player asked for something that the game does not allow now. Nothing has changed."""

    def __init__(self, key: str, status: int = 422, **fields: object) -> None:
        """`status` is what the server answers with."""
        super().__init__(key)
        self.message, self.status = Message(key, **fields), status


def cause_of(error: Exception) -> Message | str:
    """Why something failed: in the player's language, if the system is the cause."""
    if isinstance(error, MemoryError):
        return Message("no_memory")
    system: BaseException | None = error
    while system and not isinstance(system, OSError):
        system = system.__cause__ or system.__context__
    if isinstance(system, TimeoutError):  # of a file's lock
        return Message("file_in_use")
    if isinstance(system, OSError) and system.errno and system.errno in errno.errorcode:
        key, code = _CAUSES.get(system.errno, "system_error"), errno.errorcode[system.errno]
        return Message(key, path=quote(system.filename or ""), code=code)
    return str(error)


@functools.cache
def catalogue(language: str, on_page: bool = False) -> dict[str, Any]:
    """All the texts of a language. The page words some of them in its own way."""
    path = Path(__file__).with_name("languages") / f"{language}.toml"
    texts = tomllib.loads(path.read_text("utf-8"))
    reworded: dict[str, str] = texts.pop("on_page")
    return texts | reworded if on_page else texts


def command_named(word: str) -> str | None:
    """The command that a word stands for, in any of the languages."""
    for language in LANGUAGES:
        for command, words in catalogue(language)["words"].items():
            if word.strip().lower() in words:
                return str(command)
    return None


def ladder_named(word: str) -> str | None:
    """The shipped ladder that the game shows under a name, in any of the languages."""
    for language, ladder in itertools.product(LANGUAGES, SHIPPED_LADDERS):
        if word.strip().lower() in {ladder, catalogue(language)[f"ladder_{ladder}"].lower()}:
            return ladder
    return None


def language_named(name: str) -> str:
    """The language for a name such as `pt`, `PT` or `pt-BR`."""
    language = name.strip().lower().replace("_", "-").partition("-")[0]
    if language not in LANGUAGES:
        raise GobblersError(f"unknown language {quote(name)}; use {' or '.join(LANGUAGES)}")
    return language


def locale_language() -> str:
    """The language of the user's locale, or English."""
    names = (os.environ.get(key) for key in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)
    return "pt" if name.lower().startswith(("pt", "portuguese")) else "en"
