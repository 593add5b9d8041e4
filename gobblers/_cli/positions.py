"""Positions from standard input. A `#` starts a comment."""

import re
from collections.abc import Iterator

from gobblers._base import GobblersError, waiting_lines
from gobblers.env._game import States, as_states, parse_undecided, tidy

_QUOTED = re.compile("[\"'`\u2018\u201c](.*)[\"'`\u2019\u201d] ?[,;]?")


def unquoted(text: str) -> str:
    """A position without the quotes that a shell, a spreadsheet or a list of strings puts on it."""
    match = _QUOTED.fullmatch(text)
    return match[1] if match else text


def waiting_positions() -> Iterator[States]:
    """Batches of undecided states. The lines before a bad one are handed over before its error."""
    number = 0
    for lines in waiting_lines():
        states, fault = [], None
        for line in lines:
            number += 1
            try:
                if text := unquoted(tidy(line.partition("#")[0])):
                    states.append(parse_undecided(text))
            except GobblersError as error:
                fault = GobblersError(f"line {number}: {error}")
                break
        if states:
            yield as_states(states)
        if fault:
            raise fault
