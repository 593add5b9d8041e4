"""How people lose their rounds, as far as two plies of the rules show. It needs no solver."""

import collections
from collections.abc import Iterable

import numpy as np

from gobblers.agents.attention import threatens
from gobblers.env import rules
from gobblers.env.batch import two_ply_values
from gobblers.training.evaluation.people import CountedRound

CAUSES = {  # each with its words in a table
    "missed_win": "a missed win",
    "missed_threat": "a missed threat",
    "uncovering": "an uncovering",
    "deeper": "something deeper",
    "gave_up": "giving up",
    "drawn": "a draw by the move limit",
}
_WINS_NOW = 1
_UNCOVERS_A_LINE = -1


def cause_of_loss(counted: CountedRound) -> str:
    """Which of the `CAUSES` ended a round that the person did not win.

    The person's last move decides if it passed over a win on the spot, or if another move would
    have allowed no win. Otherwise the loss was forced by then, and it counts as a missed win if
    the person had one earlier in the round.
    """
    recorded = counted.recorded
    states = recorded.states()
    if rules.outcome(states[-1]) == rules.UNDECIDED:
        return "gave_up"
    if counted.result == 0:
        return "drawn"

    first_ply = 0 if counted.pairing.human_starts else 1
    own_states = states[first_ply:-1:2]
    last_action = recorded.actions[first_ply::2][-1]
    values = two_ply_values(np.array(own_states))
    could_win = (values == _WINS_NOW).any(axis=1)
    had_a_safe_move = np.isin(values[-1], (rules.OPEN, 0)).any()
    if could_win[-1] or not had_a_safe_move:
        return "missed_win" if could_win.any() else "deeper"
    if values[-1, last_action] != _UNCOVERS_A_LINE and threatens(own_states[-1]):
        return "missed_threat"
    return "uncovering"  # of a line, or of the cell that the winner needed


def count_losses(rounds: Iterable[CountedRound]) -> dict[str, int]:
    """How many of the rounds were not won, by each of the `CAUSES`."""
    counts = collections.Counter(cause_of_loss(each) for each in rounds if each.result <= 0)
    return {cause: counts[cause] for cause in CAUSES}
