"""What `compare` does in a fresh process: check an arm, or train and examine one run.

The user's code is imported only here, so no run sees what another has imported or changed.
"""

import contextlib
import dataclasses
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from loky import cpu_count

from gobblers.agents.checkpoint import Checkpoint
from gobblers.agents.models import as_model, load_playable
from gobblers.agents.players import NetPlayer
from gobblers.support import files
from gobblers.support.digest import digest_of
from gobblers.support.display import progress_bar
from gobblers.support.errors import GobblersError, log, prefixed, quote
from gobblers.support.user_code import import_named
from gobblers.training.config import Settings
from gobblers.training.experiments import admission
from gobblers.training.experiments.admission import Maker
from gobblers.training.experiments.arms import ArmPlan
from gobblers.training.experiments.card import Card, Costs, read_card, seed_folder
from gobblers.training.experiments.measures import Examination, load_positions
from gobblers.training.experiments.scorecard import Scorecard, examined
from gobblers.training.loop import train
from gobblers.training.recipe import Recipe, as_recipe
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.provenance import provenance_here

_LOCK = ".compare.lock"
_PASSES_IN_A_STEP = 3  # a gradient step costs as much as so many forward passes


def load_libraries() -> None:
    """Load what every job needs, ahead of them all."""
    import torch._dynamo  # noqa: F401, PLC0415 - which any optimiser loads

    import gobblers.training.runs.prepare  # noqa: PLC0415
    import gobblers.training.runs.run  # noqa: F401, PLC0415

    provenance_here()


def load_all(exam_size: int) -> None:
    """Load the positions of the exams too."""
    load_libraries()
    load_positions(exam_size)


def _recipe_of(plan: ArmPlan) -> Recipe:
    recipe, model = pickle.loads(plan.code)
    return as_recipe(recipe, model)


def _function_of(plan: ArmPlan) -> Any:
    given = pickle.loads(plan.code)
    function = import_named(given) if isinstance(given, str) else given
    if not callable(function):
        raise GobblersError(f"an arm must be a function (scorecard, seed), not {quote(function)}")
    return function


def _maker_here(plan: ArmPlan) -> Maker:
    """What a run of this arm is made with in this process."""
    made_by = (provenance_here(),)
    if plan.settings is None:
        return Maker({}, {"code": digest_of(_function_of(plan))}, made_by)
    code: dict[str, str | None] = {**_recipe_of(plan).digests()}
    return Maker(admission.settings_to_keep(plan.settings), code, made_by)


@dataclasses.dataclass(frozen=True)
class Job:
    """One arm on one seed."""

    plan: ArmPlan
    seed: int
    out: Path
    how: Examination
    last_only: bool
    order: tuple[float, int]  # for its card

    @property
    def folder(self) -> Path:
        """The run's folder."""
        return seed_folder(self.out / self.plan.name, self.seed)

    def _missing(self, card: Card, iterations: list[int | None]) -> list[tuple[int | None, int]]:
        """The iterations and budgets for which a card has no row."""
        missing = []
        for budget in self.how.budgets:
            wanted = self.how.conditions(budget)
            have = {row.costs.iteration for row in card.rows if row.meets(wanted)}
            missing += [(iteration, budget) for iteration in iterations if iteration not in have]
        return missing

    def is_done(self) -> bool:
        """Whether its scorecard has all that is asked for."""
        card = read_card(self.folder)
        if card is None or not card.is_finished or not card.rows:
            return False
        maker = admission.maker_of(self.folder)
        if maker is None or maker.stamp(card) != card:  # `train` has taken the run further since
            return False
        iterations = [card.rows[-1].costs.iteration]
        if self.plan.settings and not self.last_only:
            paths = RunFolder(self.folder).nets()
            iterations += [int(path.stem) for path in paths if path.stem.isdecimal()]
        return not self._missing(card, iterations)

    def _is_trained(self) -> bool:
        with contextlib.suppress(GobblersError):
            history = Checkpoint.load(RunFolder(self.folder).latest).training
            settings = RunFolder(self.folder).read_record().settings
            return settings.share_spent(history["iteration"], history["seconds"]) >= 1
        return False

    def admit(self, now: Maker) -> None:
        """Refuse this job if it would mix things up in its arm."""
        earlier = admission.earlier_makers(self.folder.parent)
        for folder, before in earlier.items():
            admission.require_the_same_arm(folder, before, now, self.plan)
        own = earlier.get(self.folder)
        if own is None:
            for folder, before in earlier.items():
                admission.require_poolable(folder, before, now)
        elif not self.is_done():
            self._require_examinable(own, now)

    def _require_examinable(self, own: Maker, now: Maker) -> None:
        """A finished run gets more rows only from its nets, and by the code of its other rows."""
        card = read_card(self.folder)
        if card is None or not card.is_finished:
            return
        if not RunFolder(self.folder).has_results():
            lack = "was examined in another way, and has no nets to examine again"
            raise GobblersError(f"{quote(self.folder)} {lack}; give the arm another name")
        if own.made_by[-1].trainer not in {None, now.made_by[-1].trainer}:
            admission.require_poolable(self.folder, own, now)

    def run(self) -> None:
        """Train and examine whatever is missing. A failure goes on the scorecard."""
        if not self.folder.is_dir():
            raise GobblersError(f"{quote(self.out)} must be a folder that every machine shares")
        with self._claimed():
            now = _maker_here(self.plan)
            self.admit(now)  # again, as a file may have been edited since the sweep began
            if self.is_done():
                return
            try:
                if self.plan.settings is None:
                    self._call_the_function(now)
                else:
                    self._train_and_examine(self.plan.settings.override({"seed": self.seed}))
            except GobblersError as error:
                self.record_failure(str(error), now)

    @contextlib.contextmanager
    def _claimed(self) -> Iterator[None]:
        """Hold the run's folder. Another comparison that wants it waits, and then finds it done."""
        lock = filelock.FileLock(self.folder / _LOCK)
        with files.writing(self.folder):
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                advice = f"if none is, delete {quote(self.folder / _LOCK)}"
                log.info(f"Waiting for another comparison, which is at this run; {advice}.")
                lock.acquire()
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            files.remove_unfinished(self.folder, "scorecard.json", below=False)
            yield

    def _new_card(self) -> Card:
        """An empty card, in the place that an earlier attempt had among the arms."""
        earlier = read_card(self.folder)
        order = earlier.order if earlier else self.order
        return Card(self.how.conditions(), point=self.plan.point, order=order)

    def record_failure(self, cause: str, maker: Maker | None = None) -> None:
        """Note why the run has failed. The rows of a run that had finished are kept."""
        log.warning(f"WARNING: this run has failed, and the others go on: {cause}")
        card = read_card(self.folder)
        if card is None or not card.is_finished:
            card = dataclasses.replace(card or self._new_card(), failure=cause)
            (maker.stamp(card) if maker else card).save(self.folder)

    def _call_the_function(self, now: Maker) -> None:
        """Have an arm's function fill the scorecard. One that was stopped begins again."""
        import torch  # noqa: PLC0415 - the launcher has loaded it

        function = _function_of(self.plan)
        now.stamp(self._new_card()).save(self.folder)
        how = self.how
        scorecard = Scorecard(
            self.folder,
            positions=how.size,
            simulations=how.budget,
            budgets=how.budgets,
            search=how.search,
            code=function,
        )
        torch.set_num_threads(cpu_count())
        random.seed(self.seed)
        np.random.seed(self.seed)
        torch.manual_seed(self.seed)
        function(scorecard, self.seed)

        card = read_card(self.folder)
        if card is None or not card.rows:
            raise GobblersError("the arm's function added nothing to its scorecard")
        card.is_finished = True
        card.save(self.folder)

    def _train_and_examine(self, settings: Settings) -> None:
        run = RunFolder(self.folder)
        recipe = _recipe_of(self.plan)
        card = read_card(self.folder)
        if self._is_trained():
            log.info("It is trained already.")
        else:
            if run.has_results():  # an earlier release's defaults stay as they were
                settings = run.read_record().settings.override({"device": settings.device})
            train(run.path, settings, resume="auto", reraise=True, **recipe._asdict())
            if card and not card.is_finished:  # any rows are of nets that have been deleted
                card.rows.clear()
        model = as_model(recipe.model, settings.device)
        paths = run.nets()[-1:] if self.last_only else run.nets()
        nets = [load_playable(path, model) for path in paths]
        self._examine(card or self._new_card(), nets)

    def _examine(self, card: Card, nets: list[Checkpoint]) -> None:
        """Add the rows that a card lacks, and save it after each net."""
        from gobblers.agents.modules import size_of  # noqa: PLC0415 - loads torch

        maker = admission.maker_of(self.folder)
        assert maker is not None
        card = dataclasses.replace(maker.stamp(card), failure=None, usual=self.how.conditions())
        by_iteration = {net.training["iteration"]: net for net in nets}  # the last may come twice
        last = max(by_iteration)
        size = size_of(by_iteration[last])
        missing = self._missing(card, list(by_iteration))
        with progress_bar("Examining") as show_progress:
            for done, (iteration, budget) in enumerate(missing, 1):
                net = by_iteration[iteration]
                costs = _costs_of(net, *size)
                row = examined(NetPlayer(net), costs, self.how, budget, brief=iteration != last)
                card.rows.append(row)
                card.rows.sort(key=lambda row: (row.costs.iteration, row.conditions.budget))
                card.save(self.folder)
                show_progress(done / len(missing))
        card.is_finished = True
        card.save(self.folder)


def _costs_of(net: Checkpoint, parameters: int, flops_of_a_pass: int) -> Costs:
    history = net.training
    flops = None
    if "steps" in history:  # which the first releases did not count
        learned = history["steps"] * history["settings"]["learner"]["batch"]
        flops = flops_of_a_pass * (history["evaluations"] + _PASSES_IN_A_STEP * learned)
    return Costs(
        iteration=history["iteration"],
        seconds=history["seconds"],
        positions=history["positions"],
        simulations=history["simulations"],
        parameters=parameters,
        flops=flops,
    )


def check_arms(jobs: list[Job]) -> None:
    """Refuse the jobs of some arms that share their code, if any could not train or be pooled."""
    from gobblers.training.runs.prepare import first_net  # noqa: PLC0415 - loads torch

    by_arm: dict[str, list[Job]] = {}
    for job in jobs:
        by_arm.setdefault(job.plan.name, []).append(job)
    makers = {
        name: _maker_here(own[0].plan) for name, own in by_arm.items()
    }  # before any code runs
    for name, own in by_arm.items():
        plan = own[0].plan
        if plan.settings:
            recipe = _recipe_of(plan)
            with prefixed(f"in the arm {quote(name)}, "):
                if idle := recipe.idle(plan.point):
                    raise GobblersError(f"the grid's {idle[0]}")
                first_net(plan.settings, recipe.model)
        for job in own:
            job.admit(makers[name])
        earlier = admission.earlier_makers(own[0].folder.parent).values()
        if code := next(
            filter(None, (admission.other_code(e, makers[name]) for e in earlier)), None
        ):
            log.warning(f"WARNING: the arm {quote(name)} was trained by {code}, as its label says.")


def count_cards() -> int:
    """The number of GPUs that torch can use."""
    import torch  # noqa: PLC0415 - the launcher has loaded it

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
