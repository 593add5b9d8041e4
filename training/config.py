"""Every setting of a training run, and settings files.

A new setting is one field of one of these classes, with its help below it. The search's settings
are in `agents/mcts/settings.py`, and the presets in `presets.toml`.
"""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field
from pydantic_core import ArgsKwargs

from gobblers.agents.checkpoint import DEFAULT_SIMULATIONS, NetShape
from gobblers.agents.mcts.settings import MAX_SIMULATIONS, SearchSettings, Simulations
from gobblers.env.rules import PLY_LIMIT
from gobblers.support import migrations
from gobblers.support.errors import GobblersError, prefixed, quote
from gobblers.support.files import AnyPath, check_version, read_toml, user_path
from gobblers.support.settings import (
    Group,
    Seed,
    Share,
    fields_of,
    flag_of,
    flat,
    updated,
    validated,
)

Preset = Literal["smoke", "default", "long", "alphazero", "gpu"]
ReplaySize = Annotated[int, Field(ge=1, le=100_000_000)]


class SelfPlaySettings(Group):
    """How games are played. An iteration searches `games` times `plies` positions."""

    games: Annotated[int, Field(ge=1, le=1 << 20)] = 1024
    """The number of games under way at once. If train is given neither this nor the learner's
    sizes, those of the default preset grow with the cores."""
    plies: Annotated[int, Field(ge=1, le=1000)] = 8
    """The plies that each game advances in an iteration."""
    simulations: Annotated[int, Field(ge=1, le=MAX_SIMULATIONS)] = 96
    """The search budget for each move."""
    batch: Annotated[int, Field(ge=1, le=1 << 20)] = 512
    """The most positions in one call of the net. The device engine searches so many games at a
    time, and a thread with a model of your own twice as many."""
    sampling_plies: Annotated[int, Field(ge=0, le=PLY_LIMIT)] = 60
    """In this many first plies of a game the search samples its move; later it plays its best."""
    random_moves: Share = 0.7
    """The share of moves that are drawn at random from those that allow no win on the next ply
    (epsilon-greedy exploration)."""
    blunders: Share = 0.02
    """The share of moves that are drawn at random from all legal ones."""
    restarts: Share = 0.987
    """The share of games that restart near an earlier position that looked even, instead of on the
    empty board. Walkers always do."""
    scatter: Annotated[int, Field(ge=0, le=1000)] = 2
    """How many pieces a restart moves to random places, so that the game is a new one. With 0 a
    game restarts on the very position, and there are no walkers."""
    random_boards: Share = 0.1
    """The share of restarts that begin on a random board, where the net meets immediate wins."""
    walkers: Share = 0.6
    """The share of the games under way that are walkers. A walker plays no move and restarts after
    every search, so it reaches hard boards that games seldom do. There are none if scatter is 0, or
    if the value target is the game's result."""
    end_at_proof: Share = 1.0
    """The chance that a game ends at a position whose result the search has proven."""
    canonical: bool = True
    """Have train show the net each board in only one of its 8 orientations, so that it has less to
    learn. Then learner.augment and average_symmetries have no effect. A model of your own that has
    learned in all 8 goes on in those."""
    inner_visits: Simulations = 4
    """The visits at which a node below the root may become a sample too, as a proven one may. With
    0, or if the value target is the game's result, only roots are samples."""
    keep: Annotated[float, Field(ge=0.01, le=1)] = 0.1
    """The chance that a searched position becomes a sample if the net already agrees with the
    search. The more they disagree, the nearer that chance is to 1."""
    value_target: Literal["search", "result"] = "search"
    """What the value output learns: the search's value, or the game's result."""
    td_lambda: Share = 0.0
    """How far a value target leans on later plies, as in TD(lambda). With 0 it does not."""


class LearnerSettings(Group):
    """How the net learns from the games."""

    steps: Annotated[int, Field(ge=1, le=100_000)] = 9
    """The gradient steps in an iteration. In a run of so many minutes the learner takes from a
    quarter to twice as many, so as to finish together with self-play."""
    batch: Annotated[int, Field(ge=1, le=1 << 20)] = 3072
    """The samples in one gradient step."""
    replay: ReplaySize = 300_000
    """The samples that the replay buffer holds."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """The optimiser of the weight matrices. AdamW always updates the biases."""
    learning_rate: Annotated[float, Field(ge=0, le=10**9)] = 0.02
    """The peak learning rate. It warms up, then falls linearly to nearly 0 at the run's end."""
    weight_decay: Share = 0.12
    """The decoupled weight decay of the weight matrices."""
    value_weight: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight of the value loss, where the policy loss has 1."""
    ema_decay: Annotated[float, Field(ge=0, le=0.9999)] = 0.75
    """The net that plays is a moving average (EMA) of the weights, with this decay an iteration."""
    augment: bool = True
    """Show a sample in another symmetry each time. This has no effect on a net in the canonical
    orientation."""
    graph_own_code: bool = False
    """On a GPU, replay the gradient step as a CUDA graph even if it runs a model or a loss of your
    own. That is faster, but a graph repeats tensor operations only, and no Python."""


class Settings(Group):
    """All the settings of a training run."""

    preset: Preset = dataclasses.field(default="default", compare=False)
    """The preset that the other settings start from. By default train takes gpu if it can."""
    minutes: Annotated[float, Field(ge=0.001, le=1_000_000)] = 5.0
    """The run's length in minutes of training. Start-up and compilation do not count."""
    iterations: Annotated[int | None, Field(ge=1, le=10**9)] = None
    """A length in iterations instead of minutes. On one CPU a seed then fixes the weights."""
    seed: Seed = 0
    """The seed of every random choice in the run."""
    device: str = "auto"
    """Where the net learns: cpu, cuda, cuda:N, mps, or auto for CUDA if that is usable."""
    engine: Literal["auto", "threads", "device"] = "auto"
    """Where self-play runs: in threads on the CPU, or all on the learner's device. auto takes the
    device if that is CUDA and passes a check."""
    exam: bool = False
    """Add the mistake rate against perfect play to the curves. It builds the solver's table."""
    actors: Annotated[int, Field(ge=0, le=1024)] = 0
    """The number of self-play actors on Ray. With 0, self-play runs in this process."""
    ray_address: str | None = None
    """The Ray cluster that the actors join. Without one, a local Ray starts."""
    play_simulations: Simulations = DEFAULT_SIMULATIONS
    """The search budget that the saved nets play with unless told otherwise."""
    average_symmetries: bool = False
    """Have the saved nets average their outputs over the 8 symmetries, which is stronger but
    slower. This has no effect on a net in the canonical orientation."""
    net: NetShape = dataclasses.field(default_factory=NetShape)
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    selfplay: SelfPlaySettings = dataclasses.field(default_factory=SelfPlaySettings)
    learner: LearnerSettings = dataclasses.field(default_factory=LearnerSettings)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        """`Settings(preset=..., ...)` is that preset with an `override` of the other arguments."""
        named = given.kwargs or {}
        is_complete = len(named) == len(fields_of(cls))  # as a copy is
        if "preset" not in named or is_complete:
            return given
        preset = PRESETS[validated("preset", named["preset"], Preset)]
        changes = {name: value for name, value in named.items() if name != "preset"}
        return ArgsKwargs((), dict(vars(preset.override(changes))))

    def override(self, changes: Mapping[str, Any]) -> "Settings":
        """A validated copy with some changes, such as `{"learner.batch": 512}`.

        A length in `minutes` replaces one in `iterations`, and a `preset` replaces everything else.
        """
        changes = flat(changes)
        if "minutes" in changes:
            if changes.get("iterations") is not None:
                raise GobblersError("give the run's length in minutes or in iterations, not both")
            changes["iterations"] = None
        base = Settings(preset=changes["preset"]) if "preset" in changes else self
        return updated(base, changes)

    def share_spent(self, iteration: int, seconds: float) -> float:
        """The share of the run's length that is over after so many iterations and seconds."""
        return iteration / self.iterations if self.iterations else seconds / (60 * self.minutes)

    def __post_init__(self) -> None:
        if self.actors > self.selfplay.games:
            raise GobblersError("there are more actors than games; raise --selfplay.games")
        if self.actors and self.engine == "device":
            raise GobblersError("actors run the thread engine; drop --actors or --engine device")
        if self.ray_address and not self.actors:
            raise GobblersError("--ray-address needs --actors N, the number of actors to start")


def differences(base: Group, settings: Group) -> dict[str, Any]:
    """The values in which `settings` differ from `base`, by a name such as `learner.batch`."""
    before = flat(base)
    now = flat(settings)
    now.pop("preset", None)
    return {name: value for name, value in now.items() if value != before[name]}


def changes_of(settings: Settings) -> dict[str, Any]:
    """The preset and the fewest changes to it that give these settings, as a file would hold."""
    changes = differences(PRESETS[settings.preset], settings)
    if settings.iterations:
        changes.pop("minutes", None)  # which have no effect then
    elif "iterations" in changes:  # the preset has some, and naming the minutes replaces those
        del changes["iterations"]
        changes["minutes"] = settings.minutes
    return {"preset": settings.preset} | changes


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Two sets of changes as one. The later's length replaces the earlier's, in either unit."""
    kept = dict(earlier)
    if "minutes" in later or "iterations" in later:
        kept.pop("minutes", None)
        kept.pop("iterations", None)
    return kept | dict(later)


def command_for(settings: Settings, own_parts: Collection[str] = (), *, warm: bool = False) -> str:
    """The shortest command that trains with these settings, on whatever machine.

    `own_parts` names the user's parts of a recipe, and a `warm` run starts from another net. Words
    in capitals stand for those.
    """
    changes = changes_of(updated(settings, {"device": "auto", "ray_address": None}))
    if settings.preset == "default":  # so that it does not grow with another machine's cores
        changes["selfplay.games"] = settings.selfplay.games
    changes["seed"] = settings.seed
    if warm or "model" in own_parts:  # either brings its own shape
        changes = {name: value for name, value in changes.items() if not name.startswith("net.")}

    words = ["gobblers", "train", "--out", "DIR"]
    for name, value in changes.items():
        words += [flag_of(name, value)] if isinstance(value, bool) else [flag_of(name), str(value)]
    if "model" in own_parts:
        words += ["--model", "MODEL"]
    if any(part != "model" for part in own_parts):
        words += ["--recipe", "RECIPE"]
    if warm:
        words += ["--init", "NET"]
    return " ".join(words)


PRESETS = {
    name: updated(Settings(), changes | {"preset": name})
    for name, changes in read_toml(Path(__file__).with_name("presets.toml")).items()
}
"""The presets' settings, by name."""
VERSION = 1  # of a settings file


def read_config(path: AnyPath) -> dict[str, Any]:
    """The checked changes in a settings file, by names such as `learner.batch`."""
    with prefixed(f"cannot use the settings in {quote(user_path(path))}: "):
        changes = migrations.settings_file(read_toml(user_path(path)))
        check_version(changes.pop("version", VERSION), VERSION)
        for name in changes:
            if name in {"model", "init", "recipe"}:
                advice = f"a file names no code, so use --{name}"
                raise GobblersError(f"unknown key {quote(name)}; {advice}")
        checked = flat(Settings().override(changes))
        return {name: checked[name] for name in changes}


def load_settings(path: AnyPath) -> Settings:
    """The settings in a TOML file: those of its `preset`, or the defaults, with its changes."""
    return Settings().override(read_config(path))
