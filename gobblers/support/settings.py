"""Groups of settings, which pydantic checks. A setting is one field, with its help below it:

    blocks: Annotated[int, Field(ge=1, le=32)] = 2
    \"\"\"The number of residual blocks.\"\"\"

Its flag, its key in files and its field in a kernel's tuple all follow from that.
"""

import collections
import contextlib
import dataclasses
import difflib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

import numpy as np
import pydantic
from pydantic import Field

from gobblers.support.errors import GobblersError, quote

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]
_CONFIG = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def _as_meant(kind: Any, value: Any) -> Any:
    """A value as people type it, such as ` Muon` or `1e6`, in the form that pydantic reads."""
    while get_args(kind) and get_origin(kind) is not Literal:  # Annotated, `| None` or a tuple
        kind = get_args(kind)[0]
    if isinstance(value, list | tuple):
        return [_as_meant(kind, item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool) and kind in {int, float}:
        raise ValueError("must be a number")
    if isinstance(value, str) and kind is int:
        if re.fullmatch(r"\s*[1-9]\d{0,2}\.\d{3}\s*", value):
            raise GobblersError(f"{quote(value)} is ambiguous; write whole numbers without a point")
        return float(value) if re.fullmatch(r"[\d.]+[eE]\d\d?", value) else value
    is_choice = get_origin(kind) is Literal or kind is bool
    return value.strip().lower() if isinstance(value, str) and is_choice else value


def unknown(kind: str, name: str, known: Iterable[str]) -> GobblersError:
    """The error for a name that is none of the `known`. It suggests the nearest of those."""
    known = list(known)
    last = name.rpartition(".")[2].lstrip("-")
    near = [each for each in known if each.rpartition(".")[2].lstrip("-") == last]
    near = near or difflib.get_close_matches(name[:100], known, 1, 0.75)
    group = [each for each in known if each.rpartition(".")[0] == name.rpartition(".")[0]]
    hint = f"did you mean {' or '.join(near)}?" if near else f"use one of {', '.join(group[:30])}"
    return GobblersError(f"unknown {kind} {quote(name)}; {hint}")


@contextlib.contextmanager
def reporting_faults(name: str = "", group: Any = None) -> Iterator[None]:
    """Turn pydantic's report into a `GobblersError` about its first fault."""
    try:
        yield
    except pydantic.ValidationError as report:
        fault = report.errors()[0]
        name = name or ".".join(part for part in fault["loc"] if isinstance(part, str))
        if fault["type"] == "unexpected_keyword_argument":
            raise unknown("setting", name, flat(group())) from None
        if isinstance(cause := fault.get("ctx", {}).get("error"), GobblersError):
            raise cause from None
        wanted = re.sub("^Input should", "must", re.sub(", (unable|got) .*", "", fault["msg"]))
        raise GobblersError(f"{name} {cause or wanted}, not {quote(fault['input'])}") from None


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    lenient = pydantic.BeforeValidator(lambda value: _as_meant(kind, value))
    return pydantic.TypeAdapter(Annotated[kind, lenient])


def validated(name: str, value: Any, kind: Any) -> Any:
    """One value in its clean form, checked against a type as a setting is."""
    with reporting_faults(name):
        return _adapter(kind).validate_python(value)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Group:
    """Each subclass is a frozen pydantic dataclass, whose faults raise `GobblersError`."""

    def __init_subclass__(cls, kw_only: bool = True) -> None:
        group: Any = pydantic.dataclasses.dataclass(
            cls, frozen=True, kw_only=kw_only, config=_CONFIG
        )
        group.__init__ = reporting_faults(group=group)(group.__init__)

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _lenient(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        return _as_meant(fields_of(cls)[str(info.field_name)].annotation, value)


G = TypeVar("G", bound=Group)


def fields_of(group: Any) -> dict[str, pydantic.fields.FieldInfo]:
    return dict(group.__pydantic_fields__)


def flat(group: Any) -> dict[str, Any]:
    """The values of a group or a table and of those inside it, by names such as `learner.batch`.

    A table's keys may be in any letter case, and have hyphens for underscores.
    """
    values = {}
    for key, value in (vars(group) if isinstance(group, Group) else tidy_keys(group)).items():
        inner = flat(value) if isinstance(value, Group | Mapping) else {"": value}
        for name, each in inner.items():
            if (path := f"{key}.{name}".rstrip(".")) in values:
                raise GobblersError(f"the key {quote(path)} is given twice")
            values[path] = each
    return values


def updated(base: G, table: Mapping[str, Any]) -> G:
    """A checked copy of `base` with the changes in a table, whose keys may be nested or dotted."""
    values: dict[str, Any] = dataclasses.asdict(base)  # type: ignore[call-overload]
    for path, value in flat(table).items():
        if path not in flat(base):
            raise unknown("key", path, flat(base))
        group, _, name = path.rpartition(".")
        (values[group] if group else values)[name] = value
    return type(base)(**values)


def tidy_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table with its keys in lower case, and with underscores for their hyphens."""
    tidied = {}
    for key, value in table.items():
        if (name := str(key).strip().lower().replace("-", "_")) in tidied:
            raise GobblersError(f"the key {quote(name)} is given twice")
        tidied[name] = value
    return tidied


def flag_of(path: str, on: bool = True) -> str:
    """A setting's flag, such as `--search.look-ahead`, or the flag that turns it off."""
    group, dot, name = path.replace("_", "-").rpartition(".")
    return f"--{group}{dot}{name}" if on else f"--{group}{dot}no-{name}"


def kernel_fields(group: Group, real: Callable[[float], Any] = float) -> dict[str, Any]:
    """A group's values as kernels take them, with fractions as the type `real`.

    A choice becomes one boolean for each of its values but the first, such as `root_is_puct`.
    """
    values: dict[str, Any] = {}
    for name, field in fields_of(group).items():
        kind, value = field.annotation, getattr(group, name)
        if get_origin(kind) is Literal:
            values |= {f"{name}_is_{choice}": value == choice for choice in get_args(kind)[1:]}
        else:
            values[name] = real(value) if kind is float else value
    return values


def kernel_tuple(module: str, name: str, group: Group, *extras: str) -> Any:
    """A named tuple type for `kernel_fields` and `extras`. The kernel cache finds it by name."""
    return collections.namedtuple(name, [*kernel_fields(group), *extras], module=module)
