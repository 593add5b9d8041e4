"""The parts of learning that a user can replace with code of their own."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from gobblers.agents.checkpoint import Model
from gobblers.agents.models import as_model
from gobblers.support.digest import digest_of
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import unknown
from gobblers.support.user_code import import_users, is_code, is_library

_REPLACED = {
    "model": ("net.",),
    "optimiser": ("learner.optimiser", "learner.learning_rate", "learner.weight_decay"),
}
_RESEMBLES = {"model": "net(work)?$", "loss": "criterion", "optimiser": "optim|opt$"}
_RESEMBLES |= {"schedule": "sched|^lr_"}
_before_running: dict[str, str] = {}  # by its later digest, that of code which keeps some state


class Recipe(NamedTuple):
    """The arguments of `train` that have these names. None stands for our own."""

    model: Model | None = None
    loss: Callable[[Any, Any], Mapping[str, Any]] | None = None
    optimiser: Callable[[Any], Any] | None = None
    schedule: Callable[[float], float] | None = None

    def digests(self) -> dict[str, str]:
        found = {name: digest_of(part) for name, part in self._asdict().items() if part is not None}
        return {name: _before_running.get(digest, digest) for name, digest in found.items()}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """What the code changes inside this block, such as a list that it logs to, is no edit."""
        before = self.digests()
        try:
            yield
        finally:
            _before_running.update({digest_of(getattr(self, k)): v for k, v in before.items()})

    def idle(self, settings: Iterable[str]) -> list[str]:
        """A sentence for each of these settings that the recipe leaves without effect."""
        return [
            f"{name} has no effect with your own {part}"
            for name in settings
            for part, replaced in _REPLACED.items()
            if name.startswith(replaced) and getattr(self, part) is not None
        ]


def _parts_in(spec: str, has_model: bool) -> dict[str, Any]:
    """The parts that a module defines. A name that resembles a missing part is refused."""
    if not is_code(spec):
        raise GobblersError(f"a recipe is named like py:FILE.py, not {quote(spec)}")
    defined = vars(import_users(spec.strip()[3:].strip()))
    defined = ({"optimiser": defined["optimizer"]} if "optimizer" in defined else {}) | defined
    missing = [part for part in Recipe._fields[has_model:] if part not in defined]
    for (name, value), part in itertools.product(defined.items(), missing):
        named = re.search(f"{part}|{_RESEMBLES[part]}", name, re.IGNORECASE)
        alike = named or get_close_matches(name, [part], cutoff=0.8)
        home = getattr(value, "__module__", "") if getattr(value, "__name__", "") == name else ""
        if alike and callable(value) and not is_library(home) and not name.startswith("_"):
            advice = f"name yours `{part}`, or set {part} = None to take ours"
            raise GobblersError(f"{quote(spec)} defines {quote(name)} but no {part}; {advice}")
    if not (parts := {name: defined[name] for name in Recipe._fields if name in defined}):
        raise GobblersError(f"{quote(spec)} defines none of {', '.join(Recipe._fields)}")
    return parts


def as_recipe(given: Mapping[str, Any] | str | None, model: Model | str | None = None) -> Recipe:
    """A recipe from a dict of its parts, or from those that `py:MODULE` defines."""
    parts = _parts_in(given, model is not None) if isinstance(given, str) else dict(given or {})
    if model is not None and parts.get("model") is not None:
        raise GobblersError("the recipe has a model, so leave the other one out")
    parts["model"] = as_model(parts.get("model") if model is None else model)
    for name, part in parts.items():
        if name not in Recipe._fields:
            raise unknown("part of a recipe", str(name), Recipe._fields)
        if not (part is None or callable(part)) or (name == "loss" and isinstance(part, type)):
            raise GobblersError(f"{name} must be a function or an instance, not {quote(part)}")
    return Recipe(**parts)
