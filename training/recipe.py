"""The parts of learning that a user can replace with code of their own."""

import contextlib
import re
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from gobblers.agents.checkpoint import Model
from gobblers.agents.models import as_model
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import unknown
from gobblers.support.user_code import import_users, is_code, is_library
from gobblers.training.loss import Batch

Loss = Callable[[Any, Batch], Mapping[str, Any]]
Optimiser = Callable[[Any], Any]
Schedule = Callable[[float], float]

# The settings that a part of the user's own leaves without effect, by how their names begin.
_REPLACED = {
    "model": ("net.",),
    "optimiser": ("learner.optimiser", "learner.learning_rate", "learner.weight_decay"),
}
# The words by which people name each part.
_SYNONYMS = {
    "model": {"model", "net", "network"},
    "loss": {"loss", "losses", "criterion"},
    "optimiser": {"optimiser", "optimizer", "optim", "opt"},
    "schedule": {"schedule", "scheduler", "sched", "lr"},
}
_MISSPELLING = 0.8  # how alike two names must be, from 0 to 1
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # in snake_case and in CamelCase
_digests_before_running: dict[str, str] = {}  # by the digest after, of code that keeps some state


class Recipe(NamedTuple):
    """The arguments of `train` that have these names. None stands for our own."""

    model: Model | None = None
    loss: Loss | None = None
    optimiser: Optimiser | None = None
    schedule: Schedule | None = None

    def digests(self) -> dict[str, str]:
        """A digest of each of the user's parts, as it was before it first ran."""
        digests = {}
        for name, part in self._asdict().items():
            if part is not None:
                digest = digest_of(part)
                digests[name] = _digests_before_running.get(digest, digest)
        return digests

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """What the code changes inside this block, such as a list that it logs to, is no edit."""
        before = self.digests()
        try:
            yield
        finally:
            for name, digest in before.items():
                _digests_before_running[digest_of(getattr(self, name))] = digest

    def idle(self, settings: Iterable[str]) -> list[str]:
        """A sentence for each of these settings that the recipe leaves without effect."""
        return [
            f"{name} has no effect with your own {part}"
            for name in settings
            for part, replaced in _REPLACED.items()
            if name.startswith(replaced) and getattr(self, part) is not None
        ]


def _resembles(name: str, value: Any, part: str) -> bool:
    """Whether a name was likely meant for a part: it has a word for it, or misspells it."""
    words = {word.lower() for word in _WORD.findall(name)}
    if not words.isdisjoint(_SYNONYMS[part]):
        return True
    if part == "model" and hasattr(value, "forward"):  # such as a class `Resnet` or `Mymodel`
        return name.lower().endswith(tuple(_SYNONYMS[part]))
    return bool(get_close_matches(name, [part], cutoff=_MISSPELLING))


def _could_be_a_part(name: str, value: Any) -> bool:
    """Whether something is the user's own public callable, unlike a library's that they import."""
    if name.startswith("_") or not callable(value):
        return False
    has_its_own_name = getattr(value, "__name__", "") == name
    return not (has_its_own_name and is_library(getattr(value, "__module__", "")))


def _names_in(thing: Any) -> set[str]:
    """The names that a function's code mentions, or the methods of a class or of an instance."""
    if isinstance(thing, types.CodeType):
        inner = (each for each in thing.co_consts if isinstance(each, types.CodeType))
        return set(thing.co_names).union(*map(_names_in, inner))
    if isinstance(thing, types.FunctionType):
        return _names_in(thing.__code__)
    members = vars(thing if isinstance(thing, type) else type(thing)).values()
    return set().union(*(_names_in(m) for m in members if isinstance(m, types.FunctionType)))


def _in_use(defined: Mapping[str, Any]) -> set[str]:
    """The names of a module's parts, and of the helpers that those use."""
    used: set[str] = set()
    waiting = set(Recipe._fields)
    while waiting := (waiting & defined.keys()) - used:
        used |= waiting
        waiting = set().union(*(_names_in(defined[name]) for name in waiting))
    return used


def _refuse_near_misses(spec: str, defined: Mapping[str, Any], missing: list[str]) -> None:
    """A file with a `loss_fn` and no `loss` would else train with our loss, in silence."""
    in_use = _in_use(defined)
    for name, value in defined.items():
        if name in in_use or not _could_be_a_part(name, value):
            continue
        for part in missing:
            if _resembles(name, value, part):
                advice = f"name yours `{part}`, or set {part} = None to take ours"
                raise GobblersError(f"{quote(spec)} defines {quote(name)} but no {part}; {advice}")


def _parts_in(spec: str, *, has_model: bool) -> dict[str, Any]:
    """The parts that the module `py:MODULE` defines. With `has_model`, it need define none."""
    if not is_code(spec):
        raise GobblersError(f"a recipe is named like py:FILE.py, not {quote(spec)}")
    _, _, where = spec.partition(":")
    defined = dict(vars(import_users(where.strip())))
    if "optimizer" in defined:
        defined.setdefault("optimiser", defined["optimizer"])

    parts = {name: defined[name] for name in Recipe._fields if name in defined}
    missing = [name for name in Recipe._fields if name not in parts]
    if has_model and "model" in missing:
        missing.remove("model")
    _refuse_near_misses(spec, defined, missing)
    if not parts:
        raise GobblersError(f"{quote(spec)} defines none of {', '.join(Recipe._fields)}")
    return parts


def as_recipe(given: Mapping[str, Any] | str | None, model: Model | str | None = None) -> Recipe:
    """A recipe from a dict of its parts, or from those that `py:MODULE` defines, and a `model`."""
    if isinstance(given, str):
        parts = _parts_in(given, has_model=model is not None)
    else:
        parts = dict(given or {})
    if model is not None and parts.get("model") is not None:
        raise GobblersError("the recipe has a model, so leave the other one out")
    parts["model"] = as_model(parts.get("model") if model is None else model)

    for name, part in parts.items():
        if name not in Recipe._fields:
            raise unknown("part of a recipe", str(name), Recipe._fields)
        is_loss_class = name == "loss" and isinstance(part, type)
        if is_loss_class or not (part is None or callable(part)):
            wanted = "a function or a module's instance" if name == "loss" else "a function"
            raise GobblersError(f"{name} must be {wanted}, not {quote(part)}")
    return Recipe(**parts)
