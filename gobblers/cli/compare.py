"""`gobblers compare`: several arms of an experiment, each trained on several seeds."""

from collections.abc import Collection
from typing import Annotated, Any

from cyclopts import Parameter

from gobblers.cli.flags import SEVERAL, Device, File, Folder, Spec, listed, positional
from gobblers.cli.report import ShowsComparison
from gobblers.support.errors import GobblersError, quote
from gobblers.support.settings import validated
from gobblers.support.user_code import is_code
from gobblers.training.config import read_config
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.experiments.compare import compare


class Compare(ShowsComparison):
    """Train each file's settings on several seeds, examine the snapshots, and compare them.

    Example: `gobblers compare --grid search.root=gumbel,puct --grid minutes=0.5 --out runs/roots`

    Usual flags: --grid lists a setting's values, --out names the folder, and --seeds says how many
    runs each arm gets.

    Run it again to go on after a stop, or to add seeds or arms: what is finished is skipped.
    """

    files: tuple[File, ...] = positional(())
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
    function: Annotated[tuple[str, ...], Parameter(metavar="ARM=py:MODULE:NAME")] = ()
    """Add an arm that is a function (scorecard, seed) of yours. The flag may be repeated."""
    positions: int = EXAM_SIZE
    """The size of the exam and of the deep census sample."""
    simulations: int = 32
    """The search budget at which the nets are examined."""
    budgets: Annotated[tuple[str, ...], SEVERAL, Parameter(metavar="N")] = ()
    """Further search budgets to examine at, for results.csv."""
    search: Spec | None = None
    """Examine every arm with this net's search settings, instead of each with its own."""
    last_only: bool = False
    """Examine only each run's last net, which is much quicker."""
    device: Device | None = None
    """Where every arm trains, and where a model of your own is examined; by default each file's."""
    jobs: int = 1
    """The runs at a time. Each gets an equal share of the cores, and a card of its own."""
    ray_address: Annotated[str | None, Parameter(metavar="HOST:PORT")] = None
    """Make the runs tasks on this Ray cluster. Its machines must share --out and your files."""

    def run(self) -> None:
        """Train and examine what is not finished yet, write the files, and print the results."""
        arms = self._read_arms()
        grid = _read_grid(self.grid)
        of_settings = [name for name, arm in arms.items() if not isinstance(arm, str)]
        self.costs()  # so that a wrong one is refused before the work
        comparison = compare(
            arms,
            self.out,
            self.seeds,
            models=_code_by_arm("--model", self.model, of_settings),
            recipes=_code_by_arm("--recipe", self.recipe, of_settings),
            grid=grid,
            budgets=validated("a budget", listed(" ".join(self.budgets)), list[int]),
            last_only=self.last_only,
            positions=self.positions,
            simulations=self.simulations,
            device=self.device,
            search=self.search,
            jobs=self.jobs,
            ray_address=self.ray_address,
        )
        self.show(comparison, "compare.png")

    def _read_arms(self) -> dict[str, Any]:
        """Each arm's changes to the default settings, by the name of its file, or its function."""
        arms: dict[str, Any] = {path.stem: read_config(path) for path in self.files}
        if self.grid and not self.files:
            arms["default"] = {}
        count = len(self.files or arms) + len(self.function)
        for word in self.function:
            name, _, spec = word.partition("=")
            if not is_code(spec):
                raise GobblersError(f"--function takes ARM=py:MODULE:NAME, not {quote(word)}")
            arms[name.strip()] = spec
        if not arms or len(arms) < count:
            raise GobblersError("give a --grid, or settings files, each with a name of its own")
        return arms


def _read_grid(given: tuple[str, ...]) -> dict[str, list[str]]:
    """The values to try for each setting, from words such as `net.width=64,128`."""
    grid = {}
    for word in given:
        key, _, values = word.lstrip(" -").partition("=")
        if key in grid or not listed(values):
            raise GobblersError(f"--grid takes each setting once, as KEY=A,B; see {quote(key)}")
        grid[key] = listed(values)
    return grid


def _code_by_arm(flag: str, given: tuple[str, ...], arms: Collection[str]) -> dict[str, str]:
    """The code that a flag names for each arm: `ARM=py:...` is for one, and `py:...` for all.

    An arm may be named in any letter case, and with the `.toml` of its file.
    """
    arms_by_lower_name = {arm.lower(): arm for arm in arms}
    code: dict[str, str] = {}
    for word in given:
        if is_code(word):
            code |= dict.fromkeys(arms, word)
        elif "=" in word:
            typed, _, spec = word.partition("=")
            lower_name = typed.strip().lower().removesuffix(".toml")
            arm = arms_by_lower_name.get(lower_name, typed)  # `compare` refuses an unknown one
            code[arm] = spec
        else:
            raise GobblersError(f"{flag} takes ARM=py:..., not {quote(word)}")
    return code
