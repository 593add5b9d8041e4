"""The peer's side of the search benchmark plays our game with our net."""

import numpy as np
import pytest
import torch
from helpers import VECTORS, random_states, states

from benchmarks import jax_rules
from benchmarks.mctx_search import _moves, make_net
from benchmarks.search import DEFAULT_NET, Tuning, figures, ours, ratio, theirs
from gobblers.agents import Checkpoint
from gobblers.agents.network import Net
from gobblers.env import legal_masks, observe, play_moves
from gobblers.env._game.batch import outcomes
from gobblers.training.evaluation._measures.exams import questions

pytestmark = pytest.mark.slow


def test_the_jax_rules_are_ours():
    batch = np.concatenate([random_states(1000), states(*(v["position"] for v in VECTORS))])
    assert (jax_rules.legal(jax_rules.from_states(batch)) == legal_masks(batch)).all()
    rows, actions = np.nonzero(legal_masks(batch))
    games, rewards, over = jax_rules.step(jax_rules.from_states(batch[rows]), actions)
    later = play_moves(batch[rows], actions)
    for got, wanted in zip(games, jax_rules.from_states(later), strict=True):
        assert (got == wanted).all()
    assert (over == (outcomes(later) > 0)).all()
    assert (rewards == np.array([0, -1, 1, 0])[outcomes(later)]).all()


def test_the_peer_is_offered_each_legal_move_once():
    batch = random_states(500)
    actions, allowed = map(np.asarray, _moves(jax_rules.from_states(batch)))
    for row, mask in enumerate(legal_masks(batch)):
        assert sorted(actions[row, allowed[row]]) == np.flatnonzero(mask).tolist()


def test_the_jax_net_is_ours():
    checkpoint, batch = Checkpoint.load(DEFAULT_NET), random_states(50)
    outputs = make_net(checkpoint, "float32")(jax_rules.from_states(batch))
    for got, wanted in zip(outputs, Net(checkpoint)(torch.tensor(observe(batch))), strict=True):
        np.testing.assert_allclose(got, wanted.detach(), atol=1e-3)


def test_both_sides_search_soundly_and_more_mistakes_void_the_ratio(solver):
    checkpoint, exam = Checkpoint.load(DEFAULT_NET), questions(300, 0)
    for side in (ours(checkpoint), theirs(checkpoint, Tuning(batch=64))):
        assert figures([(exam, side(exam.states))])["mistake_rate"] < 0.04
    slow = {"moves_per_second": 1, "mistake_rate": 0.01}
    assert ratio({"gobblers": slow | {"moves_per_second": 4}, "mctx": slow}) == pytest.approx(4)
    assert ratio({"gobblers": {"moves_per_second": 4, "mistake_rate": 0.02}, "mctx": slow}) == 0
