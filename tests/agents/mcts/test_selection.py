"""Where simulations go, against cases worked out by hand. The evaluator sees each new node."""

import collections
import dataclasses
import zlib

import numpy as np
import pytest
from helpers import START, states

from gobblers.agents import search
from gobblers.env import format_move, legal_masks, parse_move, parse_position, play_moves
from gobblers.training import PRESETS, SearchSettings

FIRST = ["L@b2", "L@a1", "L@b1", "L@c1", "L@a2", "L@c2", "L@a3", "L@b3"]  # by falling prior


def lines_tried(logits, values, budget, **settings):
    """Search the start, and return the line to each node in the order in which they were added.

    `logits[line]` and `values[line]` are the net's answers; other values are 0.
    """
    lines, tried = {parse_position(START): ""}, []

    def evaluator(batch):
        line = lines[int(batch[0])]
        tried.append(line)
        for action in np.flatnonzero(legal_masks(batch)):
            lines[int(play_moves(batch, action)[0])] = f"{line} {format_move(action)}".strip()
        row = np.full((1, 108), -25.0)
        for move, logit in logits.get(line, {}).items():
            row[0, parse_move(move)] = logit
        return row, np.array([values(line)])

    found = search(
        evaluator,
        states(START),
        budget,
        settings=SearchSettings(**{"flatten": 0} | settings),
        details=True,
    )
    return tried[1:], found


def test_sequential_halving_shares_each_phase_among_the_better_half():
    priors = {"": {move: -0.1 * rank for rank, move in enumerate(FIRST)}}
    tried, found = lines_tried(priors, lambda line: 0, 48)
    firsts = [line.split()[0] for line in tried]
    # 48 // 6 candidates take a third of the budget, 4 take half of the rest, and 2 what is left.
    assert firsts == FIRST * 2 + FIRST[:4] * 4 + FIRST[:2] * 8
    assert format_move(found.actions[0]) == "L@b2"


def test_halving_keeps_a_good_move_with_a_poor_prior_and_drops_the_reverse():
    def values(line):
        moves = line.split()
        worth = {"L@b3": 0.5, "L@b2": -0.5}.get(moves[0], 0) if moves else 0
        return worth * (-1) ** len(moves)

    priors = {"": {move: -0.1 * rank for rank, move in enumerate(FIRST)}}
    tried, found = lines_tried(priors, values, 48)
    visits = collections.Counter(line.split()[0] for line in tried)
    assert [visits[move] for move in FIRST] == [2, 14, 6, 6, 2, 2, 2, 14]
    assert format_move(found.actions[0]) == "L@b3"


def replies_tried(values, budget, **settings):
    """The replies to L@b2 that the simulations below it start with. Their priors are 7:3:2."""
    replies = dict(zip(("S@a1", "S@b1", "S@c1"), np.log([7, 3, 2]), strict=True))
    tried, _ = lines_tried(
        {"": {"L@b2": 30, "M@a1": 0}, "L@b2": replies}, values, budget, **settings
    )
    return " ".join(line.split()[1][2:] for line in tried if line.startswith("L@b2 "))


def test_puct_follows_prior_over_visits_when_values_are_equal():
    # The scores go as prior / (1 + visits): 7, 3.5, 3, 2.33, 2.
    assert replies_tried(lambda line: 0, 11) == "a1 a1 b1 a1 c1"


def test_puct_leaves_a_likely_move_that_turns_out_badly():
    def values(line):
        return 0.9 * (-1) ** len(line.split()) if line.startswith("L@b2 S@a1") else 0

    # After one visit a1 scores -0.86 + 0.41, and b1 the node's -0.32 + 0.35. Then b1 scores
    # 0.22, 0.17 and 0.14, and the untried c1 -0.04, 0.10 and 0.19.
    assert replies_tried(values, 11) == "a1 b1 b1 b1 c1"


TEXTBOOK = dataclasses.asdict(PRESETS["alphazero"].search)
THREE = {"": dict(zip(FIRST, np.log([7, 3, 2]), strict=False))}


def test_a_puct_root_plays_its_most_visited_move_and_its_policy_is_the_visit_counts():
    tried, found = lines_tried(THREE, lambda line: 0, 5, **TEXTBOOK)
    assert [line[2:4] for line in tried] == ["b2", "b2", "a1", "b2", "b1"]
    moves = list(map(parse_move, FIRST[:3]))
    assert found.visits[0, moves].tolist() == [3, 1, 1]
    assert found.policies[0, moves] == pytest.approx([0.6, 0.2, 0.2], abs=1e-3)
    assert format_move(found.actions[0]) == "L@b2"


def test_the_textbook_value_is_the_mean_over_all_the_nodes():
    def values(line):
        return zlib.crc32(line.encode()) / 2**32 - 0.5

    tried, found = lines_tried(THREE, values, 12, **TEXTBOOK)
    for_the_root = {line: values(line) * (-1) ** len(line.split()) for line in ["", *tried]}
    assert found.values[0] == pytest.approx(np.mean(list(for_the_root.values())), abs=1e-6)
    for move in FIRST[:3]:
        below = [value for line, value in for_the_root.items() if line.startswith(move)]
        assert found.move_values[0, parse_move(move)] == pytest.approx(np.mean(below), abs=1e-6)
    assert np.isnan(found.move_values).sum() == 105
    assert " ".join(map(format_move, found.lines[0, found.lines[0] >= 0])) in tried


def test_each_constant_does_what_it_says():
    def a_bad_first_reply(line):
        return 0.9 * (-1) ** len(line.split()) if line.startswith("L@b2 S@a1") else 0

    assert replies_tried(a_bad_first_reply, 11, c_puct=100) == "a1 a1 b1 a1 c1"
    assert replies_tried(a_bad_first_reply, 11, fpu="draw") == "a1 b1 c1 b1 b1"
    assert replies_tried(a_bad_first_reply, 11, fpu="draw", flatten=0.05) == "a1 b1 c1 b1 c1"
    priors = {"": {move: -0.1 * rank for rank, move in enumerate(FIRST)}}
    assert (
        len({line[:4] for line in lines_tried(priors, lambda _: 0, 48, per_candidate=16)[0]}) == 3
    )

    def one_simulation(**settings):
        """The root is worth 0, and the position after the likeliest move -0.5 to the opponent."""
        return lines_tried(THREE, lambda line: -0.5 if line else 0, 1, **settings)[1]

    assert np.nanmax(one_simulation(discount=0.8).move_values) == pytest.approx(0.4)
    assert one_simulation(prediction_visits=12).values[0] == pytest.approx(0.48 / (1 + 5), abs=1e-3)
    raised = 7 * np.exp(2 * 0.48)
    assert one_simulation(value_scale=2).policies.max() == pytest.approx(
        raised / (raised + 5), abs=0.01
    )
