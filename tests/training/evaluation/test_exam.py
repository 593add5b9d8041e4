"""The exam: its positions, its count of mistakes and its interval."""

import pytest
from helpers import states

from gobblers.agents import load_player
from gobblers.env import format_position, images, parse_move
from gobblers.env.batch import plies_played
from gobblers.env.rules import colour
from gobblers.training.evaluation import exam, exam_positions


def classes(batch):
    """One number for each board and all its images, whatever the ply and the colour."""
    return images(batch & (2**54 - 1)).min(axis=1)


def test_exam_positions_are_as_defined(solver):
    asked = exam_positions(5000, seed=3)
    moves = solver.move_values(asked)
    assert len({format_position(state).rsplit(maxsplit=1)[0] for state in asked}) == 5000
    assert plies_played(asked).min() == 2
    assert solver.values(asked).min() == 3
    assert ((moves <= 0) & (moves > -128)).any(axis=1).all()
    assert len({(colour(state) + plies_played(state)) % 2 for state in asked}) == 2
    assert (exam_positions(100, seed=3) == asked[:100]).all()
    assert (exam_positions(100, seed=4) != asked[:100]).any()


def test_the_exam_counts_the_moves_that_are_not_wins(solver):
    assert exam("perfect", 2000).mistakes.count == 0
    result = exam("random", 2000)
    moves = solver.move_values(exam_positions(2000))
    expected = 1 - ((moves > 0).sum(axis=1) / (moves > -128).sum(axis=1)).mean()
    assert result.mistakes.rate == pytest.approx(expected, abs=0.03)
    assert sum(rate.count for rate in result.by_distance.values()) == result.mistakes.count
    assert result.untrained is None
    for mistake in result.worst:
        row = solver.move_values(states(mistake.position))[0]
        assert (mistake.value, row[parse_move(mistake.move)]) == (3, mistake.move_value)
    assert exam("lookahead:3", 2000).by_distance[3].count == 0


def test_a_nets_exam_stands_beside_random_weights(solver):
    result = exam(load_player("champion", 8), 1000)
    assert result.untrained.low > 10 * result.mistakes.high


@pytest.mark.extended
def test_the_exams_interval_counts_twins_once(solver):
    result = exam("lookahead:2")
    assert result.distinct == len(set(classes(exam_positions()))) == pytest.approx(13_600, abs=300)
    rate = result.mistakes
    assert rate.total == 20_000
    assert rate.high - rate.low == pytest.approx(
        2 * 1.96 * (rate.rate * (1 - rate.rate) / result.distinct) ** 0.5, rel=0.01
    )
