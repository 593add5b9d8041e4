"""Positions from standard input."""

from collections.abc import Iterator

from gobblers._base import GobblersError, waiting_lines
from gobblers.env._game import States, as_states, parse_undecided, tidy


def waiting_positions() -> Iterator[States]:
    """Batches of undecided states. The lines before a bad one are handed over before its error."""
    number = 0
    for lines in waiting_lines():
        states, fault = [], None
        for line in lines:
            number += 1
            try:
                if tidy(line):
                    states.append(parse_undecided(line))
            except GobblersError as error:
                fault = GobblersError(f"line {number}: {error}")
                break
        if states:
            yield as_states(states)
        if fault:
            raise fault
