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

_THOUSANDS_OR_FRACTION = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")  # 20.000, by the user's country
_WITH_EXPONENT = re.compile(r"[\d.]+[eE]\d\d?")  # 1e6

# For the hint after an unknown name.
_LONGEST_COMPARED = 100  # characters, since comparing is slow
_LEAST_SIMILARITY = 0.75  # of a name that is suggested, from 0 to 1
_MOST_LISTED = 30  # names, if none is similar


# Single values.


def _plain_type(kind: Any) -> Any:
    """The type inside `Annotated`, `| None` or a tuple, such as `int` or a `Literal`."""
    while get_args(kind) and get_origin(kind) is not Literal:
        kind = get_args(kind)[0]
    return kind


def _as_meant(kind: Any, value: object) -> object:
    """A value as people type it, such as ` Muon` or `1e6`, in the form that pydantic reads."""
    kind = _plain_type(kind)
    if isinstance(value, list | tuple):
        return [_as_meant(kind, item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool) and kind in {int, float}:
        raise ValueError("must be a number")  # pydantic would take it for 0 or 1
    if not isinstance(value, str):
        return value
    if kind is int and _THOUSANDS_OR_FRACTION.fullmatch(value):
        raise GobblersError(f"{quote(value)} is ambiguous; write whole numbers without a point")
    if kind is int and _WITH_EXPONENT.fullmatch(value):
        return float(value)
    if kind is bool or get_origin(kind) is Literal:
        return value.strip().lower()
    return value


def _group_of(name: str) -> str:
    """`learner` for `learner.batch`, and an empty string for a name without a dot."""
    return name.rpartition(".")[0]


def _bare_name(name: str) -> str:
    """`batch` for `learner.batch` and for `--batch`."""
    return name.rpartition(".")[2].lstrip("-")


def _words_of(name: str) -> list[str]:
    """`learning` and `rate` for `--learner.learning-rate` and for `learner.learning_rate`."""
    return re.split("[-_]", _bare_name(name))


def _initials(name: str) -> str:
    """`lr` for `learner.learning_rate`."""
    return "".join(word[:1] for word in _words_of(name))


def _near_names(name: str, known: list[str]) -> list[str]:
    """The known names that may have been meant, by the first of several likenesses that fits."""
    words = _words_of(name[:_LONGEST_COMPARED])
    in_another_group = [each for each in known if _words_of(each) == words]
    by_initials = [each for each in known if [_initials(each)] == words and len(words[0]) > 1]
    similar = difflib.get_close_matches(
        name[:_LONGEST_COMPARED], known, n=1, cutoff=_LEAST_SIMILARITY
    )
    with_a_word_more = [each for each in known if _words_of(each) in (words[:-1], words[1:])]
    return in_another_group or similar or by_initials or with_a_word_more


def unknown(kind: str, name: str, known: Iterable[str]) -> GobblersError:
    """The error for a name that is none of the `known`. `kind` is what it names, such as "key".

    It suggests the names that may have been meant, or else lists those of its group.
    """
    known = list(known)
    near = _near_names(name, known)
    if near:
        hint = f"did you mean {' or '.join(near)}?"
    else:
        same_group = [each for each in known if _group_of(each) == _group_of(name)]
        hint = f"use one of {', '.join(same_group[:_MOST_LISTED])}"
    return GobblersError(f"unknown {kind} {quote(name)}; {hint}")


def _in_our_words(message: str) -> str:
    """From pydantic's "Input should be a number, unable to parse..." to "must be a number"."""
    without_details = re.sub(", (unable|got) .*", "", message)
    return re.sub("^Input should", "must", without_details)


@contextlib.contextmanager
def reporting_faults(name: str = "", group: "type[Group] | None" = None) -> Iterator[None]:
    """Turn pydantic's report into a `GobblersError` about its first fault.

    `name` is what the message calls the value, by default the name of its field. `group` is the
    class that the block makes an instance of, whose settings are suggested for an unknown one.
    """
    try:
        yield
    except pydantic.ValidationError as report:
        fault = report.errors()[0]
        if not name:
            name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        if group and fault["type"] == "unexpected_keyword_argument":
            raise unknown("setting", name, flat(group())) from None
        cause = fault.get("ctx", {}).get("error")  # what a validator of ours raised, if one did
        if isinstance(cause, GobblersError):
            raise cause from None
        wanted = cause or _in_our_words(fault["msg"])
        raise GobblersError(f"{name} {wanted}, not {quote(fault['input'])}") from None


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    """pydantic's checker for a type, which is slow to build."""
    lenient = pydantic.BeforeValidator(lambda value: _as_meant(kind, value))
    return pydantic.TypeAdapter(Annotated[kind, lenient])


def validated(name: str, value: object, kind: Any) -> Any:
    """One value in its clean form, checked against the type `kind` as a setting is.

    `name` is what an error calls the value.
    """
    with reporting_faults(name):
        return _adapter(kind).validate_python(value)


def checked_table(
    table: object, *, known: tuple[str, ...], required: tuple[str, ...] = ()
) -> dict[str, Any]:
    """A TOML table with tidy keys, which are all `known` and include all that are `required`."""
    tidied = tidy_keys(validated("it", table, dict))
    for key in tidied:
        if key not in known:
            raise unknown("key", key, known)
    for key in required:
        if key not in tidied:
            raise GobblersError(f"{key} is missing")
    return tidied


# Groups.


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
    def _lenient(cls, value: object, info: pydantic.ValidationInfo) -> object:
        field = fields_of(cls)[str(info.field_name)]
        return _as_meant(field.annotation, value)


G = TypeVar("G", bound=Group)


def fields_of(group: Any) -> dict[str, pydantic.fields.FieldInfo]:
    """The fields of a `Group`, or of its class, by name: each one's type, range and help."""
    return dict(group.__pydantic_fields__)


def flat(group: Any) -> dict[str, Any]:
    """The values of a group or a table and of those inside it, by names such as `learner.batch`.

    A table's keys may be in any letter case, and have hyphens for underscores.
    """
    entries = vars(group) if isinstance(group, Group) else tidy_keys(group)
    values = {}
    for key, entry in entries.items():
        if isinstance(entry, Group | Mapping):
            found = [(f"{key}.{name}", value) for name, value in flat(entry).items()]
        else:
            found = [(key, entry)]
        for dotted, value in found:
            path = dotted.rstrip(".")
            if path in values:
                raise GobblersError(f"the key {quote(path)} is given twice")
            values[path] = value
    return values


def updated(base: G, table: Mapping[str, Any]) -> G:
    """A checked copy of `base` with the changes in a table, whose keys may be nested or dotted."""
    known = flat(base)
    values: dict[str, Any] = dataclasses.asdict(base)  # type: ignore[call-overload]
    for path, value in flat(table).items():
        if path not in known:
            raise unknown("key", path, known)
        group, _, name = path.rpartition(".")
        if group:
            values[group][name] = value
        else:
            values[name] = value
    return type(base)(**values)


def tidy_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    """A table with its keys in lower case, and with underscores for their hyphens."""
    tidied = {}
    for key, value in table.items():
        name = str(key).strip().lower().replace("-", "_")
        if name in tidied:
            raise GobblersError(f"the key {quote(name)} is given twice")
        tidied[name] = value
    return tidied


def flag_of(path: str, on: bool = True) -> str:
    """A setting's flag, such as `--search.look-ahead`, or the flag that turns it off."""
    group, dot, name = path.replace("_", "-").rpartition(".")
    return f"--{group}{dot}{name}" if on else f"--{group}{dot}no-{name}"


# Groups for kernels, which take named tuples of numbers.


def kernel_fields(group: Group, real: Callable[[float], Any] = float) -> dict[str, Any]:
    """A group's values as kernels take them, with fractions as the type `real`.

    A choice becomes one boolean for each of its values but the first, such as `root_is_puct`.
    """
    values: dict[str, Any] = {}
    for name, field in fields_of(group).items():
        value = getattr(group, name)
        if get_origin(field.annotation) is Literal:
            for choice in get_args(field.annotation)[1:]:
                values[f"{name}_is_{choice}"] = value == choice
        elif field.annotation is float:
            values[name] = real(value)
        else:
            values[name] = value
    return values


def kernel_tuple(module: str, name: str, group: Group, *extras: str) -> Any:
    """A named tuple type with a group's `kernel_fields`, and then the fields `extras`.

    Assign it to `name` in `module`, since that is where the kernel cache will look for it.
    """
    return collections.namedtuple(name, [*kernel_fields(group), *extras], module=module)
