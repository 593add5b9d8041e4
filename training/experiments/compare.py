"""`compare`: train each arm on each seed in `OUT/ARM/seed-N/`, examine it, and report."""

import collections
import functools
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from gobblers.agents.checkpoint import Model
from gobblers.agents.mcts.settings import SearchSettings
from gobblers.agents.solver import Solver
from gobblers.support import files, signals
from gobblers.support.errors import GobblersError, log, quote
from gobblers.support.files import AnyPath
from gobblers.support.launcher import ProcessDiedError
from gobblers.support.settings import validated
from gobblers.training.evaluation.exams import EXAM_SIZE
from gobblers.training.experiments.arms import ArmPlan, GivenArm, planned
from gobblers.training.experiments.card import read_card
from gobblers.training.experiments.comparison import Comparison
from gobblers.training.experiments.jobs import Job, check_arms, load_all, load_libraries
from gobblers.training.experiments.measures import Examination
from gobblers.training.experiments.migrations import migrate
from gobblers.training.experiments.pooling import Entry
from gobblers.training.experiments.report import entries_under, summed_up
from gobblers.training.experiments.workers import Worker, local_workers, ray_workers, share_out

_Count = Annotated[int, Field(ge=1, le=1000)]


def _jobs_for(
    plans: list[ArmPlan], seeds: int, out: Path, how: Examination, last_only: bool
) -> list[Job]:
    """All the runs. Each arm's first seed comes before any second, so a stop favours none."""
    now = time.time()
    return [
        Job(plan, plan.seeds(seeds)[place], out, how, last_only, order=(now, number))
        for place in range(seeds)
        for number, plan in enumerate(plans)
    ]


def _check(workers: list[Worker], jobs: list[Job]) -> None:
    """Check every arm, so that none is refused after others have trained."""
    by_code = collections.defaultdict(list)
    for job in jobs:
        by_code[job.plan.code].append(job)

    def check(worker: Worker, of_one_code: list[Job]) -> None:
        name = of_one_code[0].plan.name
        worker.call(functools.partial(check_arms, of_one_code), load_libraries, name)

    share_out(workers, list(by_code.values()), check)


def _run_missing(workers: list[Worker], jobs: list[Job]) -> None:
    missing = [job for job in jobs if not job.is_done()]
    if len(missing) < len(jobs):
        log.info(f"Of {len(jobs)} runs, {len(jobs) - len(missing)} are done already.")

    def run(worker: Worker, numbered: tuple[int, Job]) -> None:
        number, job = numbered
        name = f"{job.plan.name}, seed {job.seed}"
        log.info(f"Run {number} of {len(missing)}: {name}")
        with files.writing(job.folder):
            job.folder.mkdir(parents=True, exist_ok=True)
        try:
            worker.call(job.run, functools.partial(load_all, job.how.size), name)
        except ProcessDiedError as error:
            job.record_failure(str(error))

    share_out(workers, list(enumerate(missing, 1)), run)


def _entries_of(jobs: list[Job]) -> list[Entry]:
    """The jobs' runs, arm by arm."""
    entries = []
    for job in sorted(jobs, key=lambda job: (job.order, job.seed)):
        card = read_card(job.folder)
        if card is None:
            raise GobblersError(f"{quote(job.folder)} has no scorecard; is that folder shared?")
        entries.append(Entry(job.plan.name, job.seed, card))
    return entries


def compare(
    arms: Mapping[str, GivenArm],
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
    jobs: int = 1,
    ray_address: str | None = None,
) -> Comparison:
    """Train each arm on `seeds` seeds, fill each run's scorecard, and `report` on them.

    An arm is settings, or a dict of changes to the defaults. A `grid`, such as
    `{"net.width": [64, 128]}`, makes each into one for each combination. `models` gives some arms a
    model of their own, and `recipes` any of `train`'s `model`, `loss`, `optimiser` and `schedule`,
    as a dict or as `py:MODULE`. An arm trains on its own `device` unless one is given here.

    An arm may also be a function `(scorecard, seed)`, or its name as `py:MODULE:NAME`. It trains in
    any way, and adds its players to the `Scorecard`.

    Every snapshot, or with `last_only` each run's last, takes the same exam and deep census of
    `positions`, at `simulations` and at any further `budgets`. It searches as it did in training,
    unless `search` gives settings or a player's SPEC. Called again, it goes on where it stopped.

    Each run has a fresh process, and `jobs` run at a time, each on its own share of the cores and
    on its own card. With a `ray_address` they are tasks on that cluster, whose machines must all
    have `out` and your files under the same paths.
    """
    plans = planned(
        arms, grid=grid or {}, models=models or {}, recipes=recipes or {}, device=device
    )
    seeds = validated("seeds", seeds, _Count)
    at_a_time = validated("jobs", jobs, _Count)
    how = Examination.checked(positions, simulations, budgets, search)
    folder = files.user_path(out)
    files.check_writable(folder)
    migrate(folder)

    all_jobs = _jobs_for(plans, seeds, Path(os.path.abspath(folder)), how, last_only)
    devices = {plan.settings.device.strip().lower() if plan.settings else "auto" for plan in plans}
    if ray_address is None:
        place = local_workers(at_a_time, devices)
    else:
        place = ray_workers(at_a_time, devices, ray_address)
    with signals.as_interrupts(), place as workers:
        _check(workers, all_jobs)
        if ray_address is None:
            Solver()  # which solves the game on all the cores, if that has not been done
        _run_missing(workers, all_jobs)
    return summed_up(_entries_of(all_jobs), entries_under([folder]), how.conditions(), folder)
