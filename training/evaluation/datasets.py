"""Data sets for users' own experiments: exactly labelled positions, or a run's own samples."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env.batch import observe
from gobblers.support.errors import GobblersError, quote
from gobblers.support.files import AnyPath, check_output, replacing
from gobblers.support.settings import validated
from gobblers.training.evaluation.censuses import census_positions
from gobblers.training.evaluation.positions import Split, check_count, draw, on_side
from gobblers.training.runs.folder import RunFolder

VERSION = 1
MAX_DATASET = 2_000_000
Source = Literal["games", "census"]


def dataset(
    positions: int,
    split: Split = "train",
    seed: int = 0,
    *,
    source: Source = "games",
    out: AnyPath | None = None,
) -> dict[str, np.ndarray]:
    """Distinct positions from one side of the split, with their exact values.

    No board on the `train` side, nor any image of one, is on the `test` side, for any seed or size.
    The `games` are those of the exam, with all their positions; the `census` has won boards only.

    The arrays are `states [N]`, `observations [N, 61]`, `values [N]` and `move_values [N, 108]`,
    with -128 for an illegal move. `out` is an `.npz` file to write them to.
    """
    count = check_count(positions, MAX_DATASET)
    split = validated("split", split, Split)
    source = validated("source", source, Source)
    path = None if out is None else check_output(out, ".npz")
    if source == "census":
        states = census_positions(count, seed, split=split)
    else:
        states = draw(seed, count, lambda p: on_side(p.states, split), distinct=True).states
    values, move_values = Solver().look_up(states)
    return _written(path, states, values=values, move_values=move_values)


def replay_samples(run: AnyPath, *, out: AnyPath | None = None) -> dict[str, np.ndarray]:
    """The self-play samples in a run's replay buffer as it was last saved, the oldest first.

    The arrays are `states [N]`, `observations [N, 61]`, `legal [N, 108]`, and the search's
    `policies [N, 108]` and `values [N]`. `out` is an `.npz` file to write them to.
    """
    path = None if out is None else check_output(out, ".npz")
    saved = RunFolder(run).read_state()
    if saved is None:
        raise GobblersError(f"{quote(run)} is no run folder with a state.safetensors")

    def oldest_first(name: str) -> np.ndarray:
        return np.roll(saved.replay[name], -saved.replay["added"], axis=0)

    marked = oldest_first("policies")  # with -1 where the action is illegal
    return _written(
        path,
        oldest_first("states"),
        legal=marked >= 0,
        policies=marked.clip(0).astype(np.float32),
        values=oldest_first("values"),
    )


def _written(path: Path | None, states: np.ndarray, **labels: Any) -> dict[str, np.ndarray]:
    """A data set's arrays by name, which are also written to `path` if there is one."""
    arrays = {"states": states, "observations": observe(states), **labels}
    if path:
        with replacing(path) as file:
            np.savez_compressed(file, version=VERSION, **arrays)
    return arrays
