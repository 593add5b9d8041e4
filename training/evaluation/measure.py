"""What `gobblers evaluate` asks of a measure: a function from a player and options to a finding."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from gobblers.display import Table
from gobblers.settings import Group, Seed
from gobblers.training.evaluation.positions import MAX_POSITIONS, Split

EXAM_SIZE = 20_000


class MeasureOptions(Group):
    """The options of the measures. Each is a flag of `gobblers evaluate`."""

    positions: Annotated[int, Field(ge=1, le=MAX_POSITIONS)] = EXAM_SIZE
    """The size of the exam and of a census sample. A smaller exam is harder, so compare equal
    sizes only."""
    census: Literal["sample", "whole", "deep-sample", "deep", "drawn-sample", "drawn"] = "sample"
    """Which census to take: a sample or the whole of all won boards, of the deep ones, or of the
    drawn ones. A long census that is stopped goes on where it was."""
    split: Split | None = None
    """Hold the exam, the census and the values to one side of the split that dataset uses."""
    seed: Seed = 0
    """The seed of the positions, the openings and the players' draws."""


class Finding(NamedTuple):
    """What a measure found, as keys for the player's JSON and as tables."""

    json: dict[str, Any]
    tables: list[Table]
