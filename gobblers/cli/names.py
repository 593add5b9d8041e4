"""Reading the players and ladders that are typed on the command line.

A word such as `champion` may be one of our names and also a run in the current folder. Then it is
refused, and each meaning has a spelling of its own: `builtin:champion` and `./champion`.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from cyclopts import Token

from gobblers.agents.ladder import ladder_file
from gobblers.agents.net_specs import is_built_in
from gobblers.agents.saved_nets import LATEST, SNAPSHOTS
from gobblers.play.texts import meaning
from gobblers.support.errors import GobblersError, command_line, quote

_BUILT_IN = "builtin:"


def _without_prefix(word: str) -> str | None:
    """What follows `builtin:` in a word, or None if it does not begin so."""
    word = word.strip()
    return word[len(_BUILT_IN) :] if word.lower().startswith(_BUILT_IN) else None


def _ambiguous(word: str, ours: str, theirs: str) -> GobblersError:
    """The error for a word with two meanings, which are given in words."""
    spellings = f"{command_line(_BUILT_IN + word)} for ours, or {command_line(f'./{word}')}"
    return GobblersError(f"{quote(word)} is both {ours} and {theirs}; write {spellings} for yours")


def _player(word: str) -> str:
    """The SPEC that a word stands for."""
    if (name := _without_prefix(word)) is not None:
        if not is_built_in(name):
            raise GobblersError(f"there is no built-in player {quote(name)}")
        return name
    path = Path(word.strip())
    is_a_run = os.path.isfile(path / LATEST) or os.path.isdir(path / SNAPSHOTS)
    if is_built_in(word) and (is_a_run or os.path.isfile(path)):
        raise _ambiguous(word.strip(), "a built-in player", "a run or a file in this folder")
    return word


def read_spec(_kind: object, tokens: Sequence[Token]) -> str:
    """Read a flag that takes a SPEC. If it is repeated, the last counts."""
    return _player(tokens[-1].value)


def read_specs(_kind: object, tokens: Sequence[Token]) -> tuple[str, ...]:
    """Read several SPECs."""
    return tuple(_player(token.value) for token in tokens)


def read_ladder(_kind: object, tokens: Sequence[Token]) -> str:
    """Read `--ladder`. A shipped ladder may have its name in any of the game's languages."""
    word = tokens[-1].value
    if (name := _without_prefix(word)) is not None:
        if not meaning(name, "ladders"):
            raise GobblersError(f"there is no built-in ladder {quote(name)}; use default or gentle")
        return meaning(name, "ladders")
    shipped = meaning(word, "ladders")
    path = Path(word.strip())
    if shipped and (os.path.isfile(path) or os.path.isfile(ladder_file(path))):
        raise _ambiguous(word.strip(), f"the shipped ladder {shipped}", "a ladder in this folder")
    return shipped or word
