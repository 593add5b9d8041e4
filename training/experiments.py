"""Comparing settings: each arm trains on each seed in `OUT/ARM/seed-N/`, and is examined."""

import contextlib
import csv
import dataclasses
import io
import itertools
import json
import math
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from gobblers import migrations
from gobblers.agents.checkpoint import Checkpoint, Model, snapshots
from gobblers.agents.mcts.settings import check_simulations
from gobblers.agents.models import as_model, load_playable, model_name
from gobblers.agents.players import NetPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.display import Table, Tabular, log, progress_bar
from gobblers.errors import GobblersError, expecting, prefixed, quote
from gobblers.files import AnyPath, check_writable, read_text, user_path, write_atomically
from gobblers.settings import flat, tidy_keys, unknown, validated
from gobblers.training.config import Settings, differences, share_spent
from gobblers.training.evaluation.censuses import census
from gobblers.training.evaluation.exams import exam
from gobblers.training.evaluation.measure import EXAM_SIZE
from gobblers.training.evaluation.move_habits import HABIT_SIZE, habit
from gobblers.training.evaluation.positions import check_count
from gobblers.training.evaluation.statistics import Mean, Rate, mean_of
from gobblers.training.folder import RunFolder
from gobblers.training.loop import train
from gobblers.training.recipe import Recipe, as_recipe


@dataclasses.dataclass(frozen=True)
class Point:
    """A snapshot: what it cost to train, and its exam."""

    iteration: int
    seconds: float
    simulations: int
    mistakes: float


@dataclasses.dataclass(frozen=True)
class Arm:
    """One set of settings, over the seeds."""

    final: dict[str, Mean]
    """Of the last nets: `mistakes` on the exam, `deep_mistakes` and `drawn_mistakes` on samples of
    those censuses, `bare_mistakes` and `bare_takes_wins` with no search, and the `seconds` and
    `simulations` of training."""
    curves: list[list[Point]]
    """For each seed, its snapshots."""


def _shown(figure: Mean, digits: int) -> str:
    if figure.low is None or figure.high is None:
        return f"{figure.mean:.{digits}%}"
    low, high = 100 * figure.low, 100 * figure.high
    return f"{figure.mean:.{digits}%} ({low:.{digits}f}-{high:.{digits}f})"


@dataclasses.dataclass(frozen=True)
class Comparison(Tabular):
    """The results of `compare`."""

    seeds: int
    positions: int
    simulations: int
    arms: dict[str, Arm]
    """The arms by name. Each has its `final` means over the seeds, and each seed's `curves`."""
    rows: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    """The rows of `results.csv`: one for each arm, seed, snapshot and budget."""

    def plot(self) -> Any:
        """A matplotlib figure of mistakes against time and against simulations."""
        from gobblers.training.evaluation.plots import plot_comparison  # noqa: PLC0415 - an extra

        curves = {name: arm.curves for name, arm in self.arms.items()}
        return plot_comparison(curves, self.positions, self.simulations)

    def _tables(self) -> list[Table]:
        searched = "mistakes", "deep_mistakes", "drawn_mistakes"
        rows = [
            (
                name,
                *(_shown(arm.final[key], 2) for key in searched),
                _shown(arm.final["bare_mistakes"], 1),
                f"{arm.final['bare_takes_wins'].mean:.1%}",
                f"{arm.final['seconds'].mean:.1f}",
                f"{arm.final['simulations'].mean:,.0f}",
            )
            for name, arm in self.arms.items()
        ]
        over = f"means and 95% intervals over {self.seeds} seeds" if self.seeds > 1 else "one seed"
        title = f"The last nets' mistakes at {self.simulations} simulations; {over}"
        headings = "Arm", "Exam", "Deep census", "Drawn census", "Exam, no search"
        return [Table(title, (*headings, "Takes wins, no search", "Seconds", "Simulations"), rows)]


def as_csv(rows: list[dict[str, Any]]) -> bytes:
    """Rows that have the same keys, under a heading."""
    writer = csv.DictWriter(text := io.StringIO(), rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


VERSION = 2
_MEASURES: dict[str, Callable[[NetPlayer, int], Rate]] = {
    "exam": lambda player, size: exam(player, size, baseline=False).mistakes,
    "deep": lambda player, size: census(player, size, deep=True, baseline=False).mistakes,
    "drawn": lambda player, size: census(player, size, drawn=True, baseline=False).mistakes,
    "takes_wins": lambda player, _: habit(player, "takes_wins", HABIT_SIZE, 0),
}


def _read(file: Path, positions: int) -> dict[str, dict[str, float]]:
    """Rates by net and by `measure@budget`. What cannot be read is measured once more."""
    with contextlib.suppress(GobblersError), expecting("it is damaged"):
        stored = json.loads(read_text(file))
        if stored["positions"] == positions and stored["version"] in {1, VERSION}:
            return migrations.comparison_rates(stored)
    return {}


def _costs(net: Checkpoint, parameters: int, forward: int) -> dict[str, Any]:
    """A gradient step costs three forward passes for each position of its batch."""
    history, flops = net.training, None
    if "steps" in history:  # which earlier releases did not count
        learned = 3 * history["steps"] * history["settings"]["learner"]["batch"]
        flops = forward * (history["evaluations"] + learned)
    costs = {name: history[name] for name in ("iteration", "seconds", "positions", "simulations")}
    return costs | {"parameters": parameters, "flops": flops}


def examine(
    file: Path,
    paths: list[Path],
    model: Model | None,
    positions: int,
    budgets: list[int],
    usual: int,
) -> list[tuple[dict[str, Any], dict[str, float]]]:
    """Each snapshot's costs, and its rates by `measure@budget`; the last has a few more."""
    from gobblers.agents.modules import size_of  # noqa: PLC0415 - loads torch

    measured, found = _read(file, positions), []
    size = size_of(load_playable(paths[-1], model))
    with progress_bar("Examining") as update:
        for path in paths:
            net = load_playable(path, model)
            wanted = [(measure, budget) for measure in ("exam", "deep") for budget in budgets]
            wanted += (
                [("exam", 0), ("takes_wins", 0), ("drawn", usual)] if path == paths[-1] else []
            )
            rates = measured.setdefault(f"{path.stem}-{zlib.crc32(path.read_bytes()):08x}", {})
            for measure, budget in wanted:
                if (name := f"{measure}@{budget}") not in rates:
                    rates[name] = _MEASURES[measure](NetPlayer(net, budget), positions).rate
                    document = {"version": VERSION, "positions": positions, "nets": measured}
                    write_atomically(file, json.dumps(document).encode())
            found.append((_costs(net, *size), rates))
            update(len(found) / len(paths))
    return found


MAX_ARMS = 1000
_SeedCount = Annotated[int, Field(ge=1, le=1000)]
_MAY_DIFFER = ("device", "exam", "ray_address")


class _Run(NamedTuple):
    arm: str
    point: dict[str, Any]  # in the grid
    folder: RunFolder
    settings: Settings
    recipe: Recipe

    def check(self) -> None:
        """Refuse a folder whose run was trained in another way."""
        if not self.folder.has_results():
            return
        stored, model, code = self.folder.read_record(), self.recipe.model, self.recipe.described()
        changed = [n for n in differences(stored.settings, self.settings) if n not in _MAY_DIFFER]
        before, now = stored.recipe | {"model": stored.model}, code | {"model": model_name(model)}
        changed += [part for part in before | now if before.get(part) != now.get(part)]
        if changed:
            raise GobblersError(
                f"{quote(self.folder.path)} was trained with another {', '.join(changed[:8])}; "
                "rename the arm, or choose another --out"
            )
        if model and self.folder.latest.exists():
            load_player(self.folder.latest, model=model)  # whose weights must still fit

    def is_trained(self) -> bool:
        if not (nets := snapshots(self.folder.path)):
            return False
        history = Checkpoint.load(nets[-1]).training
        return share_spent(self.settings, history["iteration"], history["seconds"]) >= 1


def _checked_grid(grid: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    axes = {key: list(itertools.islice(row, MAX_ARMS + 1)) for key, row in tidy_keys(grid).items()}
    if "seed" in axes:
        raise GobblersError("the seed is no part of a grid; --seeds says how many")
    if not 1 <= math.prod(map(len, axes.values())) <= MAX_ARMS:
        raise GobblersError(f"a grid must have 1 to {MAX_ARMS:,} combinations")
    return axes


def _swept(
    arms: Mapping[str, Settings], axes: dict[str, list[Any]]
) -> Iterable[tuple[str, str, dict[str, Any], Settings]]:
    """Each arm at each point of the grid: its name, the arm's, the point, and its settings."""
    for (arm, base), values in itertools.product(arms.items(), itertools.product(*axes.values())):
        with prefixed("in the grid, "):
            settings = base.override(dict(zip(axes, values, strict=True)))
        point = {key: flat(settings)[key] for key in axes if key in flat(settings)}
        parts = (f"{key}={value}".replace(":", "-") for key, value in point.items())
        name = ",".join([arm, *parts])
        if not re.fullmatch(r"\w([\w .,+=()-]{0,199}[\w)])?", name):
            raise GobblersError(f"an arm names a folder, so it cannot be called {quote(name)}")
        yield name, arm, point, settings


def _summed_up(seeds: list[list[tuple[dict[str, Any], dict[str, float]]]], budget: int) -> Arm:
    names = {"mistakes": f"exam@{budget}", "bare_mistakes": "exam@0"}
    names |= {"deep_mistakes": f"deep@{budget}", "bare_takes_wins": "takes_wins@0"}
    names |= {"drawn_mistakes": f"drawn@{budget}"}
    final = {name: mean_of(run[-1][1][key] for run in seeds) for name, key in names.items()}
    for cost in ("seconds", "simulations"):
        final[cost] = mean_of((run[-1][0][cost] for run in seeds), math.inf)
    curves = [
        [
            Point(c["iteration"], c["seconds"], c["simulations"], r[names["mistakes"]])
            for c, r in run
        ]
        for run in seeds
    ]
    return Arm(final, curves)


def compare(
    arms: Mapping[str, Settings],
    out: AnyPath,
    seeds: int = 3,
    *,
    models: Mapping[str, Model | str] | None = None,
    positions: int = EXAM_SIZE,
    simulations: int = 32,
    device: str | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    budgets: Sequence[int] = (),
    recipes: Mapping[str, Mapping[str, Any] | str] | None = None,
    last_only: bool = False,
) -> Comparison:
    """Train each arm on `seeds` seeds, from its own on, examine it, and write `results.csv`.

    A `grid`, such as `{"net.width": [64, 128]}`, makes each arm into one for each combination.
    `models` gives some arms a model of their own, and `recipes` any of `train`'s `model`, `loss`,
    `optimiser` and `schedule`, as a dict or as `py:MODULE`.

    Every snapshot, or with `last_only` each run's last, takes the same exam and deep census of
    `positions`, with its own search, at `simulations` and at any further `budgets`. Called again,
    it goes on where it was stopped. An arm trains on its own `device` unless one is given here,
    and a model is examined there too.
    """
    from gobblers.training.plan import check_startable  # noqa: PLC0415 - loads torch

    if not arms:
        raise GobblersError("compare needs a dict of settings, by the name of each arm")
    models, recipes, out = models or {}, recipes or {}, user_path(out)
    for name in {*models, *recipes} - arms.keys():
        raise unknown("arm", str(name), arms)
    code = {name: as_recipe(recipes.get(name), models.get(name)) for name in arms}
    seeds, positions = validated("seeds", seeds, _SeedCount), check_count(positions)
    simulations = check_simulations(simulations)
    budgets = sorted({simulations, *map(check_simulations, budgets)})
    place: dict[str, Any] = {} if device is None else {"device": device}
    swept = list(_swept(arms, _checked_grid(grid or {})))
    if len({name.lower() for name, *_ in swept}) < len(swept):
        raise GobblersError("two arms have the same name")
    by_arm = [
        [
            _Run(
                name,
                point,
                RunFolder(out / name / f"seed-{seed}"),
                own.override(place | {"seed": seed}),
                code[arm],
            )
            for seed in range(own.seed, own.seed + seeds)
        ]
        for name, arm, point, own in swept
    ]
    runs = [run for same_seed in zip(*by_arm, strict=True) for run in same_seed]
    for run in runs:
        run.check()
    for run, *_ in by_arm:  # so that no arm fails only after the others have trained
        for sentence in run.recipe.idle(run.point):
            raise GobblersError(f"in the arm {quote(run.arm)}, the grid's {sentence}")
        check_startable(run.settings, run.recipe.model)
    check_writable(out)
    Solver()

    found, rows = dict[str, list[Any]](), []
    for number, run in enumerate(runs, 1):
        path, seed = run.folder.path, run.settings.seed
        title = f"Run {number} of {len(runs)}: {run.arm}, seed {seed}"
        log.info(f"{title}, trained already" if run.is_trained() else title)
        if not run.is_trained():
            train(path, run.settings, resume="auto", reraise=True, **run.recipe._asdict())
        model, nets = as_model(run.recipe.model, run.settings.device), snapshots(path)
        nets = nets[-1:] if last_only else nets
        examined = examine(path.with_suffix(".json"), nets, model, positions, budgets, simulations)
        found.setdefault(run.arm, []).append(examined)
        rows += [
            {"arm": run.arm, **run.point, "seed": seed, **costs, "budget": budget}
            | {f"{measure}_mistakes": rates[f"{measure}@{budget}"] for measure in ("exam", "deep")}
            for (costs, rates), budget in itertools.product(examined, budgets)
        ]
    write_atomically(out / "results.csv", as_csv(rows))
    results = {name: _summed_up(each, simulations) for name, each in found.items()}
    return Comparison(seeds, positions, simulations, results, rows)
