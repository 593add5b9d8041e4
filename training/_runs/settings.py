"""Everything that a run can be told, and the presets."""

import dataclasses
from typing import Any

from gobblers._base import GobblersError, check_ranges
from gobblers.agents._nets import DEFAULT_SIMULATIONS, NetShape
from gobblers.agents._search import MAX_SIMULATIONS
from gobblers.training._learning import LearnerSettings
from gobblers.training._selfplay import SelfPlaySettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A training run."""

    minutes: float = 5.0
    """The budget of training time; start-up and compilation do not count."""
    iterations: int | None = None
    """A budget in iterations instead. On one CPU, a seed then always gives the same weights."""
    seed: int = 0
    """The seed of all that is random."""
    device: str = "auto"
    """Where the net learns: cpu, cuda, cuda:N, mps, or auto for the best one present."""
    exam: bool = False
    """Add the mistake rate against perfect play to the curves. It builds the solver's table."""
    actors: int = 0
    """Self-play actors on Ray; 0 plays in this process and needs no Ray."""
    ray_address: str | None = None
    """The Ray cluster that the actors join. Without one, a local Ray starts."""
    play_simulations: int = DEFAULT_SIMULATIONS
    """The search budget that the saved nets play with unless told otherwise."""
    average_symmetries: bool = False
    """Have the saved nets average their outputs over the 8 symmetries: stronger, but slower."""
    net: NetShape = dataclasses.field(default_factory=NetShape)
    selfplay: SelfPlaySettings = dataclasses.field(default_factory=SelfPlaySettings)
    learner: LearnerSettings = dataclasses.field(default_factory=LearnerSettings)

    def __post_init__(self) -> None:
        check_ranges(self, minutes=(0.001, 1_000_000), iterations=(1, 10**9), seed=(0, 2**63 - 1))
        check_ranges(self, actors=(0, 1024), play_simulations=(0, MAX_SIMULATIONS))
        if self.actors > self.selfplay.games:
            raise GobblersError("there are more actors than games; raise --selfplay.games")
        if self.ray_address and not self.actors:
            raise GobblersError("--ray-address needs --actors N, the number of actors to start")


def settings_from_dict(stored: dict[str, Any]) -> Settings:
    """The inverse of `dataclasses.asdict`."""
    groups = {"net": NetShape, "selfplay": SelfPlaySettings, "learner": LearnerSettings}
    return Settings(**stored | {name: group(**stored[name]) for name, group in groups.items()})


def _flags(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for name, value in values.items():
        flag = prefix + name.replace("_", "-")
        flags |= _flags(value, f"{flag}.") if isinstance(value, dict) else {flag: value}
    return flags


def differences(base: Settings, settings: Settings) -> dict[str, Any]:
    """Where `settings` differ from `base`, by the name of the command-line flag."""
    before, after = (_flags(dataclasses.asdict(each)) for each in (base, settings))
    return {flag: value for flag, value in after.items() if value != before[flag]}


def command_for(settings: Settings) -> str:
    """The shortest command that trains with these settings, on whatever machine."""
    settings = dataclasses.replace(settings, device="auto", ray_address=None)
    preset = min(PRESETS, key=lambda name: len(differences(PRESETS[name], settings)))
    words = ["gobblers train --out DIR --preset", preset]
    for flag, value in (differences(PRESETS[preset], settings) | {"seed": settings.seed}).items():
        group, dot, name = flag.rpartition(".")
        negation = "no-" if value is False else ""
        words.append(f"--{group}{dot}{negation}{name}")
        words += [] if isinstance(value, bool) else [str(value)]
    return " ".join(words)


PRESETS = {
    "smoke": Settings(
        iterations=12,
        net=NetShape(width=64, blocks=1),
        selfplay=SelfPlaySettings(games=128, plies=4, simulations=8),
        learner=LearnerSettings(steps=4, batch=256, replay=2000),
    ),
    "default": Settings(),
    "long": Settings(
        iterations=1000,
        play_simulations=1024,
        average_symmetries=True,
        net=NetShape(width=320, blocks=3),
        selfplay=SelfPlaySettings(games=4096, plies=3, simulations=96),
        learner=LearnerSettings(
            steps=12, batch=4096, replay=500_000, learning_rate=0.008, averaging=0.95
        ),
    ),
    "gpu": Settings(
        net=NetShape(width=512, blocks=4),
        selfplay=SelfPlaySettings(games=32_768, plies=3, simulations=64, batch=4096),
        learner=LearnerSettings(steps=32, batch=8192, replay=1_000_000, learning_rate=0.008),
    ),
}
