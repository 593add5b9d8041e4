import numpy as np
import pytest
from helpers import START, VECTORS, after, random_states
from hypothesis import given
from hypothesis import strategies as st

from gobblers.env import (
    ACTION_IMAGE,
    GobblersError,
    format_move,
    format_position,
    images,
    legal_masks,
    observe,
    parse_move,
    parse_position,
    play_moves,
    winner,
)
from gobblers.env.batch import outcomes, two_ply_values
from gobblers.env.notation import stacks, tray
from gobblers.env.rules import ILLEGAL, LOST, MAX_MOVES, OPEN, wins_at_once
from gobblers.env.rules_digest import rules_digest
from gobblers.support.migrations import USUAL_RULES

games = st.tuples(st.sampled_from(["dark", "light"]), st.lists(st.integers(0, 1000), max_size=60))


def play_out(game):
    """The states and actions of a game whose moves are picked by a list of numbers."""
    state = parse_position(START.replace("dark", game[0]))
    for number in game[1]:
        legal = np.flatnonzero(legal_masks(state))
        if not len(legal):
            return
        yield state, int(legal[number % len(legal)])
        state = int(play_moves(state, legal[number % len(legal)])[0])


def test_counts_of_sequences_and_positions():
    states = np.zeros(1, np.int64)
    ways = np.ones(1)
    sequences = []
    positions = []
    for _ in range(5):
        rows, actions = np.nonzero(legal_masks(states))
        states, merged = np.unique(play_moves(states[rows], actions), return_inverse=True)
        ways = np.bincount(merged, ways[rows])
        sequences.append(ways.sum())
        positions.append(len(states))
    assert sequences == [27, 675, 20_313, 572_472, 16_635_384]
    assert positions == [27, 675, 9_432, 122_085, 923_553]


def test_every_vector_has_its_legal_moves_and_its_short_results():
    for vector in VECTORS:
        row = two_ply_values(np.array([parse_position(vector["position"])]))[0]
        seen = {format_move(a): v for a, v in enumerate(row.tolist()) if v != ILLEGAL}
        legal = np.flatnonzero(legal_masks(parse_position(vector["position"])))
        assert set(map(format_move, legal)) == set(vector["moves"]) == set(seen)
        for move, value in vector["moves"].items():
            if value in {1, -1, -2} or seen[move] != OPEN:
                assert seen[move] == value, (vector["position"], move)


@pytest.mark.parametrize(
    ("position", "move", "result"),
    [
        (".,.,./.,.,./S,M,. dark 4", "L@c1", "dark"),
        ("s,s,mL/.,.,./.,.,. dark 6", "c3-c2", "light"),  # uncovers a line
        ("s,s,mL/.,.,./.,.,. dark 6", "c3-b3", ""),  # and covers it again
        ("s,s,mL/.,.,./S,M,. dark 6", "c3-c1", "light"),  # two lines: the side that did not move
        ("s,m,./.,.,./S,M,Sl light 7", "c1-c3", "dark"),  # whichever line comes first
        (".,.,./.,.,./S,M,. dark 59", "L@c1", "dark"),
        (".,.,./.,.,./S,M,. dark 59", "L@c3", "draw"),
    ],
)
def test_a_move_is_judged_after_landing(position, move, result):
    assert winner(after(position, move)) == result


@pytest.mark.parametrize("move", ["M@b2", "S@b2", "b2-b2", "a1-a2", "c3-a1", "L@a1"])
def test_illegal_moves_are_refused(move):
    with pytest.raises(GobblersError, match="illegal"):
        after("L,L,s/.,M,./.,.,. dark 6", move)


@pytest.mark.any_rules
def test_the_quick_win_test_agrees_with_trying_every_move():
    states = random_states(5000)
    rows, actions = np.nonzero(legal_masks(states))
    wins = np.bincount(rows, outcomes(play_moves(states[rows], actions)) == LOST) > 0
    assert [wins_at_once(state) for state in states] == wins.tolist()
    assert 0 < wins.mean() < 1


@pytest.mark.any_rules
def test_the_listed_moves_are_the_legal_ones():
    states = random_states(5000)
    assert ((two_ply_values(states) != ILLEGAL) == legal_masks(states)).all()


@pytest.mark.any_rules
def test_no_position_has_more_moves_than_the_buffers_hold():
    widest = parse_position("S,M,./L,.,./.,.,. dark 0")
    assert legal_masks([widest, *random_states(5000)]).sum(axis=1).max() <= MAX_MOVES


@given(games)
def test_notation_round_trips(game):
    for state, action in play_out(game):
        assert parse_position(format_position(state)) == state
        assert parse_move(format_move(action)) == action


@given(games)
def test_pieces_are_conserved(game):
    for state, action in play_out(game):
        later = int(play_moves(state, action)[0])
        on_board = "".join(stacks(later)).replace(".", "")
        assert sorted(on_board + tray(later, 0) + tray(later, 1)) == sorted("SSMMLLssmmll")
        assert len(on_board) - len("".join(stacks(state)).replace(".", "")) == (action >= 81)


@pytest.mark.any_rules
@given(games)
def test_moves_turn_with_the_board(game):
    for state, action in play_out(game):
        turned = images(state)[0]
        later = play_moves(state, action)
        assert (play_moves(turned, ACTION_IMAGE[:, action]) == images(later)[0]).all()
        masks = np.take_along_axis(legal_masks(turned), ACTION_IMAGE, 1)
        assert (masks == legal_masks(state)).all()
        assert len(set(outcomes(images(later)))) == 1


def test_there_are_eight_symmetries():
    assert len(set(images(after(START, "S@a1 M@b1"))[0])) == 8


def test_the_observation_shows_covered_pieces_trays_and_plies_from_the_movers_side():
    observation = observe(parse_position(".,.,./.,sL,./.,.,. light 6"))[0]
    assert np.flatnonzero(observation[:54]).tolist() == [4, 27 + 18 + 4]
    assert observation[54:].tolist() == pytest.approx([0.5, 1, 1, 1, 1, 0.5, 0.9])


@pytest.mark.parametrize(
    "text", ["\ufeff.,.,./.,sL,./.,.,. light 2\r\n", " . , . ,. / .,sL,. /.,.,.\tLight\u00a0 2 "]
)
def test_untidy_positions_read_as_the_clean_form(text):
    assert format_position(parse_position(text)) == ".,.,./.,sL,./.,.,. light 2"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("l@B2", "L@b2"),
        ("L b2", "L@b2"),
        ("a1 b2", "a1-b2"),
        ("a1b2", "a1-b2"),
        (" A1 - B2", "a1-b2"),
    ],
)
def test_untidy_moves_read_as_the_clean_form(text, clean):
    assert format_move(parse_move(text)) == clean


@given(st.text("SMLsml.,/ darklight0123456789", max_size=40) | st.text(max_size=40))
def test_any_text_parses_or_gets_our_error(text):
    for parse, form in ((parse_position, format_position), (parse_move, format_move)):
        try:
            assert parse(form(parse(text))) == parse(text)
        except GobblersError as error:
            assert len(str(error).splitlines()) == 1


def test_these_are_the_rules_that_stored_runs_and_nets_name():
    assert rules_digest() == USUAL_RULES
