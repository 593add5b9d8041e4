"""The arms of a comparison: their names, their settings at each point of a grid, and their code."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.parcels import packed
from gobblers.support.settings import flat, tidy_keys, unknown
from gobblers.training.config import Settings, changes_of, merged
from gobblers.training.idle_settings import idle_settings

if TYPE_CHECKING:
    from gobblers.training.experiments.scorecard import Scorecard

GivenArm: TypeAlias = "Settings | Mapping[str, Any] | Callable[[Scorecard, int], object] | str"
MAX_ARMS = 1000
_FOLDER_NAME = re.compile(r"\w([\w .,+=()-]{0,199}[\w)])?")
# These change nothing that a comparison measures.
_UNMEASURED = {
    "exam": "it only adds a curve",
    "play_simulations": "all nets are examined at --simulations and --budgets",
}


@dataclasses.dataclass(frozen=True)
class ArmPlan:
    """What one arm is to train."""

    name: str
    settings: Settings | None  # None if the arm is a function
    code: bytes  # pickled: that function or its SPEC, or else the arm's recipe and model
    point: dict[str, Any] = dataclasses.field(default_factory=dict)  # its values in the grid
    named: frozenset[str] = frozenset()  # the settings that the user gave, and no default

    def seeds(self, count: int) -> range:
        """The seeds that it trains on."""
        first = self.settings.seed if self.settings else 0
        return range(first, first + count)


def _axes_of(grid: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    axes = {key: list(itertools.islice(row, MAX_ARMS + 1)) for key, row in tidy_keys(grid).items()}
    if "seed" in axes:
        raise GobblersError("the seed is no part of a grid; --seeds says how many")
    if not 1 <= math.prod(map(len, axes.values())) <= MAX_ARMS:
        raise GobblersError(f"a grid must have 1 to {MAX_ARMS:,} combinations")
    return axes


def _on_the_grid(
    name: str, changes: dict[str, Any], axes: dict[str, list[Any]], code: bytes
) -> Iterator[ArmPlan]:
    """One arm at each point of the grid."""
    for values in itertools.product(*axes.values()):
        all_changes = merged(changes, dict(zip(axes, values, strict=True)))
        settings = Settings().override(all_changes)
        clean = flat(settings)
        point = {key: clean[key] for key in axes if key in clean}
        suffix = "".join(f",{key}={value}".replace(":", "-") for key, value in point.items())
        yield ArmPlan(name + suffix, settings, code, point, frozenset(all_changes))


def _refuse_idle_axes(plans: list[ArmPlan]) -> None:
    """An axis without effect at any point would only train the same run several times."""
    idle = [_UNMEASURED | idle_settings(plan.settings) for plan in plans if plan.settings]
    for key in plans[0].point:
        if all(key in reasons for reasons in idle):
            raise GobblersError(f"the grid's {key} has no effect, since {idle[0][key]}")


def _check_names(plans: list[ArmPlan]) -> None:
    for plan in plans:
        if not _FOLDER_NAME.fullmatch(plan.name):
            raise GobblersError(f"an arm names a folder, so it cannot be called {quote(plan.name)}")
    if not plans or len({plan.name.lower() for plan in plans}) < len(plans):
        raise GobblersError("compare needs some arms, each with a name of its own")


def planned(
    arms: Mapping[str, GivenArm],
    *,
    grid: Mapping[str, Iterable[Any]],
    models: Mapping[str, Any],
    recipes: Mapping[str, Any],
    device: str | None,
) -> list[ArmPlan]:
    """The arms that `compare` was given, with those of settings at each point of the grid."""
    for name in {*models, *recipes}:
        if name not in arms:
            raise unknown("arm", str(name), arms)
    axes = _axes_of(grid)
    plans = []
    for name, arm in arms.items():
        with prefixed(f"in the arm {quote(name)}, "):
            if callable(arm) or isinstance(arm, str):
                if name in models or name in recipes:
                    raise GobblersError("the function trains by itself, so it takes no recipe")
                plans.append(ArmPlan(name, settings=None, code=packed("its function", arm)))
                continue
            changes = changes_of(arm) if isinstance(arm, Settings) else flat(arm)
            if device:
                changes["device"] = device
            code = packed("its code", (recipes.get(name), models.get(name)))
            on_the_grid = list(_on_the_grid(name, changes, axes, code))
            _refuse_idle_axes(on_the_grid)
            plans += on_the_grid
    _check_names(plans)
    if axes and not any(plan.settings for plan in plans):
        raise GobblersError("the grid has no effect, since every arm is a function")
    return plans
