"""The error type for bad input, the logger for notices, and the helpers that word both."""

import contextlib
import logging
import re
import reprlib
import sys
import textwrap
from collections.abc import Iterator
from importlib.util import find_spec

import oslex

_SHORT = reprlib.Repr()
_SHORT.maxstring = 120  # characters of the user's input in a message
_LONGEST_CAUSE = 600  # characters of another program's error in a message
# How torch words it on each device. It raises a `RuntimeError` for that, as for most things.
_OUT_OF_MEMORY = re.compile("allocate memory|out.of.memory|alloc_failed", re.IGNORECASE)
# What Python raises when stored data does not have the expected form.
_WRONG_FORM = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class GobblersError(ValueError):
    """Bad input, which the user can fix. The message is one line that names the cause."""


class _ToStandardError(logging.Handler):
    """Writes each notice as a line to whatever `sys.stderr` is at that moment."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError, AttributeError):  # work goes on if nobody listens
            sys.stderr.write(printable(record.getMessage()) + "\n")


log = logging.getLogger("gobblers")
log.addHandler(_ToStandardError())
log.setLevel(logging.INFO)
log.propagate = False


@contextlib.contextmanager
def prefixed(text: str) -> Iterator[None]:
    """Put `text` before the message of any `GobblersError` that the block raises."""
    try:
        yield
    except GobblersError as error:
        error.args = (f"{text}{error}",)
        raise


@contextlib.contextmanager
def expecting(complaint: str) -> Iterator[None]:
    """Raise `complaint` if the block fails to take some stored data apart."""
    try:
        yield
    except GobblersError:
        raise
    except _WRONG_FORM as error:
        raise GobblersError(complaint) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error, from Python or from torch on any device, says that memory has run out."""
    if isinstance(error, MemoryError):
        return True
    return isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(repr(error)) is not None


@contextlib.contextmanager
def memory_for(purpose: str, *settings: str) -> Iterator[None]:
    """If memory runs out inside the block, name the settings to lower."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        flags = " or ".join(f"--{setting}" for setting in settings)
        raise GobblersError(f"there is not enough memory for {purpose}; lower {flags}") from None


def require_extra(extra: str, *modules: str) -> None:
    """If one of the `modules` is not installed, tell the user to install that `extra` of ours."""
    for module in modules:
        if find_spec(module) is None:
            advice = f'in a Gobblers checkout, run: pip install ".[{extra}]"'
            raise GobblersError(f"{module} is not installed; {advice}")


def quote(value: object) -> str:
    """Input as a message shows it: in quotes, on one line, and without its middle if it is long."""
    return _SHORT.repr(str(value))


def printable(text: object) -> str:
    """Text with its control characters escaped, so that a terminal does not obey them."""
    shown = str(text)
    return shown if shown.isprintable() else "".join(map(_escaped, shown))


def _escaped(character: str) -> str:
    return character if character.isprintable() else repr(character)[1:-1]  # without the quotes


def one_line(error: BaseException) -> str:
    """The error of a compiler or a driver, shortened to fit into a message."""
    kind = "" if isinstance(error, GobblersError) else f"{type(error).__name__}: "
    return printable(textwrap.shorten(f"{kind}{error}", _LONGEST_CAUSE))


def command_line(*words: object) -> str:
    """A command for a message, quoted so that it can be pasted into this system's shell."""
    return oslex.join([printable(word) for word in words])
