"""The parts of learning that a user can replace with code of their own."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from gobblers.agents.checkpoint import Model
from gobblers.agents.models import as_model, model_name
from gobblers.errors import GobblersError, quote
from gobblers.settings import unknown
from gobblers.user_code import import_users, is_code

_REPLACED = {
    "model": ("net.",),
    "optimiser": ("learner.optimiser", "learner.learning_rate", "learner.weight_decay"),
}


class Recipe(NamedTuple):
    """The arguments of `train` that have these names. None stands for our own."""

    model: Model | None = None
    loss: Callable[[Any, Any], Mapping[str, Any]] | None = None
    optimiser: Callable[[Any], Any] | None = None
    schedule: Callable[[float], float] | None = None

    def idle(self, settings: Iterable[str]) -> list[str]:
        """A sentence for each of these settings that the recipe leaves without effect."""
        return [
            f"{name} has no effect with your own {part}"
            for name in settings
            for part, replaced in _REPLACED.items()
            if name.startswith(replaced) and getattr(self, part) is not None
        ]

    def described(self) -> dict[str, str]:
        """The source of each part but the model, or else its name. It is a record, never run."""
        parts = self._asdict() | {"model": None}
        return {name: _source(part) for name, part in parts.items() if part is not None}


def _source(part: Any) -> str:
    try:
        return inspect.getsource(getattr(part, "func", part)).strip()
    except (OSError, TypeError):
        return str(model_name(part))


def as_recipe(given: Mapping[str, Any] | str | None, model: Model | str | None = None) -> Recipe:
    """A recipe from a dict of its parts, or from those that `py:MODULE` defines."""
    if isinstance(given, str):
        if not is_code(given):
            raise GobblersError(f"a recipe is named like py:FILE.py, not {quote(given)}")
        defined = vars(import_users(given.strip()[3:].strip()))
        defined = {"optimiser": defined.get("optimizer")} | defined
        parts = {name: defined[name] for name in Recipe._fields if defined.get(name) is not None}
        if not parts:
            raise GobblersError(f"{quote(given)} defines none of {', '.join(Recipe._fields)}")
    else:
        parts = dict(given or {})
    if model is not None and parts.get("model") is not None:
        raise GobblersError("the recipe has a model, so leave the other one out")
    parts["model"] = as_model(parts.get("model") if model is None else model)
    for name, part in parts.items():
        if name not in Recipe._fields:
            raise unknown("part of a recipe", str(name), Recipe._fields)
        if part is not None and not callable(part):
            raise GobblersError(f"{name} must be a function, not {quote(part)}")
    return Recipe(**parts)
