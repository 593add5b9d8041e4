"""The search as users call it: any evaluator, any number of positions."""

import dataclasses
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gobblers._base import GobblersError
from gobblers.agents._search.evaluator import Answer, Evaluator, Overlapping, checked
from gobblers.agents._search.lockstep import RESULT, Jobs, Slots, advance
from gobblers.agents._search.root import ROOT
from gobblers.agents._search.settings import check_simulations
from gobblers.agents._search.tree import allocate
from gobblers.env._game import ACTIONS, OPEN, Actions, States, legal_masks, require_undecided

_MAX_NODES = 1 << 19  # in all the trees together: long searches run fewer games at a time


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """What the search found, with one row for each position."""

    actions: Actions
    """The move to play."""
    policies: np.ndarray
    """`[N, 108]`: the net's policy as the search improved it, without the biases."""
    values: np.ndarray
    """For the side to move, discounted by 0.96 a ply: +1 is a win on the spot. Unless proven, it
    is the mean over the simulations, which include poor moves."""
    proven: np.ndarray
    """Whether the value is certain by the rules. A faster win may exist."""
    surprises: np.ndarray
    """How far the search moved from the net: the policy mass shifted plus half the value change."""
    simulations: np.ndarray
    """How many were run. A search stops at a proof."""
    evaluations: np.ndarray
    """How many positions the net saw, the root included."""
    net_seconds: float
    """The time spent waiting for the evaluator."""


def _bare(evaluator: Evaluator, states: States, biases: np.ndarray) -> SearchResult:
    started = time.perf_counter()
    logits, values = checked(evaluator(states), len(states))
    seconds = time.perf_counter() - started
    logits = np.where(legal_masks(states), logits, -np.inf)
    policies = np.exp(logits - logits.max(axis=1, keepdims=True))
    policies /= policies.sum(axis=1, keepdims=True)
    zeros = np.zeros(len(states), np.int32)
    actions = (logits + biases).argmax(axis=1)
    return SearchResult(
        actions, policies, values, zeros > 0, zeros * 0.0, zeros, zeros + 1, seconds
    )


def _run(evaluator: Evaluator, jobs: Jobs, games: int) -> float:
    """Search all the jobs and return the time spent waiting for the evaluator.

    An overlapping evaluator gets two groups of slots, so that the trees of one grow while the
    leaves of the other are evaluated.
    """
    overlapping = evaluator if isinstance(evaluator, Overlapping) else None
    queue: list[tuple[Slots, int, Callable[[], Answer]]] = []

    def step(slots: Slots, answer: Answer) -> None:
        if count := advance(slots, jobs, *answer):
            leaves = slots.leaves[:count]
            wait = overlapping.submit(leaves) if overlapping else lambda: evaluator(leaves)
            queue.append((slots, count, wait))

    for _ in range(2 if overlapping else 1):
        waiting, leaves = np.empty((2, games), np.int64)
        slots = Slots(allocate(games, jobs.budget), np.empty(games, ROOT), waiting, leaves)
        step(slots, (np.empty((0, ACTIONS), np.float32), np.empty(0, np.float32)))
    seconds = 0.0
    while queue:
        slots, count, wait = queue.pop(0)
        started = time.perf_counter()
        answer = wait()
        seconds += time.perf_counter() - started
        step(slots, checked(answer, count))
    return seconds


def search(
    evaluator: Evaluator,
    states: ArrayLike,
    simulations: int,
    *,
    biases: ArrayLike | None = None,
    batch: int = 512,
) -> SearchResult:
    """Search each state on its own, `batch` games in lock step, with one evaluator call a step.

    A simulation adds one node and at most one evaluation. With 0 simulations the answer is the
    bare net's under the legal-move mask. `biases[N, 108]` are added to the root's logits: Gumbel
    noise there samples a move. Without them the search is deterministic.
    """
    check_simulations(simulations)
    states = require_undecided(states)
    offsets = np.zeros(ACTIONS) if biases is None else biases
    offsets = np.ascontiguousarray(np.atleast_2d(offsets), np.float32)
    if offsets.shape not in {(1, ACTIONS), (len(states), ACTIONS)}:
        raise GobblersError(f"biases must have the shape [N, {ACTIONS}]")
    if not np.isfinite(offsets).all():
        raise GobblersError("biases must be finite")
    if simulations == 0:
        return _bare(evaluator, states, offsets)
    results, policies = np.zeros(len(states), RESULT), np.zeros((len(states), ACTIONS), np.float32)
    jobs = Jobs(states, offsets, results, policies, np.zeros(1, np.int64), int(simulations))
    seconds = _run(evaluator, jobs, max(1, min(batch, len(states), _MAX_NODES // simulations)))
    return SearchResult(
        actions=results["action"].copy(),
        policies=policies,
        values=results["value"].copy(),
        proven=results["proof"] != OPEN,
        surprises=results["surprise"] + np.abs(results["value"] - results["prediction"]) / 2,
        simulations=results["simulations"].copy(),
        evaluations=results["evaluations"].copy(),
        net_seconds=seconds,
    )


def gumbel_noise(rng: np.random.Generator, count: int) -> np.ndarray:
    """Standard Gumbel noise `[count, 108]`."""
    draws = rng.standard_exponential((count, ACTIONS), np.float32)
    return -np.log(np.maximum(draws, np.float32(1e-12)))
