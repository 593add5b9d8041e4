"""Everything that a run can be told, grouped by phase, and the presets."""

import dataclasses
from typing import Any, Literal

from gobblers.agents._checkpoint import DEFAULT_SIMULATIONS, MAX_SIMULATIONS, NetShape
from gobblers.env._errors import GobblersError, quote


def _check(settings: object, **ranges: tuple[float, float]) -> None:
    for name, (lowest, highest) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not lowest <= value <= highest:  # NaN is in no range
            flag = name.replace("_", "-")
            raise GobblersError(f"{flag} must be {lowest:,} to {highest:,}, not {quote(value)}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfPlaySettings:
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: int = 2048
    """Games under way at once."""
    plies: int = 6
    """Plies that each game advances in an iteration."""
    simulations: int = 32
    """The search budget for each move."""
    batch: int = 512
    """Positions in one call of the net."""
    random_moves: float = 0.5
    """The share of moves drawn from those that allow no win on the next ply."""
    blunders: float = 0.02
    """The share of moves drawn from all legal ones, so that the net meets wins on the spot."""
    blunder_iterations: int = 12
    """Iterations over which that share falls from all moves. The net first learns to finish."""
    restarts: float = 0.25
    """The share of games that start where the search recently disagreed with the net."""
    keep: float = 0.05
    """The chance of keeping a position that the net already knows. Surprise raises it to 1."""
    later_values: float = 0.0
    """How far a value target leans on later plies (TD lambda); 0 is the search's value alone."""

    def __post_init__(self) -> None:
        _check(self, games=(1, 1 << 20), plies=(1, 1000), simulations=(1, MAX_SIMULATIONS))
        _check(self, batch=(1, 1 << 20), random_moves=(0, 1), blunders=(0, 1), restarts=(0, 1))
        _check(self, keep=(0.01, 1), later_values=(0, 1), blunder_iterations=(0, 10**9))


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    """How the net learns from the games."""

    steps: int = 14
    """Gradient steps in an iteration. Under --minutes it takes from a quarter to twice as many,
    so as to finish with self-play."""
    batch: int = 2048
    """Positions in a step."""
    replay: int = 200_000
    """Positions that the replay buffer holds."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """What updates the weight matrices."""
    learning_rate: float = 0.012
    """The peak rate. It warms up, then falls in a line to nearly 0 at the end of the budget."""
    weight_decay: float = 0.02
    """Decoupled weight decay on the matrices."""
    value_weight: float = 1.0
    """The value loss's weight beside the policy's."""
    averaging: float = 0.85
    """How much of the running average of the weights each iteration keeps. The average plays."""
    augment: bool = True
    """Turn each sampled position by a random symmetry."""

    def __post_init__(self) -> None:
        _check(self, steps=(1, 100_000), batch=(1, 1 << 20), replay=(1, 100_000_000))
        _check(self, learning_rate=(0, 1e9), weight_decay=(0, 1), value_weight=(0, 100))
        _check(self, averaging=(0, 0.9999))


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
        _check(self, minutes=(0.001, 1_000_000), iterations=(1, 10**9), seed=(0, 2**63 - 1))
        _check(self, actors=(0, 1024), play_simulations=(0, MAX_SIMULATIONS))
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
