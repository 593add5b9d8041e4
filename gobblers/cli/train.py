"""The commands that train: `train`, `compare` and `doctor`."""

import dataclasses
import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Annotated, Any

from cyclopts import Parameter

from gobblers.cli import flags
from gobblers.cli.flags import Code, Device, File, Folder, Reporting, Spec
from gobblers.support.display import print_json, print_table
from gobblers.support.errors import GobblersError, command_line, log, printable, quote
from gobblers.support.files import replacing
from gobblers.support.settings import Group, validated
from gobblers.support.user_code import is_code
from gobblers.training.config import Settings, merged, read_config
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.experiments.compare import compare
from gobblers.training.loop import NothingLearnedWarning, train
from gobblers.training.recipe import as_recipe

_Flags = flags.flags_of(Settings())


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
    recipe: Annotated[str | None, Parameter(metavar="py:FILE.py")] = None
    """Train with whichever of model, loss, optimiser and schedule this module or file defines."""
    resume: bool = False
    """Continue the run in --out, even if you have edited its model or recipe."""
    auto_resume: bool = False
    """Continue the run in --out if there is one, and else start it. This suits a requeued job, so
    it refuses a model or recipe that has been edited."""
    changes: Annotated[_Flags | None, Parameter(name="*")] = None  # type: ignore[valid-type]

    def run(self) -> None:
        recipe = as_recipe(self.recipe, self.model)
        changes = merged(read_config(self.config) if self.config else {}, self.changes or {})
        if (self.init or recipe.model is not None) and any(k.startswith("net.") for k in changes):
            raise GobblersError("--init and --model bring their own net; leave out the --net flags")
        options: Any = recipe._asdict() | {"resume": self.resume or (self.auto_resume and "auto")}
        try:
            with warnings.catch_warnings(action="error", category=NothingLearnedWarning):
                latest = train(self.out, changes, init=self.init, reraise=True, **options)
        except NothingLearnedWarning as warning:
            raise GobblersError(str(warning)) from None
        except KeyboardInterrupt as stop:
            own = {"--model": self.model, "--recipe": self.recipe}
            code = [word for flag, name in own.items() if name for word in (flag, name)]
            again = command_line("gobblers", "train", "--out", self.out, "--resume", *code)
            if stop.args:  # the run had begun
                log.info(f"Continue it: {again}")
            raise
        model = [] if recipe.model is None else ["--model", self.model or f"{self.recipe}:model"]
        for verb, command in (("Examine", ["evaluate"]), ("Play", ["play", "--player"])):
            log.info(f"{verb} the newest net: {command_line('gobblers', *command, latest, *model)}")


class Compare(Reporting):
    """Train each file's settings on several seeds, examine the snapshots, and compare them.

    Run it again to go on after a stop, or to add seeds or arms: what is finished is skipped.
    """

    files: tuple[File, ...] = flags.positional(())
    """Settings files, as for train --config. Each is an arm, named after its file. Without any,
    the one arm has the default settings."""
    out: Folder
    """The folder for the runs, results.csv, differences.csv and compare.png."""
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
    budgets: Annotated[tuple[str, ...], flags.SEVERAL, Parameter(metavar="N")] = ()
    """Further search budgets to examine at, for results.csv."""
    search: Spec | None = None
    """Examine every arm with this net's search settings, instead of each with its own."""
    last_only: bool = False
    """Examine only each run's last net, which is much quicker."""
    device: Device | None = None
    """Where every arm trains, and where a model of your own is examined; by default each file's."""

    def run(self) -> None:
        arms = {path.stem: read_config(path) for path in self.files} or {"default": {}}
        if len(arms) < len(self.files) or not (self.files or self.grid):
            raise GobblersError("give a --grid, or settings files, each with a name of its own")
        grid = {}
        for key, _, values in (given.lstrip(" -").partition("=") for given in self.grid):
            if key in grid or not flags.listed(values):
                raise GobblersError(f"--grid takes each setting once, as KEY=A,B; see {quote(key)}")
            grid[key] = flags.listed(values)
        found = compare(
            arms,
            self.out,
            self.seeds,
            models=_by_arm("--model", self.model, arms),
            recipes=_by_arm("--recipe", self.recipe, arms),
            grid=grid,
            budgets=validated("a budget", flags.listed(" ".join(self.budgets)), list[int]),
            last_only=self.last_only,
            positions=self.positions,
            simulations=self.simulations,
            device=self.device,
            search=self.search,
        )
        log.info(f"The results are in {self.out / 'results.csv'}, and more files beside it.")
        if find_spec("matplotlib"):
            with replacing(self.out / "compare.png") as file:
                found.plot().savefig(file, format="png", dpi=120)
        else:
            log.info('For a plot, run pip install ".[plot]" and this again.')
        if self.json:
            print_json({"version": 1, **dataclasses.asdict(found)})
        for table in () if self.json else found.tables():
            print_table(*table)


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
        rows = []
        for f in found["engines"]:
            speed = f"{f.simulations_per_second:,.0f} (preset {f.preset})" if f.works else ""
            rows.append((f.engine, f.device, "works" if f.works else "UNAVAILABLE", f.check, speed))
        print_table("Engines", ("Engine", "On", "", "Check", "Simulations/s"), rows)
        for finding in found["engines"]:
            if finding.log:
                print(*map(printable, finding.log.splitlines()), sep="\n")
            if finding.remedy:
                print(f"To use {finding.device}: {finding.remedy}")
