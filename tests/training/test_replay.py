import numpy as np
import pytest
import torch
from helpers import START, after, filled_replay, random_states, some_samples, states
from hypothesis import given
from hypothesis import strategies as st

from gobblers.env import ACTION_IMAGE, GobblersError, images, legal_masks, observe, play_moves
from gobblers.training import Replay, Samples


def numbered(first, count):
    """Samples whose values are their numbers, in ten-thousandths."""
    values = np.arange(first, first + count) / 10_000
    return Samples(random_states(count), np.zeros((count, 108)), values)


def numbers(batch):
    return (batch.values * 10_000).round().long()


def with_details(samples):
    """Each move's details are its own action number."""
    actions = np.tile(np.arange(108), (len(samples.states), 1))
    return samples._replace(move_values=actions / 128, visits=actions, move_proofs=actions)


def contents(replay):
    return {name: array.tobytes() for name, array in replay.state().items()}


def test_a_batch_is_what_was_added_in_the_rows_that_add_returned():
    replay, samples = filled_replay(7, replay=Replay(50)), some_samples(48, seed=1)
    samples.states[::3] ^= (1 << 60) + (32 << 54)  # the other colour, and other plies
    rows = replay.add(samples)
    assert (rows.tolist(), len(replay)) == ([*range(7, 50), *range(5)], 50)
    batch = replay.batch(rows)
    assert batch.rows.tolist() == rows.tolist()
    assert (batch.states.numpy() == samples.states).all()
    assert (batch.observations.numpy() == observe(samples.states)).all()
    assert (batch.legal.numpy() == legal_masks(samples.states)).all()
    assert (batch.values.numpy() == samples.values).all()
    np.testing.assert_allclose(batch.policies, samples.policies, rtol=1e-3)
    assert batch.move_values is batch.visits is batch.move_proofs is None


def test_a_drawn_batch_says_where_it_lies_and_is_not_turned_unless_asked():
    replay = filled_replay(40)
    drawn = replay.sample(100)
    assert torch.equal(drawn.states, replay.batch(drawn.rows).states)
    assert torch.equal(drawn.policies, replay.batch(drawn.rows).policies)


def test_augmentation_turns_the_targets_and_the_details_with_the_board():
    state = after(START, "S@a1 M@b1")
    policy = np.zeros((1, 108))
    policy[0, 0 * 9 + 5] = 1  # a1-c2
    replay = Replay(4)
    replay.add(with_details(Samples([state], policy, [1])))
    drawn = replay.sample(8, augment=True)
    turned = drawn.states.numpy()
    assert turned.tolist() == images(state)[0].tolist()
    assert drawn.observations.dtype == torch.float32
    assert (observe(turned) == drawn.observations.numpy()).all()
    assert (drawn.legal.numpy() == legal_masks(turned)).all()
    assert (play_moves(turned, drawn.policies.argmax(1)) == images(play_moves(state, 5))[0]).all()
    for column in (128 * drawn.move_values, drawn.visits, drawn.move_proofs):
        assert (np.take_along_axis(column.numpy(), ACTION_IMAGE, 1) == np.arange(108)).all()


def test_the_replay_keeps_the_newest():
    replay = Replay(5)
    for first in (0, 3, 6):
        replay.add(numbered(first, 3))
        assert set(numbers(replay.sample(200)).tolist()) == set(range(max(first - 2, 0), first + 3))


def test_of_too_many_samples_the_first_are_stored_and_of_none_none():
    replay = Replay(5)
    assert replay.add(Samples([], np.zeros((0, 108)), [])).tolist() == []
    assert numbers(replay.batch(replay.add(numbered(0, 8)))).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("size", [1, 2, 96, 1000, 1024])
def test_every_sample_is_drawn_before_any_is_drawn_again(size):
    replay = Replay(1024)
    replay.add(numbered(0, size))
    drawn = torch.cat([numbers(replay.sample(100)) for _ in range(32)])
    for first in (0, size, 2 * size - 1):
        assert sorted(drawn[first : first + size].tolist()) == list(range(size))


def test_a_batch_holds_samples_of_every_age():
    replay = Replay(1000)
    replay.add(numbered(0, 1000))
    by_tenth = torch.bincount(numbers(replay.sample(100)) // 100)
    assert (by_tenth - 10).abs().max() <= 3


def test_samples_are_drawn_equally_often_while_new_ones_replace_them():
    replay, drawn = Replay(1000), []
    for first in range(0, 5000, 50):
        replay.add(numbered(first, 50))
        drawn.append(numbers(replay.sample(100)))
    assert set(torch.bincount(torch.cat(drawn))[1000:4000].tolist()) == {2}


@given(st.lists(st.integers(0, 39), max_size=60))
def test_writing_back_what_was_read_changes_nothing(rows):
    replay = Replay(64)
    replay.add(with_details(some_samples(40)))
    before, batch = contents(replay), replay.batch(rows)
    replay.update(batch.rows, batch.policies, batch.values)
    assert contents(replay) == before


def test_update_changes_just_those_rows_and_makes_no_move_legal():
    replay = filled_replay(10)
    before = replay.batch(range(10))
    replay.update([2, 7], torch.full((2, 108), 1 / 108, requires_grad=True))
    replay.update(np.array([7]), values=[0.25])
    now = replay.batch(range(10))
    assert torch.equal(now.legal, before.legal)
    assert not now.policies[~now.legal].any()
    torch.testing.assert_close(now.policies, before.policies, atol=1e-3, rtol=0)  # even again
    assert (now.values != before.values).nonzero().tolist() == [[7]]
    sure = torch.nn.functional.one_hot(before.legal[[3]].int().argmax(1), 108)
    replay.update([3], sure)
    assert replay.batch([3]).policies.tolist() == sure.tolist()
    assert torch.equal(replay.batch(range(10)).legal, before.legal)


def test_neither_adding_nor_reading_shares_memory_with_the_caller():
    samples = Samples(*map(torch.tensor, some_samples(5)[:3]))
    given = [column.clone() for column in samples[:3]]
    replay = Replay(5)
    replay.add(samples)
    before = contents(replay)
    assert all(map(torch.equal, samples[:3], given))
    for tensor in (*samples[:3], *replay.batch(range(5))[:4]):
        tensor.zero_()
    assert contents(replay) == before


EVEN = some_samples(2).policies
ILLEGAL = np.eye(108)[[0, 0]]  # a1-a1
WON = states("S,S,L/.,.,./s,s,. light 5")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.batch([0, 2]), "there is no row 2; the replay has rows 0 to 1"),
        (lambda r: r.batch([-1]), "there is no row -1"),
        (lambda r: r.batch([0.5]), "rows must be whole numbers"),
        (lambda r: r.batch([True, False]), "rows must be whole numbers"),
        (lambda r: r.batch([[0, 1]]), r"rows must have the shape \[N\], not \[1, 2\]"),
        (lambda r: r.batch("first"), "rows must be an array of numbers"),
        (lambda r: r.sample(0), "the batch's size must be greater than or equal to 1"),
        (lambda r: r.update([5], EVEN[:1], [0]), "there is no row 5"),
        (lambda r: r.update([0], EVEN, [0]), r"policies must have the shape \[1, 108\], not \[2"),
        (lambda r: r.update([0, 1], EVEN[::-1], [[0], [0]]), r"values must have the shape \[2\]"),
        (lambda r: r.update([0, 1], 0 * EVEN, [0, np.nan]), "values must lie from -1 to 1"),
        (
            lambda r: r.update([0, 1], values=[0, 7]),
            "values must lie from -1 to 1, not from 0 to 7",
        ),
        (lambda r: r.update([0, 1], np.log(EVEN + 1e-9)), "policies must lie from 0 to 1"),
        (lambda r: r.update([0, 1], ILLEGAL), "policy 0 has only illegal moves"),
        (lambda r: r.add(r.batch([0])), "a replay takes Samples, not Batch"),
        (lambda r: r.add(Samples([0], EVEN, [0])), r"policies must have the shape \[1, 108\]"),
        (lambda r: r.add(Samples([-1], EVEN[:1], [0])), "no position's state"),
        (lambda r: r.add(Samples(WON, EVEN[:1], [0])), "the round is over"),
        (lambda r: r.add(with_details(some_samples(1))), "have no details, and these have move_v"),
        (lambda r: r.add(some_samples(1)._replace(visits=[1])), "visits must have the shape"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    replay = filled_replay(2)
    before = contents(replay)
    with pytest.raises(GobblersError, match=message):
        call(replay)
    assert contents(replay) == before


@pytest.mark.parametrize(
    "call", [lambda r: r.sample(1), lambda r: r.batch([0]), lambda r: r.update([0], values=[0])]
)
def test_an_empty_replay_says_so(call):
    with pytest.raises(GobblersError, match="the replay is empty"):
        call(Replay(10))


def test_a_bad_capacity_or_device_is_named():
    with pytest.raises(GobblersError, match="capacity must be greater than or equal to 1"):
        Replay(0)
    with pytest.raises(GobblersError, match="unknown device"):
        Replay(10, "tpu")


def test_a_restored_replay_draws_on_alike_with_its_details():
    replay, restored = Replay(30), Replay(30)
    for _ in range(2):
        replay.add(with_details(some_samples(20)))
    replay.sample(7)
    restored.restore(replay.state(), drawn=7)
    assert contents(restored) == contents(replay)
    assert restored.sample(9).rows.tolist() == replay.sample(9).rows.tolist()


def test_self_plays_samples_on_a_gpu_are_added_and_drawn_without_reading_them():
    """A tensor on the meta device has no data, so any read raises."""
    samples = with_details(some_samples(20))
    samples = samples._replace(legal=legal_masks(samples.states))
    replay = Replay(30, torch.device("meta"))
    replay.add(Samples(*(torch.tensor(column).to("meta") for column in samples)))
    assert replay.sample(5, augment=True).visits.shape == (5, 108)


@pytest.mark.parametrize("factor", [0.3, 1.5])
def test_a_policy_must_sum_to_1_or_be_empty(factor):
    samples, replay = some_samples(4), filled_replay(4)
    with pytest.raises(GobblersError, match=f"policy 0 sums to {factor}, and must sum to 1"):
        replay.add(samples._replace(policies=factor * samples.policies))
    with pytest.raises(GobblersError, match="sums to 108"):
        replay.update([0], np.ones((1, 108)))
    replay.update([0], np.zeros((1, 108)))
    assert replay.batch([0, 1]).policies.sum(1).round().tolist() == [0, 1]


def test_its_state_is_a_copy_to_go_back_to():
    replay = filled_replay(4)
    before = replay.state()
    replay.update([0], values=[0.5])
    replay.restore(before)
    assert replay.batch([0]).values.tolist() == [-1]
