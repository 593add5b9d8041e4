import numpy as np
import pytest
import torch
from helpers import START, after, random_states

from gobblers.env import images, legal_masks, observe, play_moves
from gobblers.training import LearnerSettings
from gobblers.training._learning.learner import Learner, learning_rate
from gobblers.training._learning.muon import Muon, _orthogonalise
from gobblers.training._learning.replay import Replay
from gobblers.training._learning.samples import Samples

CPU = torch.device("cpu")


def test_augmentation_turns_sources_and_targets_with_the_board():
    state = after(START, "S@a1 M@b1")
    policy = np.where(legal_masks(state), 0, -1).astype(np.float16)
    policy[0, 0 * 9 + 5] = 1  # a1-c2
    replay = Replay(4, CPU)
    replay.add(Samples(np.array([state]), policy, np.ones(1, np.float32)))
    observations, policies, _ = replay.sample(200, np.random.default_rng(0), augment=True)
    turned = (observations[:, :54].long().numpy() << np.arange(54)).sum(axis=1) | (
        state >> 54 << 54
    )
    assert set(turned) == set(images(state)[0])
    assert observations.dtype == torch.float32
    assert (observe(turned) == observations.numpy()).all()
    assert ((policies >= 0).numpy() == legal_masks(turned)).all()
    assert set(play_moves(turned, policies.argmax(1))) == set(images(play_moves(state, 5))[0])


def test_the_replay_keeps_the_newest():
    replay = Replay(5, CPU)
    for first in (0, 3, 6):
        values = np.arange(first, first + 3, dtype=np.float32)
        replay.add(Samples(random_states(3), np.zeros((3, 108), np.float16), values))
    assert set(replay.sample(200, np.random.default_rng(0), False)[2].tolist()) == {4, 5, 6, 7, 8}


def test_muon_steps_are_nearly_orthogonal():
    matrices = torch.randn(2, 64, 16, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        0.2, 2, 16
    )
    singular = torch.linalg.svdvals(_orthogonalise(matrices))
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_the_rate_warms_up_and_falls_with_the_budget():
    rates = [learning_rate(1, step, step / 1000) for step in range(1001)]
    assert rates[0] < 0.1 < 0.9 < max(rates)
    assert (rates[500], rates[1000]) == pytest.approx((0.5, 0.01))


def test_a_muon_step_against_one_worked_out_by_hand():
    """Newton-Schulz keeps a diagonal matrix diagonal, so it acts on each entry alone."""

    def orthogonalised(diagonal):
        x = np.divide(diagonal, np.hypot(*diagonal))
        for _ in range(4):
            x = 3.4445 * x - 4.7750 * x**3 + 2.0315 * x**5
        return np.eye(2, 9) * x[:, None]

    matrix, wanted = torch.ones(2, 9, requires_grad=True), np.ones((2, 9))
    muon = Muon([matrix], weight_decay=0.5, dtype=torch.float32)
    muon.param_groups[0]["lr"] = 0.1
    # The momentum becomes (0.3, -0.4), then (0.37, -0.16); Nesterov adds a tenth of the gradient.
    for gradient, direction in [((3, -4), (0.57, -0.76)), ((1, 2), (0.433, 0.056))]:
        matrix.grad = torch.eye(2, 9) * torch.tensor(gradient)[:, None]
        muon.step()
        wanted = 0.95 * wanted - 0.1 * 0.2 * 9**0.5 * orthogonalised(direction)
        np.testing.assert_allclose(matrix.detach(), wanted, atol=1e-5)


@pytest.mark.parametrize(("taken", "decay"), [(0, 1 / 11), (9, 0.5), (1000, 0.85)])
def test_the_net_that_plays_is_a_moving_average_whose_decay_warms_up(untrained, taken, decay):
    learner, replay = Learner(untrained, LearnerSettings(steps=1, batch=8), CPU), Replay(8, CPU)
    batch = random_states(8)
    policies = np.where(legal_masks(batch), 0.1, -1).astype(np.float16)
    replay.add(Samples(batch, policies, np.ones(8, np.float32)))
    learner.restore(learner.state() | {"steps": np.array(taken)})
    learner.learn(replay, np.random.default_rng(0), 0, lambda steps: steps < 1)
    for name, ema in learner.checkpoint().weights.items():
        before, now = untrained.weights[name], learner.state()[f"weights/{name}"]
        assert (now != before).any()
        np.testing.assert_allclose(ema, decay * before + (1 - decay) * now, atol=1e-7)
