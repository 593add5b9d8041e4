"""Every measure refuses an illegal move, and names the player that made it."""

import numpy as np
import own_nets
import pytest

from gobblers.agents import PolicyPlayer
from gobblers.env import GobblersError
from gobblers.training.evaluation import census, certificate, exam, habits, match, round_robin


@pytest.mark.parametrize(
    "measure", [exam, census, habits, certificate, lambda p: match(p, "random")]
)
def test_an_illegal_move_names_the_player_the_position_and_the_move(measure, solver):
    with pytest.raises(
        GobblersError,
        match=r"'Cheat' failed: a1-a1 \(action 0\) is illegal in \S+ (dark|light) \d+",
    ):
        measure(own_nets.Cheat())


def test_an_outside_agent_plays_and_its_illegal_moves_are_refused(solver):
    assert match(PolicyPlayer(lambda _, masks: masks.argmax(1)), "lookahead:2", 50).score < 0.2
    with pytest.raises(GobblersError, match="illegal"):
        exam(PolicyPlayer(lambda observations, _: np.zeros(len(observations))), 10)


def test_in_a_round_robin_a_failing_player_has_its_own_name():
    players = {
        "good": PolicyPlayer(lambda _, m: m.argmax(1)),
        "mine": PolicyPlayer(lambda _, m: m.argmax(1) + 0.5),
    }
    with pytest.raises(GobblersError, match=r"'mine' failed: "):
        round_robin(players, 4)
