"""States and actions are checked where they enter: an answer is right, or our error is raised."""

import contextlib

import numpy as np
import pytest
import torch
from helpers import START, random_states, uniform
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gobblers.agents import Checkpoint, NetPlayer, NetShape, PolicyPlayer, load_player, search
from gobblers.env import (
    GobblersEnv,
    GobblersError,
    GobblersVectorEnv,
    Position,
    SelfPlayEnv,
    SelfPlayVectorEnv,
    aec,
    format_move,
    format_position,
    images,
    legal_masks,
    observe,
    parse_move,
    parse_position,
    play_moves,
    render_image,
    render_text,
    winner,
)

RNG = np.random.default_rng(0)
GOOD = random_states(30).tolist()
NET = NetPlayer(Checkpoint.untrained(NetShape(64, 1)), 2, 1.0)
numbers = st.one_of(
    st.sampled_from(GOOD),
    st.builds(lambda state, bit: state ^ 1 << bit, st.sampled_from(GOOD), st.integers(0, 66)),
    st.integers(-2, 110),
    st.integers(),
)
scalars = (
    numbers
    | numbers.filter(lambda n: abs(n) < 1e300).map(float)
    | st.floats()
    | st.text(max_size=3)
    | st.booleans()
    | st.none()
    | st.binary(max_size=3)
    | st.complex_numbers()
)
anything = st.one_of(
    st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=5),
    st.lists(numbers, max_size=3).map(np.array),
    st.lists(st.sampled_from(GOOD), max_size=4).map(lambda some: np.array(some, ">u8")[::-1]),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
    st.dictionaries(st.text(max_size=1), numbers, max_size=1),
)
ON_BATCHES = {
    "legal_masks": legal_masks,
    "observe": observe,
    "images": images,
    "search": lambda batch: search(uniform, batch, 3).actions,
    "think": lambda batch: NET.think(batch, RNG).actions,
    "NetPlayer": lambda batch: NET.choose(batch, RNG),
    "PolicyPlayer": lambda batch: PolicyPlayer(lambda _, masks: masks.argmax(1)).choose(batch, RNG),
    "random": lambda batch: load_player("random").choose(batch, RNG),
    "lookahead": lambda batch: load_player("lookahead:2").choose(batch, RNG),
}
ON_ONE = [format_position, winner, render_text, render_image, Position, NET.tree]


def is_state(number):
    """By the notation alone: the pieces that its bits name can be written and read back."""
    stacks = [
        "".join(
            "SMLsml"[3 * (side ^ number >> 60 & 1) + size]
            * (number >> 27 * side + 9 * size + cell & 1)
            for size in range(3)
            for side in range(2)
        )
        or "."
        for cell in range(9)
    ]
    text = "{6},{7},{8}/{3},{4},{5}/{0},{1},{2}".format(*stacks)
    with contextlib.suppress(GobblersError):
        return (
            parse_position(f"{text} {('dark', 'light')[number >> 60 & 1]} {number >> 54 & 63}")
            == number
        )
    return False


def answers_only_for_states(function, value):
    good = type(value) is int and value in GOOD  # which must not be refused
    with contextlib.suppress(*[] if good else [GobblersError]):
        answer = function(value)
        given = np.array(value, object).ravel().tolist()
        assert all(number == int(number) and is_state(int(number)) for number in given)
        assert function in ON_ONE or len(answer) == len(given)


@settings(max_examples=400)
@given(anything)
@example(GOOD[0])
def test_states(value):
    for function in [*ON_BATCHES.values(), *ON_ONE]:
        answers_only_for_states(function, value)


def test_states_for_the_solver(solver):
    @settings(max_examples=400)
    @given(anything)
    @example(GOOD[0])
    def check(value):
        for function in (
            solver.values,
            solver.move_values,
            lambda batch: load_player("perfect").choose(batch, RNG),
        ):
            answers_only_for_states(function, value)

    check()


@settings(max_examples=300)
@given(anything | st.sampled_from(GOOD), anything)
@example(0, 103)
def test_actions_and_texts(state, action):
    good = type(state) is type(action) is int and (state, action) == (0, 103)
    with contextlib.suppress(*[] if good else [GobblersError]):
        played = play_moves(state, action)
        assert all(legal_masks(state)[np.arange(len(played)), np.ravel(action).astype(int)])
        assert (np.ravel(action) == np.ravel(action).astype(int)).all()
    with contextlib.suppress(*[] if good else [GobblersError]):
        assert parse_move(format_move(action)) == np.ravel(action)[0]
    for function in (parse_move, parse_position):
        with contextlib.suppress(GobblersError):
            function(action)


@settings(max_examples=150)
@given(anything, st.sampled_from(["action", "position", "reset_mask"]))
@example(START, "position")
def test_environments(value, role):
    good = type(value) is str and (value, role) == (START, "position")
    for env in (
        GobblersEnv(),
        SelfPlayEnv(illegal="raise"),
        aec.raw_env(),
        GobblersVectorEnv(2),
        SelfPlayVectorEnv(1, illegal="raise"),
    ):
        env.reset()
        with contextlib.suppress(*[] if good else [GobblersError]):
            if role == "action":
                env.step(value)
            else:
                env.reset(options={role: value})


def test_a_likely_slip_is_named(solver):
    state = parse_position(".,.,./.,.,./S,S,. dark 4")
    for call, message in [
        (lambda: solver.values(np.append([], state)), "as a float it has lost digits"),
        (lambda: solver.values(2**53 + 2**26), "is no position's state"),
        (lambda: play_moves(0, 103.9), "an action must be an integer .* not '103.9'"),
        (lambda: legal_masks(START), "a state must be an integer"),
        (lambda: parse_position(int(state)), r"must be text \(str\)"),
    ]:
        with pytest.raises(GobblersError, match=message):
            call()


def test_what_was_right_still_works():
    won = play_moves(parse_position(".,.,./.,.,./S,S,. dark 4"), parse_move("L@c1"))
    assert (winner(won), format_position(won)) == ("dark", ".,.,./.,.,./S,S,L light 5")
    assert (
        play_moves(0.0, 103.0)
        == play_moves(torch.tensor([0]), np.uint8(103))
        == play_moves([[0]], np.array([103], object))
    )
    assert legal_masks([]).shape == (0, 108)
    assert NET.choose([], RNG).shape == (0,)
