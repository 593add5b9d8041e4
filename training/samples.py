"""What self-play hands to the replay. This loads no torch."""

from typing import TYPE_CHECKING, NamedTuple, cast

if TYPE_CHECKING:
    from torch import Tensor

ABSENT = cast("Tensor", None)  # the default of a field that most code can count on
DETAILS = ("move_values", "visits", "move_proofs")


class Samples(NamedTuple):
    """Positions and their learning targets, with a row for each.

    Self-play gives tensors, on the device where its engine ran. Samples that you make yourself may
    be numpy arrays too, and need only the first three fields. It is a tuple of fields, so count
    its rows by `len(samples.states)`, and pick some from each field.
    """

    states: "Tensor"
    """The positions, as int64 `[N]`, which `search` and the rules take."""
    policies: "Tensor"
    """The search's policies, as float32 `[N, 108]`, with 0 where the action is illegal. Each sums
    to 1, or is all 0 for a sample that is to teach only its value."""
    values: "Tensor"
    """The value targets, as float32 `[N]` from -1 to 1, for the side to move."""
    legal: "Tensor" = ABSENT
    """The legal actions, as bool `[N, 108]`. Leave it out of your own: the replay works it out."""
    move_values: "Tensor" = ABSENT
    """Each move's searched value Q for the side that makes it, as float32 `[N, 108]`; NaN if it has
    none. Like the next two, it is None unless self-play was asked for `details`."""
    visits: "Tensor" = ABSENT
    """The simulations that went down each move, as int32 `[N, 108]`."""
    move_proofs: "Tensor" = ABSENT
    """The plies to the win (+) or loss (-) proven for each move, as int8 `[N, 108]`; 0 is a proven
    draw, and 127 no proof."""
