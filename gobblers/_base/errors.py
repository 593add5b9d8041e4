"""The one error type for bad input, and how input is quoted in it."""

from importlib.util import find_spec

QUOTE_LIMIT = 120


class GobblersError(ValueError):
    """Something the user can mend. The message is one line that names the cause."""


def quote(text: object) -> str:
    """Show input in a message: on one line, control characters escaped, and short."""
    shown = repr(str(text)[: QUOTE_LIMIT + 1])
    return shown if len(shown) <= QUOTE_LIMIT else shown[:QUOTE_LIMIT] + "...'"


def quote_path(path: object) -> str:
    """Like `quote`, but a long path keeps its end, where the file's name is."""
    text = str(path)
    return quote(text if len(text) < QUOTE_LIMIT - 2 else "..." + text[10 - QUOTE_LIMIT :])


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error with an install hint unless the modules of an optional extra are present."""
    for module in modules:
        if find_spec(module) is None:
            raise GobblersError(
                f'{module} is not installed; in a Gobblers checkout, run: pip install ".[{extra}]"'
            )
