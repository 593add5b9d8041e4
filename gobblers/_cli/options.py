"""Parsing a command's flags, and the flags that several commands share."""

import contextlib
import io
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from gobblers._base import GobblersError
from gobblers.agents._players import SPECS

Options = TypeVar("Options")

PLAYER_HELP = f"One of {SPECS}."
Simulations = Annotated[
    int | None,
    tyro.conf.arg(metavar="N", help="Override a net's search budget; 0 is the bare net."),
]
LadderFile = Annotated[
    Path | None, tyro.conf.arg(metavar="FILE", help="A ladder to use instead of the shipped one.")
]
Json = Annotated[bool, tyro.conf.arg(help="Print JSON instead of tables.")]

_MAX_COMPLAINT = 180


def _first_complaint(report: str) -> str:
    """The title and first section of tyro's boxed error report, as one line."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    title, *sections = re.split(r"\n. ?[─-]{8,} ?.\n|\n", report, maxsplit=1)
    section = re.split(r"\n. ?[─-]{8,}", sections[0] if sections else "")[0]
    words = " ".join(line.strip("│| ") for line in section.splitlines()).split()
    return f"{title.strip('╭╮─+- ').lower()}: {' '.join(words)}"[:_MAX_COMPLAINT]


def parse(
    options: type[Options], command: str, arguments: list[str], default: Options | None = None
) -> Options:
    """Fill a dataclass from the command line. A mistake there becomes a one-line error."""
    report = io.StringIO()
    extras: dict[str, Any] = {} if default is None else {"default": default}
    try:
        with contextlib.redirect_stderr(report):
            parsed: Options = tyro.cli(
                options,
                prog=f"gobblers {command}",
                args=arguments,
                config=(tyro.conf.DisallowNone,),
                **extras,
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        complaint = _first_complaint(report.getvalue())
        raise GobblersError(f"{complaint} (see gobblers {command} --help)") from None
    if not 0 <= (getattr(parsed, "seed", None) or 0) < 2**63:
        raise GobblersError("--seed must be a whole number from 0 to 2**63 - 1")
    return parsed
