"""The commands that train: `train`, `compare` and `doctor`."""

import dataclasses
import re
import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Annotated, Any

from cyclopts import Parameter

from gobblers.cli.flags import (
    SEVERAL,
    Code,
    Device,
    File,
    Folder,
    Reporting,
    Spec,
    flags_of,
    positional,
)
from gobblers.display import log, print_json, print_table
from gobblers.errors import GobblersError, command_line, printable, quote
from gobblers.files import replacing
from gobblers.settings import Group, validated
from gobblers.training.config import PRESETS, Preset, Settings, load_settings, read_config
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.experiments import compare
from gobblers.training.folder import RunFolder
from gobblers.training.loop import NothingLearnedWarning, UnfinishedRunWarning, train
from gobblers.training.recipe import as_recipe
from gobblers.user_code import is_code

_Flags = flags_of(Settings())


class Train(Group):
    """Train a net by self-play.

    Flags override --config, which overrides the preset or the settings of a resumed run. The
    defaults shown here are those of the default preset.
    """

    out: Folder
    """The run's folder: new or empty, unless the run is resumed."""
    config: File | None = None
    """A TOML file of settings. Its keys and tables have the names of the flags below."""
    init: Spec | None = None
    """Start from this checkpoint's, tier's or run's weights and shape (a warm start)."""
    model: Code | None = None
    """Train the torch module that this callable returns, instead of our net."""
    recipe: Annotated[str | None, Parameter(metavar="py:MODULE")] = None
    """Train with whichever of model, loss, optimiser and schedule this module or file defines."""
    resume: bool = False
    """Continue the run in --out."""
    auto_resume: bool = False
    """Continue the run in --out if there is one, and else start it. This suits a requeued job."""
    changes: Annotated[_Flags | None, Parameter(name="*")] = None  # type: ignore[valid-type]

    def _resumes(self) -> bool:
        return RunFolder(self.out).has_results() if self.auto_resume else self.resume

    def _settings(self, has_net: bool = False) -> Settings:
        from gobblers.training.plan import usual_preset  # noqa: PLC0415 - loads torch

        config = read_config(self.config) if self.config else {}
        flags: dict[str, Any] = dict(self.changes or {})
        preset = validated("preset", flags.pop("preset", config.pop("preset", None)), Preset | None)
        if has_net and any(key.startswith("net.") for key in config | flags):
            raise GobblersError(
                "--init and --model bring their own net; leave out the --net flags or table"
            )
        folder = RunFolder(self.out)
        if self._resumes() and (folder.has_results() or not preset):
            base = folder.read_record().settings
            base = base if preset in {None, base.preset} else PRESETS[preset]
        else:
            base = PRESETS[preset or usual_preset(Settings().override(config).override(flags))]
        return base.override(config).override(flags)

    def run(self) -> None:
        recipe = as_recipe(self.recipe, self.model)
        settings = self._settings(has_net=bool(self.init) or recipe.model is not None)
        own = {"--model": self.model, "--recipe": self.recipe}
        code = [word for flag, name in own.items() if name for word in (flag, name)]
        with warnings.catch_warnings(action="error", category=UnfinishedRunWarning):
            warnings.simplefilter("error", NothingLearnedWarning)
            try:
                train(
                    self.out, settings, resume=self._resumes(), init=self.init, **recipe._asdict()
                )
            except NothingLearnedWarning as warning:
                raise GobblersError(str(warning)) from None
            except UnfinishedRunWarning:
                again = command_line("gobblers", "train", "--out", self.out, "--resume", *code)
                log.info(f"Continue it: {again}")
        if (latest := RunFolder(self.out).latest).exists():
            model = (
                [] if recipe.model is None else ["--model", self.model or f"{self.recipe}:model"]
            )
            for verb, command in (("Examine", ["evaluate"]), ("Play", ["play", "--player"])):
                line = command_line("gobblers", *command, latest, *model)
                log.info(f"{verb} the newest net: {line}")


_PLOT = "compare.png"


class Compare(Reporting):
    """Train each file's settings on several seeds, examine the snapshots, and compare them.

    Run it again to go on after a stop, or to add seeds or arms: what is finished is skipped.
    """

    files: tuple[File, ...] = positional(())
    """Settings files, as for train --config. Each is an arm, named after its file. Without any,
    the one arm has the default settings."""
    out: Folder
    """The folder for the runs, results.csv and compare.png."""
    grid: Annotated[tuple[str, ...], Parameter(metavar="KEY=A,B")] = ()
    """Make each arm into one for each value of a setting, such as net.width=64,128. Repeat the flag
    for every combination of several."""
    seeds: int = 3
    """How many seeds each arm trains on, counting up from its file's seed (0)."""
    model: Annotated[tuple[str, ...], Parameter(metavar="ARM=py:MODULE:NAME")] = ()
    """Give one arm a model of your own, or without ARM= all arms. The flag may be repeated."""
    recipe: Annotated[tuple[str, ...], Parameter(metavar="ARM=py:MODULE")] = ()
    """Give one arm, or without ARM= all arms, a module's model, loss, optimiser or schedule."""
    positions: int = EXAM_SIZE
    """The size of the exam and of the deep census sample."""
    simulations: int = 32
    """The search budget at which the nets are examined."""
    budgets: Annotated[tuple[str, ...], SEVERAL] = ()
    """Further search budgets to examine at, for results.csv."""
    last_only: bool = False
    """Examine only each run's last net, which is much quicker."""
    device: Device | None = None
    """Where every arm trains, and where a model of your own is examined; by default each file's."""

    def _axes(self) -> dict[str, list[str]]:
        axes = {}
        for key, _, values in (given.partition("=") for given in self.grid):
            if key in axes or not values.strip(", "):
                raise GobblersError(f"--grid takes each setting once, as KEY=A,B; see {quote(key)}")
            axes[key.strip().lstrip("-")] = [
                value.strip() for value in values.split(",") if value.strip()
            ]
        return axes

    def run(self) -> None:
        arms = {path.stem: load_settings(path) for path in self.files}
        if len(arms) < len(self.files):
            raise GobblersError("give each file a name of its own")
        if not (arms or self.grid):
            raise GobblersError("give some settings files, or a --grid")
        arms = arms or {"default": PRESETS["default"]}
        if not (can_plot := find_spec("matplotlib")):
            log.info('There will be no plot; for one, run pip install ".[plot]" and this again.')
        found = compare(
            arms,
            self.out,
            self.seeds,
            models=_by_arm("--model", self.model, arms),
            recipes=_by_arm("--recipe", self.recipe, arms),
            grid=self._axes(),
            budgets=validated(
                "a budget", re.findall(r"[^,\s]+", ",".join(self.budgets)), list[int]
            ),
            last_only=self.last_only,
            positions=self.positions,
            simulations=self.simulations,
            device=self.device,
        )
        log.info(f"Each snapshot's mistakes and costs are in {self.out / 'results.csv'}")
        if can_plot:
            with replacing(self.out / _PLOT) as file:
                found.plot().savefig(file, format="png", dpi=120)
            log.info(f"The plot is {self.out / _PLOT}")
        if self.json:
            print_json({"version": 1, **dataclasses.asdict(found)})
        else:
            print_table(*found._tables()[0])


def _by_arm(flag: str, given: tuple[str, ...], arms: Iterable[str]) -> dict[str, str]:
    names, code = {arm.lower(): arm for arm in arms}, dict[str, str]()
    for each in given:
        arm, equals, name = each.partition("=")
        if is_code(each):
            code |= dict.fromkeys(arms, each)
        elif equals:
            code[names.get(arm.strip().lower().removesuffix(".toml"), arm)] = name
        else:
            raise GobblersError(f"{flag} takes ARM=py:..., not {quote(each)}")
    return code


class Doctor(Reporting):
    """Show the versions and devices, check each self-play engine, and measure its speed."""

    device: Annotated[str, Parameter(metavar="cuda:N")] = "auto"
    """The GPU to check. If there is none, the report says so and the command still succeeds."""

    def run(self) -> None:
        from gobblers.training import doctor  # noqa: PLC0415 - loads torch

        log.info("Checking the engines; this takes up to a minute or so.")
        found = doctor.examine_machine(self.device)
        if self.json:
            print_json({"version": 1, **found})
            return
        versions = [(package, version or "none") for package, version in found["versions"].items()]
        print_table("Versions", ("Package", "Version"), versions)
        print_table("Devices", ("Device", "Is"), found["devices"].items())
        rows = [
            (
                *(f.engine, f.device, "works" if f.works else "UNAVAILABLE", f.check),
                f"{f.simulations_per_second:,.0f} (preset {f.preset})" if f.works else "",
            )
            for f in found["engines"]
        ]
        print_table("Engines", ("Engine", "On", "", "Check", "Simulations/s"), rows)
        for finding in found["engines"]:
            if finding.log:
                print(*map(printable, finding.log.splitlines()), sep="\n")
            if finding.remedy:
                print(f"To use {finding.device}: {finding.remedy}")
