"""From runs' scorecards to arms: which runs may be pooled, what to call them, and their means."""

import collections
import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

from gobblers.env.rules_digest import rules_digest
from gobblers.support.digest import digest_of
from gobblers.training.evaluation.statistics import Mean, half_width_of, mean_of
from gobblers.training.experiments.card import RISING_COSTS, Card, Conditions, Row
from gobblers.training.experiments.comparison import COSTS, FINAL_KEYS, Arm, Point, shortened
from gobblers.training.runs.provenance import distinct, trainer_digest

# The settings in which the runs of one arm may differ.
MAY_DIFFER = {"seed", "preset", "device", "exam", "ray_address"}


class Entry(NamedTuple):
    """One run in a report."""

    arm: str
    seed: int | None
    card: Card

    def rows(self, wanted: Conditions) -> list[Row]:
        """Its rows that were examined in that way, in the order of its training."""
        return [row for row in self.card.rows if row.meets(wanted)]


class Origin(NamedTuple):
    """All that runs must share to be pooled, each part in the words of a label."""

    trainer: str
    rules: str
    cores: str
    card: str
    own_code: str
    settings: str


def origin_of(card: Card) -> Origin:
    """The origin of one run."""
    trainers = distinct(card.made_by, "trainer")
    trainer = "unknown code" if trainers == (None,) else f"code {shortened(trainers)}"
    if len(trainers) > 1:
        trainer = f"resumed across an upgrade, {trainer}"
    own_code = f"own code {shortened([digest_of(sorted(card.code.items()))])}"
    settings = sorted(item for item in card.settings.items() if item[0] not in MAY_DIFFER)
    cores = distinct(card.made_by, "cores")
    return Origin(
        trainer=trainer,
        rules=f"rules {shortened(distinct(card.made_by, 'rules'))}",
        cores="1 core" if cores == (1,) else f"{shortened(cores)} cores",
        card=", then ".join(str(each or "no GPU") for each in distinct(card.made_by, "card")),
        own_code=f"{own_code}, edited in mid-run" if card.edited else own_code,
        settings=f"settings {shortened([digest_of(settings)])}",
    )


def _label(name: str, origin: Origin, card: Card, pools: Iterable[tuple[str, Origin]]) -> str:
    """An arm's name, with what sets its runs apart from this code and from the other pools."""
    known = [other for _, other in pools if other.trainer != "unknown code"]
    namesakes = [other for other_name, other in pools if other_name == name]

    def varies(part: str, among: list[Origin]) -> bool:
        return len({getattr(other, part) for other in among}) > 1

    is_known = origin in known
    is_of_this_code = distinct(card.made_by, "trainer") == (trainer_digest(),)
    has_other_rules = card.made_by[-1].rules not in {None, rules_digest()}
    shown = Origin._make(
        [
            origin.trainer if not is_of_this_code or varies("trainer", known) else "",
            origin.rules if has_other_rules else "",
            origin.cores if is_known and varies("cores", known) else "",
            origin.card if is_known and varies("card", known) else "",
            origin.own_code if card.edited or varies("own_code", namesakes) else "",
            origin.settings if varies("settings", namesakes) else "",
        ]
    )
    tags = "; ".join(filter(None, shown))
    return f"{name} [{tags}]" if tags else name


def _paired(ours: dict[int | None, Row], baseline: dict[int | None, Row]) -> list[tuple[Row, Row]]:
    """Two arms' last rows, by their seeds; or in their order, if they have no seed in common."""
    shared = [seed for seed in ours if seed in baseline]
    if shared:
        return [(ours[seed], baseline[seed]) for seed in shared]
    return list(zip(ours.values(), baseline.values(), strict=False))


def _mean_gap(gaps: list[float]) -> Mean:
    """Like `mean_of`, for figures that may be negative."""
    mean = sum(gaps) / len(gaps)
    if len(gaps) == 1:
        return Mean(mean=mean, low=None, high=None, values=gaps)
    half_width = half_width_of(gaps)
    return Mean(mean=mean, low=mean - half_width, high=mean + half_width, values=gaps)


def _differences(pairs: list[tuple[Row, Row]]) -> dict[str, Mean]:
    found = {}
    for measure, key in FINAL_KEYS.items():
        if all(measure in row.rates for pair in pairs for row in pair):
            found[key] = _mean_gap([a.rates[measure] - b.rates[measure] for a, b in pairs])
    return found


def _final(last_rows: list[Row]) -> dict[str, Mean]:
    found = {}
    for measure, key in FINAL_KEYS.items():
        if all(measure in row.rates for row in last_rows):
            found[key] = mean_of(row.rates[measure] for row in last_rows)
    for name in COSTS:
        costs = [getattr(row.costs, name) for row in last_rows]
        if None not in costs:
            found[name] = mean_of(costs, most=math.inf)
    return found


def _point(row: Row) -> Point:
    return Point(
        iteration=row.costs.iteration,
        seconds=row.costs.seconds,
        simulations=row.costs.simulations,
        mistakes=row.rates["exam_mistakes"],
        flops=row.costs.flops,
        rates={str(name): rate for name, rate in row.rates.items()},
    )


def _is_far_behind(entry: Entry, other: Entry) -> bool:
    """Whether a run has got less than half as far as another seed, by each cost that both give."""
    if entry.arm != other.arm or not (entry.card.rows and other.card.rows):
        return False
    ours, theirs = (dataclasses.asdict(each.card.rows[-1].costs) for each in (entry, other))
    shared = [name for name in RISING_COSTS if None not in (ours[name], theirs[name])]
    is_behind = bool(shared) and all(2 * ours[name] < theirs[name] for name in shared)
    return is_behind and origin_of(entry.card) == origin_of(other.card)


def reason_to_leave_out(entry: Entry, wanted: Conditions, others: list[Entry]) -> str | None:
    """Why a run can be in no mean with the `others` under these conditions, or None if it can.

    A user's own program may have crashed or still be running, which only its costs can show.
    """
    card = entry.card
    if card.failure is not None:
        return card.failure
    if not card.is_finished:
        return "it is unfinished"
    if card.is_open_ended and any(_is_far_behind(entry, other) for other in others):
        return "it seems unfinished, since another seed has trained more than twice as much"
    rows = entry.rows(wanted)
    if rows and rows[-1].costs == card.rows[-1].costs:
        return None
    search = "its own search" if wanted.search is None else "that search"
    conditions = f"{wanted.exam_size} positions at {wanted.budget} simulations of {search}"
    return f"its last net was not examined on {conditions}"


def pooled(entries: list[Entry], wanted: Conditions) -> dict[str, Arm]:
    """The arms that some runs make up, in their order. The first is the baseline."""
    pools: dict[tuple[str, Origin], list[Entry]] = collections.defaultdict(list)
    for entry in entries:
        pools[entry.arm, origin_of(entry.card)].append(entry)
    pools_by_name = collections.Counter(name for name, _ in pools)

    arms = {}
    baseline = None
    for (name, origin), runs in pools.items():
        last = {run.seed: run.rows(wanted)[-1] for run in runs}
        arm = Arm(
            final=_final(list(last.values())),
            curves=[[_point(row) for row in run.rows(wanted)] for run in runs],
            differences={},
            seeds=list(last),
            label=_label(name, origin, runs[0].card, pools),
            has_our_search=all(row.conditions.budget is not None for row in last.values()),
            made_by=list(dict.fromkeys(each for run in runs for each in run.card.made_by)),
        )
        if baseline is None:
            baseline = last
        else:
            arm = dataclasses.replace(arm, differences=_differences(_paired(last, baseline)))
        arms[name if pools_by_name[name] == 1 else arm.label] = arm
    return arms
