"""Exactly labelled positions, for users' own experiments. Our nets never learn from them."""

import os
from typing import Any, Literal

import numpy as np

from gobblers._base import check_output, check_seed, replacing, typed
from gobblers.agents._exact import Solver
from gobblers.env._game import observe
from gobblers.training.evaluation._measures.censuses import census_positions
from gobblers.training.evaluation._measures.positions import check_count, draw
from gobblers.training.evaluation._measures.split import Split, on_side

VERSION = 1
MAX_DATASET = 2_000_000
Source = Literal["games", "census"]


def dataset(
    positions: int,
    split: Split = "train",
    seed: int = 0,
    *,
    source: Source = "games",
    out: str | os.PathLike[str] | None = None,
) -> dict[str, np.ndarray]:
    """Distinct positions from one side of the split, with their exact values.

    No board on the `train` side, nor any image of one, is on the `test` side, for any seed or size.
    The `games` are those of the exam, with all their positions; the `census` has won boards only.

    The arrays are `states [N]`, `observations [N, 61]`, `values [N]` and `move_values [N, 108]`,
    with -128 for an illegal move. `out` is an `.npz` file to write them to.
    """
    count, seed = check_count(positions, MAX_DATASET), check_seed(seed)
    split, source = typed("split", split, Split), typed("source", source, Source)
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
