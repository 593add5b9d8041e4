"""One validator for every group of settings, whether it comes from a file, flags or Python."""

import dataclasses
import difflib
import math
import numbers
import textwrap
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np

from gobblers._base.errors import GobblersError, described, quote

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def unknown(kind: str, name: str, known: Iterable[str], prefix: str = "") -> GobblersError:
    """The error for a name that is none of the `known`, with the nearest of those."""
    known = list(known)
    near = difflib.get_close_matches(name[:100], known, 1)
    listed = textwrap.shorten(", ".join(name for name in known if "." not in name), 160)
    hint = f"did you mean {prefix}{near[0]}?" if near else f"use one of {listed}"
    return GobblersError(f"unknown {kind} {quote(prefix + name)}; {hint}")


def tidy_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table whose keys may be in any letter case, and have hyphens for underscores."""
    tidied = {}
    for key, value in table.items():
        if (name := str(key).strip().lower().replace("-", "_")) in tidied:
            raise GobblersError(f"the key {quote(name)} is given twice")
        tidied[name] = value
    return tidied


def _plain(value: Any, kind: Any) -> Any:
    """`value` as an instance of `kind`, or `dataclasses.MISSING` if it is something else."""
    if isinstance(value, np.generic):
        value = value.item()
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if typing.get_origin(kind) is Literal:
        if isinstance(value, str) and value.strip().lower() in typing.get_args(kind):
            return value.strip().lower()
    elif kind is bool:
        if isinstance(value, int) and value in {0, 1}:
            return bool(value)
    elif kind is int:
        if number and value % 1 == 0:
            return int(value)
    elif kind is float:
        if number:
            return math.inf if abs(value) > 1e300 else float(value)  # which no range admits
    elif isinstance(value, kind):
        return value
    return dataclasses.MISSING


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` in its clean form, or an error that names the type that is wanted."""
    if isinstance(kind, types.UnionType):  # only ever `X | None`
        return None if value is None else typed(name, value, typing.get_args(kind)[0])
    if (plain := _plain(value, kind)) is not dataclasses.MISSING:
        return plain
    if typing.get_origin(kind) is Literal:
        raise GobblersError(
            f"{name} must be {' or '.join(typing.get_args(kind))}, not {quote(value)}"
        )
    wanted = _KINDS.get(kind) or f"a {kind.__name__}"
    raise GobblersError(f"{name} must be {wanted}, not {described(value)}")


def _fields(group: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(group)}


def _is_group(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Group)


def _paths(group: type, prefix: str = "") -> list[str]:
    paths = []
    for name, kind in _fields(group).items():
        paths += [prefix + name, *(_paths(kind, f"{prefix}{name}.") if _is_group(kind) else ())]
    return paths


class Group:
    """The base of a frozen dataclass of settings, which may hold further groups.

    It refuses unknown keys and wrong types. A subclass adds its limits in `_check`.
    """

    def __new__(cls, *_: Any, **given: Any) -> Self:
        for name in given.keys() - _fields(cls).keys():
            raise unknown("setting", name, _paths(cls))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, kind in _fields(type(self)).items():
            object.__setattr__(self, name, typed(name, getattr(self, name), kind))
        self._check()

    def _check(self) -> None:
        """Refuse values of the right type that make no sense."""

    def _within(self, **ranges: tuple[float, float]) -> None:
        for name, (lowest, highest) in ranges.items():
            value = getattr(self, name)
            if value is not None and not lowest <= value <= highest:  # NaN is in no range
                raise GobblersError(f"{name} must be {lowest:,} to {highest:,}, not {quote(value)}")


Settled = typing.TypeVar("Settled", bound=Group)


def updated(base: Settled, table: Any, root: type | None = None, prefix: str = "") -> Settled:
    """`base` with the changes in a table, such as one read from TOML or JSON."""
    if not isinstance(table, Mapping):
        raise GobblersError(f"{prefix[:-1] or 'settings'} must be a table, not {quote(table)}")
    changes, root = tidy_keys(table), root or type(base)
    for name, value in changes.items():
        kind = _fields(type(base)).get(name)
        if kind is None:  # the right key may stand in another table
            elsewhere = [path for path in _paths(root) if path.rpartition(".")[2] == name]
            if elsewhere:
                where = " or ".join(elsewhere)
                raise GobblersError(f"unknown key {quote(prefix + name)}; did you mean {where}?")
            raise unknown("key", name, _paths(type(base)), prefix)
        if _is_group(kind):
            changes[name] = updated(getattr(base, name), value, root, f"{prefix}{name}.")
    try:
        changed: Settled = dataclasses.replace(typing.cast(Any, base), **changes)
    except GobblersError as error:
        raise GobblersError(f"{prefix}{error}") from None
    return changed


def whole_number(name: str, value: Any, lowest: int, highest: int) -> int:
    """An argument that must be a whole number within a range."""
    number: int = typed(name, value, int)
    if not lowest <= number <= highest:
        raise GobblersError(f"{name} must be {lowest:,} to {highest:,}, not {quote(value)}")
    return number


def check_seed(seed: Any) -> int:
    """A seed, which numpy wants whole and not negative."""
    if (number := typed("seed", seed, int)) < 0:
        raise GobblersError(f"seed must not be negative, as {quote(seed)} is")
    return int(number)
