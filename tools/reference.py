"""Writes `docs/reference.md` from the docstrings of the public names. `make docs` calls it."""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from docstring_parser import attrdoc

from gobblers.support.settings import Group, fields_of

PAGE = Path(__file__).resolve().parent.parent / "docs/reference.md"
_DETAILS = Path(__file__).with_name("reference-details.md")  # the sections before the API's
_INTRODUCTION = (
    "This page is for looking things up: first the stored formats and the protocols, and then "
    "every public name and setting. `make docs` writes it from `tools/reference-details.md` and "
    "the docstrings."
)
MODULES = {  # with their public names; a package's are those that it passes on
    "gobblers.env": (),
    "gobblers.env.aec": ("env", "raw_env"),
    "gobblers.env.sb3": ("make_vec_env",),
    "gobblers.agents": (),
    "gobblers.agents.network": ("Canonical", "Features", "Net"),
    "gobblers.training": (),
    "gobblers.training.evaluation": (),
    "gobblers.training.evaluation.plots": ("plot_ladder", "plot_people"),
}
_CONSTANTS = {  # which can have no docstring
    "ACTION_IMAGE": "`[symmetry, action]`: where an action goes under each of the 8 symmetries.",
    "Evaluator": "The type of a function from states `[N]` to logits `[N, 108]` and values `[N]`.",
    "PRESETS": "The presets' `Settings`, by name.",
}


def _call(name: str, function: Any) -> str:
    """A signature with its defaults and without its types."""
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{signature.replace(parameters=plain, return_annotation=signature.empty)}`"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _field_docs(kind: type) -> dict[str, str]:
    """The docstring under each field."""
    found = attrdoc.AttributeDocstrings().get_attr_docs(kind)
    return {name: _one_line(text) for name, (text, *_) in found.items()}


def _field(kind: type, field: dataclasses.Field[Any], text: str) -> str:
    facts = []
    if issubclass(kind, Group):
        info = fields_of(kind)[field.name]
        limits = {
            name: limit
            for each in info.metadata
            for name, limit in dataclasses.asdict(each).items()
        }
        if "le" in limits:
            facts.append(f"{limits['ge']:,} to {limits['le']:,}")
        if get_origin(info.annotation) is Literal:
            facts.append(", ".join(get_args(info.annotation)))
        if isinstance(info.annotation, type) and issubclass(info.annotation, Group):
            facts.append(f"a `{info.annotation.__name__}`")
    if field.default is not dataclasses.MISSING:
        facts.append(f"default `{field.default!r}`")
    detail = f" ({'; '.join(facts)})" if facts else ""
    return f"- `{field.name}`{detail} {text}".rstrip()


def _members(kind: type) -> Iterator[str]:
    if not dataclasses.is_dataclass(kind):
        yield from (f"- `{name}` {text}" for name, text in _field_docs(kind).items())
    else:
        texts = _field_docs(kind)
        yield from (
            _field(kind, field, texts.get(field.name, "")) for field in dataclasses.fields(kind)
        )
    ours = [base for base in kind.__mro__ if base.__module__.startswith("gobblers")]
    for name in dict.fromkeys(name for base in ours for name in vars(base) if name[0] != "_"):
        member = getattr(kind, name, None)
        if isinstance(member, property | functools.cached_property):
            yield f"- `{name}` {_one_line(member.__doc__)}"
        elif inspect.isroutine(member):
            yield f"- {_call(name, member)} {_one_line(inspect.getdoc(member))}".rstrip()


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if name in _CONSTANTS:
        yield _CONSTANTS[name]
        return
    assert value.__doc__, f"{name} has no docstring"
    own = inspect.isclass(value) and "__init__" in vars(value) and name != "Player"
    if inspect.isfunction(value) or (own and not dataclasses.is_dataclass(value)):
        yield _call(name, value)
    yield inspect.cleandoc(value.__doc__)
    if inspect.isclass(value) and (members := "\n".join(_members(value))):
        yield members


def public_names(module: ModuleType) -> list[str]:
    """The names that the reference shows under a module."""
    passed_on = [k for k, v in vars(module).items() if k[0] != "_" and not inspect.ismodule(v)]
    names: Any = MODULES[module.__name__] or getattr(module, "__all__", passed_on)
    return sorted(names, key=lambda name: (not name.isupper(), name))


def page() -> str:
    """The whole reference. A name that two modules offer stands under the first."""
    parts = ["# Reference", _INTRODUCTION, _DETAILS.read_text().strip()]
    seen = set()
    for module in map(importlib.import_module, MODULES):
        parts += [f"## {module.__name__}", inspect.cleandoc(module.__doc__ or "")]
        if repeated := [name for name in public_names(module) if name in seen]:
            parts.append(f"It also offers {', '.join(f'`{name}`' for name in repeated)}.")
        for name in (name for name in public_names(module) if name not in repeated):
            parts += _entry(name, getattr(module, name))
            seen.add(name)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
