"""Where a review opens, and what it says there."""

import re

import numpy as np
import pytest
from helpers import START

from gobblers.agents import load_player
from gobblers.env import parse_move, parse_position, play_moves, winner
from gobblers.play.review import review


def round_of(moves):
    states = [parse_position(START)]
    actions = list(map(parse_move, moves.split()))
    for action in actions:
        states.append(int(play_moves(states[-1], action)[0]))
    return states, actions


def played(dark, light, rng, starter="dark"):
    players = {"dark": load_player(dark), "light": load_player(light)}
    states = [parse_position(START.replace("dark", starter))]
    actions = []
    while not winner(states[-1]):
        mover = "dark" if (starter == "dark") == (len(actions) % 2 == 0) else "light"
        actions.append(int(players[mover].choose(np.array(states[-1:]), rng)[0]))
        states.append(int(play_moves(states[-1], actions[-1])[0]))
    return states, actions


def words(step):
    return " ".join(message.say("en") for message in step.messages)


@pytest.mark.parametrize(
    ("moves", "ply", "said", "threats"),
    [
        ("L@b2 S@a3 L@a1 S@b3 S@c1 M@c3", 4, "missed a win on the spot.* [SM]@c3 ", [(6, 7, 8)]),
        ("S@a1 S@a3 S@c2 S@b3 M@b1 M@c3", 4, "let the AI win with the next move", [(6, 7, 8)]),
        ("S@c2 S@a3 L@a3 S@b3 S@b1 M@c3 a3-c1", 6, "uncovered a line for the AI", [(6, 7, 8)]),
        (
            "L@a1 S@a3 L@b1 S@b3 M@c1",
            3,
            "let you.*You threaten.*for the AI",
            [(0, 1, 2)],
        ),
        ("M@b2 L@b2", 0, "let the AI force a win in 6 moves", []),
        (
            "S@a1 L@b2 S@b3 L@c3 M@a3 M@c2 L@b1",
            6,
            "AI threatens",
            [(0, 4, 8), (2, 5, 8), (3, 4, 5)],
        ),
    ],
)
def test_a_slip_is_put_in_words_with_its_threat(moves, ply, said, threats, solver):
    states, actions = round_of(moves)
    steps = review(states, actions).steps
    step = steps[ply]
    assert re.search(said, words(step))
    assert list(step.threats) == threats
    assert solver.move_values(step.state)[0, step.better] == solver.values(step.state)
    assert [step.state for step in steps] == states


def test_it_opens_where_the_loser_last_had_a_chance_or_says_that_there_was_none(solver):
    rng = np.random.default_rng(0)
    kinds = set()
    for light, starter in [("tier:3", "dark"), ("perfect", "dark"), ("perfect", "light")] * 5:
        states, actions = played("lookahead:2", light, rng, starter)
        steps, lead, _ = review(states, actions)
        own = range((starter == winner(states[-1])), len(actions), 2)
        chances = [ply for ply in own if solver.values(states[ply])[0] >= 0]
        if chances:
            assert lead == chances[-1]
        without = "never let it go" if winner(states[-1]) == "dark" else "no chance"
        assert ("threw the round away" if chances else without) in words(steps[lead])
        kinds.add(bool(chances))
    assert kinds == {True, False}


def test_a_move_that_misses_a_win_and_uncovers_a_line_is_told_as_the_uncovering(solver):
    steps, lead, plain = review(*round_of("S@a1 S@a3 L@a3 S@b3 S@b1 M@c3 a3-b2"))
    assert (lead, plain, steps[lead].values) == (6, None, (1, -1))
    assert re.search("uncovered a line for the AI.* would have won", words(steps[lead]))
    assert "threatens" not in words(steps[lead])


def test_beside_a_slip_that_is_hard_to_see_it_offers_the_last_plain_one(solver):
    rng = np.random.default_rng(0)
    offers = 0
    for _ in range(20):
        steps, lead, plain = review(*played("casual", "perfect", rng))
        own = [ply for ply in range(0, len(steps), 2) if steps[ply].better is not None]
        easy = [ply for ply in own if "hard to see" not in words(steps[ply])]
        assert plain == (easy[-1] if easy and lead not in easy else None)
        offers += plain is not None
    assert offers


def test_a_slip_in_a_lost_round_says_that_it_was_lost(solver):
    steps = review(*played("random", "perfect", np.random.default_rng(0), "light")).steps
    lost = [step for step in steps if step.better is not None and step.values[0] < 0]
    assert lost
    assert all("was lost already" in words(step) for step in lost)


def test_perfect_play_has_no_slip(solver):
    steps, lead, _ = review(*played("perfect", "perfect", np.random.default_rng(0)))
    assert [step.better for step in steps] == [None] * 14
    assert steps[lead].messages[-1].key == "review_flawless"
