"""What lies between the search and a user's model: remembered answers, batches and precision."""

import copy
import threading

import numpy as np
import pytest
import torch
from helpers import random_states, self_play
from torch import nn

from gobblers.agents import Checkpoint, NetPlayer, load_player, remembering
from gobblers.agents.network import Canonical
from gobblers.agents.players import evaluator_of
from gobblers.env import images, observe
from gobblers.env.rules import BOARD_BITS, COLOUR_BIT, start
from gobblers.support.threads import core_pool
from gobblers.support.torch_state import torch_threads
from gobblers.training import SelfPlay

CALLS = []


class Watched(nn.Linear):
    """It notes the rows and the precision of each call."""

    def __init__(self):
        super().__init__(61, 109)

    def forward(self, observations):
        outputs = super().forward(observations)
        CALLS.append((len(observations), outputs.dtype, torch.get_num_threads()))
        return outputs[:, :108], outputs[:, 108].tanh()


def rows_asked():
    rows = sum(call[0] for call in CALLS)
    CALLS.clear()
    return rows


def evaluator_for(module):
    evaluator = evaluator_of(Checkpoint.of(module))
    CALLS.clear()
    return evaluator


@pytest.fixture
def bfloat16(monkeypatch):
    monkeypatch.setattr("gobblers.agents.mixed_precision.precision", lambda _: torch.bfloat16)


@pytest.mark.parametrize("places", [4, 1 << 16])
@pytest.mark.parametrize("wrap", [lambda net: net, Canonical])
def test_its_answers_are_the_modules_whatever_it_remembers(wrap, places, monkeypatch):
    monkeypatch.setattr(remembering, "REMEMBERED", places)
    module = wrap(Watched())
    evaluator = evaluator_for(module)
    batch = images(random_states(40)).ravel()
    for asked in (batch[::3], batch, batch[::-1], batch[:0]):
        wanted = module(torch.tensor(observe(asked)))
        for got, each in zip(evaluator(asked), wanted, strict=True):
            np.testing.assert_allclose(got, each.detach(), atol=1e-5)


def test_the_plies_are_part_of_the_key_and_the_colour_is_not():
    evaluator = evaluator_for(Watched())
    _, first = evaluator([start()])
    _, other_colour = evaluator([start() + (1 << COLOUR_BIT)])
    assert (rows_asked(), other_colour) == (1, first)
    _, later = evaluator([start() + (30 << BOARD_BITS)])
    assert rows_asked() == 1
    assert later != first


@pytest.mark.parametrize(("wrap", "rows"), [(lambda net: net, 7), (Canonical, 0)])
def test_images_share_an_answer_only_in_the_canonical_orientation(wrap, rows):
    evaluator = evaluator_for(wrap(Watched()))
    turned = next(row for row in images(random_states(50)) if len(set(row)) == 8)
    evaluator(turned[:1])
    CALLS.clear()
    evaluator(turned[1:])
    assert rows_asked() == rows


def test_a_copy_remembers_nothing_and_answers_alike():
    evaluator, batch = evaluator_for(Watched()), np.unique(random_states(9))
    np.testing.assert_equal(evaluator(batch), copy.deepcopy(evaluator)(batch))
    assert rows_asked() == 2 * len(batch)


def test_self_play_asks_in_few_sizes_at_the_learners_precision_and_a_player_in_float32(bfloat16):
    evaluator = evaluator_for(Watched())
    played = self_play(evaluator, np.full(200, start()), batch=64, plies=2, simulations=8)
    assert {call[:2] for call in CALLS} == {(32, torch.bfloat16), (64, torch.bfloat16)}
    assert rows_asked() < played.totals.evaluations
    evaluator([start()])
    assert [call[:2] for call in CALLS] == [(1, torch.float32)]


def test_the_cache_changes_no_game(monkeypatch):
    class Exact(nn.Module):
        def forward(self, observations):
            logits = observations[:, :54].repeat(1, 2).roll(5, 1) + observations[:, 60:]
            return logits, observations[:, 60] * (observations[:, 4] - observations[:, 31])

    def plain(states):
        return [output.numpy() for output in Exact()(torch.tensor(observe(states)))]

    games, settings = np.full(40, start()), {"plies": 6, "simulations": 12, "batch": 8}
    cached = self_play(evaluator_for(Exact()), games, **settings)
    asked_anew = self_play(plain, games, **settings)
    np.testing.assert_equal(cached.games, asked_anew.games)
    assert cached.totals == asked_anew.totals
    assert sorted(cached.samples.values) == sorted(asked_anew.samples.values)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_attention_that_torch_cannot_fuse_under_autocast_plays_all_the_same(bfloat16):
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            layer = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)
            self.body, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(48, 109)

        def forward(self, observations):
            cells = observations[:, :54].reshape(-1, 9, 6)
            is_last = (torch.arange(9) == 8).expand(len(cells), 9)
            outputs = self.head(self.body(cells, src_key_padding_mask=is_last)[:, :8].flatten(1))
            return outputs[:, :108], outputs[:, 108].tanh()

    played = self_play(evaluator_for(Masked()), np.full(4, start()), plies=2, simulations=4)
    assert played.totals.positions == 8


def test_each_thread_of_a_search_or_of_self_play_keeps_torch_to_itself(monkeypatch):
    monkeypatch.setattr("gobblers.agents.players.cpu_count", lambda: 2)
    module = Watched()
    with torch_threads(3), SelfPlay({"preset": "smoke", "device": "cpu"}, threads=2) as selfplay:
        player = NetPlayer(Checkpoint.of(module), 64)
        CALLS.clear()
        player.think(random_states(400), None)
        selfplay.play(module)
        assert {threads for rows, _, threads in CALLS if rows != 3} == {1}
        with core_pool(1, "other", runs_torch=False) as pool:
            assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


@pytest.mark.parametrize("simulations", [0, 40, 600])
def test_sorting_and_sharing_a_batch_change_no_move(simulations, monkeypatch):
    monkeypatch.setattr("gobblers.agents.players.cpu_count", lambda: 3)
    player = load_player("tier:6", simulations).with_manner(
        attention=None, temperature=0, style=None
    )
    batch = np.tile(images(random_states(40)).ravel(), 2)
    alone = [player.think([state], None) for state in batch[:320]] * 2
    together = player.think(batch, None)
    assert player.choose(batch, None).tolist() == [found.actions[0] for found in alone]
    for name in ("actions", "values", "visits", "lines"):
        wanted = np.concatenate([getattr(found, name) for found in alone])
        np.testing.assert_array_equal(getattr(together, name), wanted)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("search")]
