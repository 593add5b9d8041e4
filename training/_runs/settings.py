"""Everything that a run can be told, and the presets."""

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from gobblers._base import (
    GobblersError,
    Group,
    Range,
    Seed,
    flag_of,
    flat,
    kinds_of,
    tidy_keys,
    typed,
    updated,
)
from gobblers.agents._nets import DEFAULT_SIMULATIONS, NetShape
from gobblers.agents._search import Budget, SearchSettings
from gobblers.training._learning import LearnerSettings
from gobblers.training._selfplay import SelfPlaySettings

Preset = Literal["smoke", "default", "long", "alphazero", "gpu"]
DeviceName = Annotated[str, "{auto,cpu,cuda,cuda:N,mps}"]


class Settings(Group):
    """A training run."""

    preset: Preset = dataclasses.field(default="default", compare=False)
    """What the other settings start from. Without one, train takes gpu where a GPU is usable."""
    minutes: Annotated[float, Range(0.001, 1_000_000)] = 5.0
    """The budget of training time; start-up and compilation do not count."""
    iterations: Annotated[int | None, Range(1, 10**9)] = None
    """A budget in iterations instead. On one CPU, a seed then always gives the same weights."""
    seed: Seed = 0
    """The seed of all that is random."""
    device: DeviceName = "auto"
    """Where the net learns: cpu, cuda, cuda:N, mps, or auto for CUDA if that is usable."""
    engine: Literal["auto", "threads", "device"] = "auto"
    """Where self-play runs: in threads on the CPU, or all on the learner's device. auto takes the
    device if that is CUDA and passes a check."""
    exam: bool = False
    """Add the mistake rate against perfect play to the curves. It builds the solver's table."""
    actors: Annotated[int, Range(0, 1024)] = 0
    """Self-play actors on Ray; 0 plays in this process and needs no Ray."""
    ray_address: str | None = None
    """The Ray cluster that the actors join. Without one, a local Ray starts."""
    play_simulations: Budget = DEFAULT_SIMULATIONS
    """The search budget that the saved nets play with unless told otherwise."""
    average_symmetries: bool = False
    """Have the saved nets average their outputs over the 8 symmetries: stronger, but slower. It has
    no effect on our own net, unless with --selfplay.no-canonical."""
    net: NetShape = dataclasses.field(default_factory=NetShape)
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    selfplay: SelfPlaySettings = dataclasses.field(default_factory=SelfPlaySettings)
    learner: LearnerSettings = dataclasses.field(default_factory=LearnerSettings)

    @classmethod
    def _completed(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "preset" not in given or len(given) == len(kinds_of(cls)):
            return given
        return vars(PRESETS[typed("preset", given["preset"], Preset)]) | given

    def override(self, changes: Mapping[str, Any]) -> "Settings":
        """A validated copy with some changes, such as `{"learner.batch": 512}`.

        A budget in `minutes` replaces one in `iterations`, and a `preset` replaces everything else.
        """
        changes = tidy_keys(typed("changes", changes, Mapping))
        if "minutes" in changes and changes.setdefault("iterations", None) is not None:
            raise GobblersError("give the budget in minutes or in iterations, not both")
        return updated(Settings(preset=changes["preset"]) if "preset" in changes else self, changes)

    def _check(self) -> None:
        if self.actors > self.selfplay.games:
            raise GobblersError("there are more actors than games; raise --selfplay.games")
        if self.actors and self.engine == "device":
            raise GobblersError(
                "Ray actors run the thread engine; drop --actors or --engine device"
            )
        if self.ray_address and not self.actors:
            raise GobblersError("--ray-address needs --actors N, the number of actors to start")


def share_spent(settings: Settings, iteration: int, seconds: float) -> float:
    """The share of the budget that is spent after so many iterations and seconds."""
    if settings.iterations:
        return iteration / settings.iterations
    return seconds / (60 * settings.minutes)


def differences(base: Settings, settings: Settings) -> dict[str, Any]:
    """The values in which `settings` differ from `base`, by a name such as `learner.batch`."""
    before = flat(base) | {"preset": settings.preset}
    return {name: value for name, value in flat(settings).items() if value != before[name]}


def command_for(settings: Settings) -> str:
    """The shortest command that trains with these settings, on whatever machine."""
    preset = PRESETS[settings.preset]
    changes = differences(preset, dataclasses.replace(settings, device="auto", ray_address=None))
    if settings.iterations:
        changes.pop("minutes", None)
    elif changes.pop("iterations", 0) is None:
        changes["minutes"] = settings.minutes
    words = ["gobblers train --out DIR --preset", settings.preset]
    for name, value in (changes | {"seed": settings.seed}).items():
        words += [flag_of(name, value)] if isinstance(value, bool) else [flag_of(name), str(value)]
    return " ".join(words)


_LARGE = {  # the two large presets were measured with these
    "selfplay.blunder_iterations": 12,
    "selfplay.restarts": 0.98,
    "selfplay.random_boards": 0.3,
    "selfplay.walkers": 0.6,
    "selfplay.keep": 0.1,
    "learner.learning_rate": 0.008,
    "learner.weight_decay": 0.02,
    "learner.value_weight": 0.5,
}
_CHANGES: dict[str, dict[str, Any]] = {
    "smoke": {
        "iterations": 12,
        "net": {"width": 64, "blocks": 1},
        "selfplay": {"games": 128, "plies": 4, "simulations": 8, "blunder_iterations": 6},
        "learner": {"steps": 4, "batch": 256, "replay": 2000},
    },
    "default": {},
    "long": {
        "minutes": 115,
        "play_simulations": 3072,
        "net": {"width": 320, "blocks": 4},
        "search": {"shorten": True},
        "selfplay": {"games": 2048, "plies": 16, "simulations": 48},
        "learner": {"steps": 10, "batch": 4096, "replay": 600_000},
        **_LARGE,
    },
    # The textbook method (Silver et al., 2018), on our net and with AdamW for SGD.
    "alphazero": {
        "search": {
            "root": "puct",
            "policy_target": "visits",
            "dirichlet_weight": 0.25,
            "look_ahead": False,
            "proofs": False,
            "discount": 1,
            "backup": "mean",
            "fpu": "draw",
            "c_puct": 1.25,
            "flatten": 0,
        },
        "selfplay": {
            "games": 2048,
            "plies": 6,
            "simulations": 32,
            "sampling_plies": 30,
            "random_moves": 0,
            "blunders": 0,
            "blunder_iterations": 0,
            "restarts": 0,
            "walkers": 0,
            "end_at_proof": 0,
            "canonical": False,
            "inner_visits": 0,
            "keep": 1,
            "value_target": "result",
        },
        "learner": {
            "steps": 14,
            "optimiser": "adamw",
            "learning_rate": 0.004,
            "weight_decay": 0.02,
            "ema_decay": 0,
            "augment": False,
        },
    },
    "gpu": {
        "play_simulations": 1024,
        "net": {"width": 512, "blocks": 4},
        "selfplay": {"games": 65_536, "plies": 3, "simulations": 31, "batch": 65_536},
        "learner": {"steps": 16, "batch": 16_384, "replay": 1_000_000, "ramp_iterations": 64},
        **_LARGE,
    },
}
PRESETS = {name: updated(Settings(), table | {"preset": name}) for name, table in _CHANGES.items()}
"""The presets' settings, by name."""
