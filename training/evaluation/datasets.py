"""Exactly labelled positions, for users' own experiments. Our nets never learn from them."""

from typing import Any, Literal

import numpy as np

from gobblers.agents.solver import Solver
from gobblers.env.batch import observe
from gobblers.files import AnyPath, check_output, replacing
from gobblers.settings import validated
from gobblers.training.evaluation.censuses import census_positions
from gobblers.training.evaluation.positions import Split, check_count, draw, on_side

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
    split, source = validated("split", split, Split), validated("source", source, Source)
    path = None if out is None else check_output(out, ".npz")
    if source == "census":
        states = census_positions(count, seed, split=split)
    else:
        states = draw(seed, count, lambda p: on_side(p.states, split), distinct=True).states
    values, move_values = Solver().look_up(states)
    arrays: dict[str, Any] = {
        "states": states,
        "observations": observe(states),
        "values": values,
        "move_values": move_values,
    }
    if path:
        with replacing(path) as file:
            np.savez_compressed(file, version=VERSION, **arrays)
    return arrays
