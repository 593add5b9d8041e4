"""Reading positions as people type or paste them, for `move` and `analyse`."""

import re
from collections.abc import Iterator

from gobblers.env.checks import States, as_states
from gobblers.env.notation import parse_undecided, tidy
from gobblers.support.errors import GobblersError
from gobblers.support.files import waiting_lines

# Text in straight or curly quotes, perhaps with the comma or semicolon that follows it in a list.
_QUOTED = re.compile("[\"'`\u2018\u201c](.*)[\"'`\u2019\u201d] ?[,;]?")


def bare_position(text: str) -> str:
    """A position without stray spaces, and without the quotes of a shell, spreadsheet or list."""
    text = tidy(text)
    quoted = _QUOTED.fullmatch(text)
    return quoted[1] if quoted else text


def waiting_positions() -> Iterator[States]:
    """The undecided positions on standard input, one a line, in batches of whatever is waiting.

    `#` starts a comment. The lines before a bad one are handed over before its error is raised.
    """
    line_number = 0
    for lines in waiting_lines():
        states = []
        fault = None
        for line in lines:
            line_number += 1
            try:
                text = bare_position(line.partition("#")[0])
                if text:
                    states.append(parse_undecided(text))
            except GobblersError as error:
                fault = GobblersError(f"line {line_number}: {error}")
                break
        if states:
            yield as_states(states)
        if fault:
            raise fault
