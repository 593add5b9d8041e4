"""The `gobblers` program: it runs one command, and turns bad input into a one-line error."""

import atexit
import codecs
import gc
import importlib
import io
import os
import signal
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any, get_origin

import pydantic
from cyclopts import App, CycloptsError, Parameter, Token, UnknownOptionError

from gobblers import __version__
from gobblers.agents.specs import SPECS
from gobblers.support.errors import GobblersError, log
from gobblers.support.settings import reporting_faults, unknown, validated
from gobblers.support.user_code import came_from_users_code, is_users

COMMANDS = {  # each is a class of that name, in this module of the package
    "play": "play",
    "export": "play",
    "train": "train",
    "compare": "train",
    "doctor": "train",
    "move": "analyse",
    "analyse": "analyse",
    "review": "analyse",
    "evaluate": "evaluate",
    "dataset": "evaluate",
    "tiers": "evaluate",
}


def _convert(kind: Any, tokens: Sequence[Token]) -> Any:
    """Read a flag's words as the values in a file are read."""
    words = [token.value for token in tokens]
    name = tokens[0].keyword or "an argument"
    return validated(name, words if get_origin(kind) is tuple else words[-1], kind)


def parse(arguments: list[str]) -> Any:
    """The command that some arguments ask for, with its fields filled in; or None after help."""
    app = App(
        name="gobblers",
        help="Train, examine and play agents for Gobblet Gobblers.",
        help_epilogue=f"A SPEC is {SPECS}.",
        version=f"gobblers {__version__}",
        default_parameter=Parameter(
            converter=_convert,
            negative=(),
            allow_repeating=True,
            show_default=lambda value: value if type(value) in {int, str} else None,
        ),
        result_action="return_value",
    )
    arguments = [word.lower() for word in arguments[:1]] + arguments[1:]
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:  # loading them all takes longer
        module = importlib.import_module(f"gobblers.cli.{COMMANDS[name]}")
        app.command(getattr(module, name.title()))
    try:
        return app(arguments, exit_on_error=False, print_error=False)
    except UnknownOptionError as error:
        flags = (argument.name for argument in error.argument_collection.filter_by(show=True))
        given = error.token.keyword or error.token.value
        raise unknown("flag", given.partition("=")[0], flags) from None
    except CycloptsError as error:
        if isinstance(error.__cause__, GobblersError | pydantic.ValidationError):
            with reporting_faults(error.argument.name if error.argument else ""):
                raise error.__cause__ from None
        raise GobblersError(textwrap.shorten(str(error), 300)) from None


def _without_accents(error: Any) -> tuple[str, int]:
    """Spell what the terminal's encoding lacks in plain letters."""
    letters = unicodedata.normalize("NFKD", error.object[error.start : error.end])
    return letters.encode("ascii", "ignore").decode() or "?", error.end


def _leave() -> None:
    """Keep a closed pipe from changing the exit status, and skip the last garbage collection,
    which takes a second with torch. A user's code keeps that one, since it may close its files."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in [*sys.modules.items()]}
    if not any(is_users(name, file) for name, file in files.items() if name != "__main__"):
        gc.freeze()


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return the exit status."""
    if arguments is None:  # the process is ours
        gc.set_threshold(50_000)  # collections would add a second to loading torch
        atexit.register(_leave)
    codecs.register_error("gobblers.plain", _without_accents)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="gobblers.plain")
    try:
        if command := parse(sys.argv[1:] if arguments is None else arguments):
            command.run()
        sys.stdout.flush()
    except KeyboardInterrupt as stop:  # which names its signal if that stopped a training run
        return 128 + next((s for s in stop.args if isinstance(s, signal.Signals)), signal.SIGINT)
    except BrokenPipeError:
        return 141
    except (GobblersError, OSError, MemoryError, ModuleNotFoundError) as error:
        if came_from_users_code(error):
            raise
        cause = str(error) or "there is not enough memory for these settings"
        if isinstance(error, ModuleNotFoundError):  # `make play` leaves torch out
            cause += "; in a Gobblers checkout, run: make doctor"
        log.error(f"gobblers: {cause}")
        return 1
    return 0
