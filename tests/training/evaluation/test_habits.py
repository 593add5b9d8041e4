"""The habits: their positions, and the rates of players whose ways are known."""

import numpy as np
import pytest
from helpers import states

from gobblers.agents import PolicyPlayer
from gobblers.env import format_position, parse_move
from gobblers.env.notation import stacks, tray
from gobblers.env.rules import colour
from gobblers.training.evaluation import habits
from gobblers.training.evaluation.move_habits import occasions


def test_habits_of_known_players(solver):
    perfect, one, two = (
        {k: r.rate for k, r in habits(spec, 500).items()}
        for spec in ("perfect", "lookahead:1", "lookahead:2")
    )
    assert (perfect["takes_wins"], perfect["defends"], perfect["punishes"]) == (1, 1, 1)
    assert perfect["wastes_large"] == 0 < one["wastes_large"]
    assert one["takes_wins"] == two["defends"] == 1
    assert one["defends"] < 0.5
    assert two["punishes"] < 1
    assert one["takes_centre"] == pytest.approx(1 / 9, abs=0.05)


def test_habit_positions_are_as_defined(solver):
    uncovered = occasions("punishes", 200, 0)[0]
    for state, previous in zip(uncovered.states, uncovered.previous, strict=True):
        is_mine = str.islower if colour(state) else str.isupper
        pairs = zip(stacks(previous), stacks(state), strict=True)
        assert any(old[:-1] == new and is_mine(new[-1]) for old, new in pairs)
    for state in occasions("wastes_large", 200, 0)[0].states:
        assert tray(state, colour(state)).upper().count("L") == 1
    for state in occasions("takes_centre", 200, 0)[0].states:
        assert stacks(state)[4] == "."
        assert len(tray(state, colour(state))) == 6
    threatened = occasions("defends", 200, 0)[0].states
    passed = [
        format_position(s).replace(*(("light", "dark") if colour(s) else ("dark", "light")))
        for s in threatened
    ]
    assert set(solver.values(states(*passed))) == {1}


def test_wandering_is_counted_by_the_round(solver):
    def preferring(*moves):
        """It plays the first of these that is legal, and else a piece from the tray, if it can."""
        order = np.arange(108.0) + 1
        order[[parse_move(move) for move in moves]] = 200 - np.arange(len(moves))
        return PolicyPlayer(lambda _, masks: (masks * order).argmax(1))

    def to_empty_cells(observations, masks):
        empty = observations[:, :54].reshape(-1, 6, 9).sum(1) == 0
        return (masks * (np.arange(108) + 1 + 1000 * np.tile(empty, 12))).argmax(1)

    tidy = habits(PolicyPlayer(to_empty_cells), 200)
    assert (tidy["moves_early"].count, tidy["moves_early"].total) == (0, 200)
    assert tidy["covers_own"].rate < 0.05
    assert habits(preferring("a1-b2", "a1-c3", "L@a1"), 200)["moves_early"].rate > 0.8
    assert habits(preferring("S@a1", "L@a1"), 200)["covers_own"].rate > 0.7
