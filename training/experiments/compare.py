"""Comparing settings: each arm trains on each seed in `OUT/ARM/seed-N/`, and is examined."""

import contextlib
import copy
import csv
import dataclasses
import io
import itertools
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from gobblers.agents.checkpoint import Checkpoint, Model
from gobblers.agents.mcts.settings import SearchSettings, check_simulations
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer
from gobblers.agents.solver import Solver
from gobblers.agents.specs import load_player
from gobblers.support.display import Table, Tabular, progress_bar
from gobblers.support.errors import GobblersError, log, prefixed, quote
from gobblers.support.files import AnyPath, user_path, write_atomically, writing
from gobblers.support.settings import flat, tidy_keys, unknown, validated
from gobblers.training.config import Settings, changes_of, differences, merged
from gobblers.training.evaluation.censuses import census
from gobblers.training.evaluation.exams import EXAM_SIZE, exam
from gobblers.training.evaluation.move_habits import HABIT_SIZE, habit
from gobblers.training.evaluation.positions import check_count
from gobblers.training.evaluation.statistics import Mean, Rate, mean_of
from gobblers.training.loop import train
from gobblers.training.recipe import Recipe, as_recipe
from gobblers.training.runs.folder import Record, RunFolder

Row = dict[str, Any]
MAX_ARMS = 1000
_MAY_DIFFER = {"seed", "device", "exam", "ray_address"}
_COSTS = ("iteration", "seconds", "positions", "simulations")
# By their columns. Every snapshot takes the first two, and a run's last net all.
_MEASURES: dict[str, Callable[[NetPlayer, int], Rate]] = {
    "exam_mistakes": lambda net, size: exam(net, size, baseline=False).mistakes,
    "deep_mistakes": lambda net, size: census(net, size, deep=True, baseline=False).mistakes,
    "drawn_mistakes": lambda net, size: census(net, size, drawn=True, baseline=False).mistakes,
    "bare_mistakes": lambda net, size: exam(net.with_simulations(0), size, baseline=False).mistakes,
    "bare_takes_wins": lambda net, _: habit(net.with_simulations(0), "takes_wins", HABIT_SIZE, 0),
}
_FINAL = {column.removeprefix("exam_"): column for column in _MEASURES}
_HEADINGS = ("Exam", "Deep census", "Drawn census", "Exam, no search", "Takes wins, no search")


@dataclasses.dataclass(frozen=True)
class Point:
    """A snapshot's mistakes on the exam, and the training that it had had."""

    iteration: int
    seconds: float
    simulations: int
    mistakes: float


@dataclasses.dataclass(frozen=True)
class Arm:
    """One set of settings, over the seeds whose runs did not fail."""

    final: dict[str, Mean]
    """Of the last nets: `mistakes` on the exam, `deep_mistakes` and `drawn_mistakes` on samples of
    those censuses, `bare_mistakes` and `bare_takes_wins` with no search, and the `seconds` and
    `simulations` of training."""
    curves: list[list[Point]]
    """For each seed, its snapshots."""
    differences: dict[str, Mean]
    """Each of those rates minus the first arm's, seed by seed. The first arm has none."""


def _shown(figure: Mean, sign: str = "") -> str:
    mean = f"{100 * figure.mean:{sign}.2f}"
    if figure.low is None or figure.high is None:
        return mean
    return f"{mean} ({100 * figure.low:.2f} to {100 * figure.high:.2f})"


class Comparison(Tabular):
    """The results of `compare`."""

    seeds: int
    positions: int
    simulations: int
    arms: dict[str, Arm]
    """The arms by name. Each has its `final` means, its `differences` and each seed's `curves`."""
    rows: list[Row] = dataclasses.field(repr=False)
    """These arms' rows of `results.csv`. The one row of a run that failed has its `failure`."""

    def plot(self) -> Any:
        """A matplotlib figure of mistakes against time and against simulations."""
        from gobblers.training.experiments.plots import plot_comparison  # noqa: PLC0415 - an extra

        curves = {name: arm.curves for name, arm in self.arms.items()}
        return plot_comparison(curves, self.positions, self.simulations)

    def tables(self) -> list[Table]:
        """The arms' means, their differences and any failures, for people to read."""
        means, gaps = [], []
        for name, arm in self.arms.items():
            costs = f"{arm.final['seconds'].mean:.1f}", f"{arm.final['simulations'].mean:,.0f}"
            means.append((name, len(arm.curves), *(_shown(arm.final[k]) for k in _FINAL), *costs))
            gaps.append((name, *(_shown(gap, "+") for gap in arm.differences.values())))
        title = f"The last nets at {self.simulations} simulations, in percent, with 95% intervals"
        failures = [(r["arm"], r["seed"], r["failure"]) for r in self.rows if "failure" in r]
        return [
            Table(title, ("Arm", "Seeds", *_HEADINGS, "Seconds", "Simulations"), means),
            Table(f"Each arm minus {gaps[0][0]}, in points", ("Arm", *_HEADINGS), gaps[1:]),
            Table("Runs that failed", ("Arm", "Seed", "Cause"), failures),
        ]


def _write_csv(path: Path, rows: Iterable[Row], columns: Iterable[str] = ("arm",)) -> None:
    names = dict.fromkeys(itertools.chain(columns, *(rows := list(rows))))
    writer = csv.DictWriter(text := io.StringIO(), names, lineterminator="\n")
    writer.writerows([dict(zip(names, names, strict=True)), *rows])
    write_atomically(path, text.getvalue().encode())


def _key(row: Row) -> tuple[str, ...]:
    return tuple(str(row.get(key, "")) for key in ("arm", "seed", "iteration", "budget", "search"))


def _check_unchanged(arm: Path, now: Record) -> None:
    for run in filter(RunFolder.has_results, map(RunFolder, arm.glob("seed-*/"))):
        before, where = run.read_record(), quote(run.path)
        changed = [name for name in before.changes(now) if name not in _MAY_DIFFER]
        if changed or before.edited:
            cause = f"another {', '.join(changed[:8])}" if changed else "two versions of its code"
            raise GobblersError(f"{where} was trained with {cause}; give the arm another name")
        if before.code != now.code:
            log.warning(f"WARNING: {where} has no digest, so its code is taken to be yours.")
            run.write_record(dataclasses.replace(before, code=now.code))


def _train(run: RunFolder, settings: Settings, recipe: Recipe) -> None:
    """Train what is left to train. A loss that learns starts afresh for each run."""
    with contextlib.suppress(GobblersError):
        history = Checkpoint.load(run.latest).training
        if settings.share_spent(history["iteration"], history["seconds"]) >= 1:
            log.info("It is trained already.")
            return
    loss: Any = recipe.loss
    with contextlib.ExitStack() as stack:
        if hasattr(loss, "state_dict"):
            stack.callback(loss.load_state_dict, copy.deepcopy(loss.state_dict()))
        train(run.path, settings, resume="auto", reraise=True, **recipe._asdict())


def _examined(
    label: Row, nets: list[Checkpoint], budgets: list[int], size: int, known: dict[Any, Row]
) -> Iterator[Row]:
    """A row for each of a run's nets and budgets. What is `known` is not measured again."""
    from gobblers.agents.modules import size_of  # noqa: PLC0415 - loads torch

    nets = [*{net.training["iteration"]: net for net in nets}.values()]  # the last may come twice
    parameters, forward = size_of(nets[-1])
    search = [f"{k}={v}" for k, v in differences(SearchSettings(), nets[-1].search).items()]
    with progress_bar("Examining") as update:
        for net, budget in itertools.product(nets, budgets):
            history, player, rates = net.training, NetPlayer(net, budget), {}
            row = label | {name: history[name] for name in _COSTS} | {"parameters": parameters}
            if "steps" in history:  # a gradient step costs three passes for each position
                learned = 3 * history["steps"] * history["settings"]["learner"]["batch"]
                row["flops"] = forward * (history["evaluations"] + learned)
            row |= {"budget": budget, "search": " ".join(search) or "default", "exam_size": size}
            old = known.get(_key(row), {})
            same = all(str(old.get(name)) == str(value) for name, value in row.items())
            for name, measure in list(_MEASURES.items())[: None if net is nets[-1] else 2]:
                try:
                    rates[name] = float(old.get(name, "") if same else "")
                except ValueError:
                    rates[name] = measure(player, size).rate
            yield row | rates
            update((nets.index(net) + 1) / len(nets))


def _swept(arms: Mapping[str, Any], grid: Mapping[str, Any], device: str | None) -> Iterator[Any]:
    """Each arm at each point of the grid: the arm's name, its columns and its settings."""
    axes = {key: list(itertools.islice(row, MAX_ARMS + 1)) for key, row in tidy_keys(grid).items()}
    if "seed" in axes:
        raise GobblersError("the seed is no part of a grid; --seeds says how many")
    if not 1 <= math.prod(map(len, axes.values())) <= MAX_ARMS:
        raise GobblersError(f"a grid must have 1 to {MAX_ARMS:,} combinations")
    for (arm, own), values in itertools.product(arms.items(), itertools.product(*axes.values())):
        changes = changes_of(own) if isinstance(own, Settings) else flat(own)
        changes |= {"device": device} if device else {}
        with prefixed(f"in the arm {quote(arm)}, "):
            settings = Settings().override(merged(changes, dict(zip(axes, values, strict=True))))
        point = {key: flat(settings)[key] for key in axes if key in flat(settings)}
        name = arm + "".join(f",{key}={value}".replace(":", "-") for key, value in point.items())
        if not re.fullmatch(r"\w([\w .,+=()-]{0,199}[\w)])?", name):
            raise GobblersError(f"an arm names a folder, so it cannot be called {quote(name)}")
        yield arm, {"arm": name, **point}, settings


def _summed_up(runs: dict[int, list[Row]], first: dict[int, list[Row]]) -> Arm:
    """An arm, from its rows and the first arm's, each by the seed's place among the arm's seeds."""
    last = {place: rows[-1] for place, rows in runs.items()}
    final, gaps = {}, {}
    for name, column in _FINAL.items():
        final[name] = mean_of(row[column] for row in last.values())
        if runs is not first and (shared := sorted(last.keys() & first)):
            gap = mean_of((last[n][column] - first[n][-1][column] for n in shared), math.inf)
            low = None if gap.high is None else 2 * gap.mean - gap.high  # which may be negative
            gaps[name] = dataclasses.replace(gap, low=low)
    for cost in ("seconds", "simulations"):
        final[cost] = mean_of((row[cost] for row in last.values()), math.inf)
    point = operator.itemgetter("iteration", "seconds", "simulations", "exam_mistakes")
    return Arm(final, [[Point(*point(row)) for row in rows] for rows in runs.values()], gaps)


def compare(
    arms: Mapping[str, Settings | Mapping[str, Any]],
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
    search: SearchSettings | AnyPath | None = None,
) -> Comparison:
    """Train each arm on `seeds` seeds, examine it, and write `results.csv` and `differences.csv`.

    An arm is settings, or a dict of changes to the defaults. A `grid`, such as
    `{"net.width": [64, 128]}`, makes each into one for each combination. `models` gives some arms a
    model of their own, and `recipes` any of `train`'s `model`, `loss`, `optimiser` and `schedule`,
    as a dict or as `py:MODULE`. An arm trains on its own `device` unless one is given here.

    Every snapshot, or with `last_only` each run's last, takes the same exam and deep census of
    `positions`, at `simulations` and at any further `budgets`. It searches as it did in training,
    unless `search` gives settings or a player's SPEC. Called again, it goes on where it stopped.
    """
    from gobblers.training.runs.prepare import first_net  # noqa: PLC0415 - loads torch

    models, recipes, out = models or {}, recipes or {}, user_path(out)
    for name in {*models, *recipes} - arms.keys():
        raise unknown("arm", str(name), arms)
    code = {name: as_recipe(recipes.get(name), models.get(name)) for name in arms}
    seeds = validated("seeds", seeds, Annotated[int, Field(ge=1, le=1000)])
    positions, simulations = check_count(positions), check_simulations(simulations)
    common: Any = search
    if isinstance(search, str | os.PathLike):
        common = getattr(load_player(search), "search", None)
    if search is not None and common is None:
        raise GobblersError(f"{quote(search)} has no search to examine the arms with")
    budgets = sorted({simulations, *map(check_simulations, budgets)})
    swept = list(_swept(arms, grid or {}, device))
    if not arms or len({label["arm"].lower() for _, label, _ in swept}) < len(swept):
        raise GobblersError("compare needs some arms, each with a name of its own")
    for arm, label, settings in swept:  # so that no arm is refused after the others have trained
        for sentence in code[arm].idle(label):
            raise GobblersError(f"in the arm {quote(arm)}, the grid's {sentence}")
        with writing(out):
            _check_unchanged(out / label["arm"], Record(settings, code[arm].digests()))
        with code[arm].running():
            first_net(settings, code[arm].model)

    results, rows, found = out / "results.csv", [], dict[str, dict[int, list[Row]]]()
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        text = results.read_text("utf-8-sig", "replace") if results.exists() else ""
    table = {_key(row): row for row in csv.DictReader(io.StringIO(text), restval="")}
    table = {key: row for key, row in table.items() if (out / key[0] / f"seed-{key[1]}").is_dir()}
    _write_csv(results, table.values())
    _write_csv(out / "differences.csv", [])  # which stays empty if this call does not finish
    Solver()
    for number, (place, (arm, point, own)) in enumerate(itertools.product(range(seeds), swept), 1):
        label = point | {"seed": own.seed + place}
        run = RunFolder(out / label["arm"] / f"seed-{label['seed']}")
        log.info(f"Run {number} of {seeds * len(swept)}: {label['arm']}, seed {label['seed']}")
        try:
            with code[arm].running():
                _train(run, own.override({"seed": label["seed"]}), code[arm])
                model, paths = as_model(code[arm].model, own.device), run.nets()
                nets = [load_playable(path, model) for path in (paths[-1:] if last_only else paths)]
                nets = [dataclasses.replace(net, search=common or net.search) for net in nets]
                new = list(_examined(label, nets, budgets, positions, table))
            usual = [row for row in new if row["budget"] == simulations]
            found.setdefault(label["arm"], {})[place] = usual
        except GobblersError as error:
            log.warning(f"WARNING: this run has failed, and the others go on: {error}")
            new = [label | {"failure": str(error)}]
        rows += new
        table.pop(_key(label), None)  # an earlier failure
        for row in new:
            table.pop(_key(row | {"search": ""}), None)  # as 0.1.0 wrote it
            table[_key(row)] = row
        _write_csv(results, table.values())
    if not (names := [label["arm"] for _, label, _ in swept if label["arm"] in found]):
        raise GobblersError(f"every run has failed; the first, because {rows[0]['failure']}")
    summed = {name: _summed_up(found[name], found[names[0]]) for name in names}
    gaps = [
        {"arm": name, "baseline": names[0], "measure": _FINAL[measure], "seeds": len(gap.values)}
        | {"difference": gap.mean, "low": gap.low, "high": gap.high}
        | {"search": next(iter(found[name].values()))[-1]["search"]}
        for name, each in summed.items()
        for measure, gap in each.differences.items()
    ]
    _write_csv(out / "differences.csv", gaps)
    return Comparison(seeds, positions, simulations, summed, rows)
