"""The `gobblers` program: it runs one command, and turns bad input into a one-line error.

Each command is a module of this package with a class of the same name, such as `Move` in `move.py`.
The class's docstring is its help, its fields are its flags, and its method `run` does the work.
"""

import atexit
import codecs
import gc
import importlib
import inspect
import io
import os
import re
import signal
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any, Protocol, get_origin

import pydantic
from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, Token, UnknownOptionError

from gobblers import __version__
from gobblers.agents.net_specs import SPECS
from gobblers.support.errors import GobblersError, log
from gobblers.support.settings import reporting_faults, unknown, validated
from gobblers.support.user_code import came_from_users_code, is_users

COMMANDS = (
    "play",
    "export",
    "train",
    "compare",
    "report",
    "doctor",
    "move",
    "analyse",
    "review",
    "evaluate",
    "dataset",
    "tiers",
)

_WELCOME = """Train, examine and play agents for Gobblet Gobblers.

Where to start:

- `gobblers play` plays the game against the shipped nets.
- `gobblers train --out runs/first --minutes 1` trains a net of your own by self-play.
- `gobblers evaluate runs/first` then examines it against perfect play.
- `gobblers tiers runs/first` makes difficulty tiers of it, for a game.

`gobblers COMMAND --help` shows a command's example and flags.
"""
_EXAMPLE = re.compile(r"Example: `(.*)`")  # in each command's docstring

_FAILED = 1
_SIGNALLED = 128  # a shell reports a program that a signal ended as this plus the signal's number
_SIGPIPE = 13  # which the module `signal` lacks on Windows
_LONGEST_MESSAGE = 300  # characters, since the parser's messages quote whatever was typed
# New objects between two garbage collections. Python's default adds a second to loading torch.
_COLLECTION_THRESHOLD = 50_000


class Command(Protocol):
    """A command with its flags filled in."""

    def run(self) -> None:
        """Do the work. Results go to standard output, and bad input raises `GobblersError`."""


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return the exit status. By default the arguments are the program's own."""
    if arguments is None:  # the process is ours, so we may tune it
        arguments = sys.argv[1:]
        gc.set_threshold(_COLLECTION_THRESHOLD)
        atexit.register(_before_exit)
    _print_any_text()
    try:
        command = parse(arguments)
        if command is not None:
            command.run()
        sys.stdout.flush()
    except KeyboardInterrupt as stop:
        return _SIGNALLED + _signal_of(stop)
    except BrokenPipeError:
        return _SIGNALLED + _SIGPIPE
    except (GobblersError, OSError, MemoryError, ModuleNotFoundError) as error:
        if came_from_users_code(error):
            raise
        log.error(f"gobblers: {_cause_of(error)}")
        return _FAILED
    return 0


def _signal_of(stop: KeyboardInterrupt) -> int:
    """The signal behind an interrupt. A training run names the one that stopped it."""
    for argument in stop.args:
        if isinstance(argument, signal.Signals):
            return argument
    return signal.SIGINT


def _cause_of(error: Exception) -> str:
    """What to tell the user about an error that is no bug."""
    cause = str(error) or "there is not enough memory for these settings"  # a bare MemoryError
    if isinstance(error, ModuleNotFoundError):  # `make play` leaves torch out
        cause += "; in a Gobblers checkout, run: make doctor"
    return cause


def parse(arguments: list[str]) -> Command | None:
    """The command that some arguments ask for, with its fields filled in; or None after help."""
    names: Sequence[str] = COMMANDS
    if arguments:
        name = arguments[0].lower()
        arguments = [name, *arguments[1:]]
        if name in COMMANDS:
            names = [name]  # loading them all takes longer
    parser = _parser_of(names)
    try:
        command: Command | None = parser(arguments, exit_on_error=False, print_error=False)
    except UnknownOptionError as error:
        raise _unknown_flag(error.token.keyword or error.token.value, names[0]) from None
    except MissingArgumentError as error:
        stray = [word for word in error.unused_tokens or () if word.startswith("--")]
        if stray and not error.keyword:
            raise _unknown_flag(stray[0], names[0]) from None
        raise _lacking(error, names[0]) from None
    except CycloptsError as error:
        if isinstance(error.__cause__, GobblersError | pydantic.ValidationError):
            # One of our own checks failed, and its message is better than the parser's.
            with reporting_faults(error.argument.name if error.argument else ""):
                raise error.__cause__ from None
        raise GobblersError(textwrap.shorten(str(error), _LONGEST_MESSAGE)) from None
    return command


def _class_of(name: str) -> Any:
    """The class of a command, whose module is imported now."""
    return getattr(importlib.import_module(f"gobblers.cli.{name}"), name.title())


def _unknown_flag(given: str, name: str) -> GobblersError:
    """The error for a flag that a command lacks. It suggests those that may have been meant."""
    arguments = _parser_of([name])[name].assemble_argument_collection()
    flags = [argument.name for argument in arguments.filter_by(show=True)]
    return unknown("flag", given.partition("=")[0], flags)


def _lacking(error: MissingArgumentError, name: str) -> GobblersError:
    """The error for a command that lacks a flag or a value. It shows the command's example."""
    assert error.argument is not None
    (example,) = _EXAMPLE.findall(_class_of(name).__doc__)
    if error.keyword:
        lack = f"{error.keyword} needs a value"
    elif error.argument.field_info.kind == inspect.Parameter.KEYWORD_ONLY:
        lack = f"{name} needs {error.argument.name}"
    else:
        lack = f"{name} needs the {error.argument.field_info.name} to work on"
    return GobblersError(f"{lack}; try: {example}, or see gobblers {name} --help")


def _parser_of(names: Sequence[str]) -> App:
    """A parser that knows these commands. Only their modules are imported."""
    parser = App(
        name="gobblers",
        help=_WELCOME,
        help_epilogue=f"A SPEC is {SPECS}.",
        version=f"gobblers {__version__}",
        default_parameter=Parameter(
            converter=_convert, negative=(), allow_repeating=True, show_default=_shown_default
        ),
        result_action="return_value",
    )
    for name in names:
        parser.command(_class_of(name))
    return parser


def _convert(kind: Any, tokens: Sequence[Token]) -> Any:
    """Read a flag's words as the values in a file are read. Of a repeated flag, the last counts."""
    name = tokens[0].keyword or "an argument"
    words = [token.value for token in tokens]
    if get_origin(kind) is tuple:
        return validated(name, words, kind)
    return validated(name, words[-1], kind)


def _shown_default(default: Any) -> Any:
    """The help shows a default that is a whole number or a word, and no other."""
    return default if type(default) in {int, str} else None


def _print_any_text() -> None:
    """Make standard output spell in plain letters what its encoding lacks, instead of failing."""
    codecs.register_error("gobblers.plain", _without_accents)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="gobblers.plain")


def _without_accents(error: Any) -> tuple[str, int]:
    """A codec's error handler: the text to write instead, and the place to go on from."""
    lacking = error.object[error.start : error.end].replace("─", "-")  # which tables are ruled with
    letters_and_accents = unicodedata.normalize("NFKD", lacking)
    letters = letters_and_accents.encode("ascii", "ignore").decode()
    return letters or "?", error.end


def _before_exit() -> None:
    """Keep a closed pipe from changing the exit status, and leave quickly."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python flushes once more, and that must not fail
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    # Freezing skips the last garbage collection, which takes a second with torch. A user's code
    # keeps that collection, since it may be what closes its files.
    if not _has_loaded_users_code():
        gc.freeze()


def _has_loaded_users_code() -> bool:
    """Whether any module but the main script is the user's own."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")  # which wakes no lazy module
        if name != "__main__" and is_users(name, file):
            return True
    return False
