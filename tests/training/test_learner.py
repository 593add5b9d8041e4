from types import SimpleNamespace

import numpy as np
import own_nets
import pytest
import torch
from helpers import START, after, filled_replay, random_states
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gobblers.agents import Checkpoint
from gobblers.agents.modules import checkpoint_of
from gobblers.env import images, legal_masks, observe, play_moves
from gobblers.training import PRESETS, LearnerSettings, train
from gobblers.training.learner import Learner
from gobblers.training.loss import Batch, default_loss
from gobblers.training.muon import _NEWTON_SCHULZ, MuonAndAdamW, _orthogonalise
from gobblers.training.recipe import Recipe
from gobblers.training.replay import Replay
from gobblers.training.runs.folder import RunFolder
from gobblers.training.runs.run import Run
from gobblers.training.selfplay.arrays import Samples
from gobblers.training.selfplay.threads import WorkerEngine

CPU = torch.device("cpu")


def test_augmentation_turns_sources_and_targets_with_the_board():
    state = after(START, "S@a1 M@b1")
    policy = np.where(legal_masks(state), 0, -1).astype(np.float16)
    policy[0, 0 * 9 + 5] = 1  # a1-c2
    replay = Replay(4, CPU)
    replay.add(Samples(np.array([state]), policy, np.ones(1, np.float32)))
    observations, legal, policies, *_ = drawn = replay.sample(200, augment=True)
    turned = drawn.states.numpy()
    assert set(turned) == set(images(state)[0])
    assert observations.dtype == torch.float32
    assert (observe(turned) == observations.numpy()).all()
    assert (legal.numpy() == legal_masks(turned)).all()
    assert set(play_moves(turned, policies.argmax(1))) == set(images(play_moves(state, 5))[0])


def _numbered(first, count):
    values = np.arange(first, first + count, dtype=np.float32)
    return Samples(random_states(count), np.zeros((count, 108), np.float16), values)


def test_the_replay_keeps_the_newest():
    replay = Replay(5, CPU)
    for first in (0, 3, 6):
        replay.add(_numbered(first, 3))
        drawn = set(replay.sample(200, False).values.tolist())
        assert drawn == set(range(max(first - 2, 0), first + 3))


@pytest.mark.parametrize("size", [1, 2, 96, 1000, 1024])
def test_every_sample_is_drawn_before_any_is_drawn_again(size):
    replay = Replay(1024, CPU)
    replay.add(_numbered(0, size))
    drawn = torch.cat([replay.sample(100, False).values for _ in range(32)])
    for first in (0, size, 2 * size - 1):
        assert sorted(drawn[first : first + size].tolist()) == list(range(size))


def test_a_batch_holds_samples_of_every_age():
    replay = Replay(1000, CPU)
    replay.add(_numbered(0, 1000))
    by_tenth = torch.bincount(replay.sample(100, False).values.long() // 100)
    assert (by_tenth - 10).abs().max() <= 3


def test_samples_are_drawn_equally_often_while_new_ones_replace_them():
    replay, drawn = Replay(1000, CPU), []
    for first in range(0, 5000, 50):
        replay.add(_numbered(first, 50))
        drawn.append(replay.sample(100, False).values)
    assert set(torch.bincount(torch.cat(drawn).long())[1000:4000].tolist()) == {2}


def test_muon_steps_are_nearly_orthogonal():
    matrices = torch.randn(2, 64, 16, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        0.2, 2, 16
    )
    singular = torch.linalg.svdvals(_orthogonalise(matrices))
    assert 0.58 < singular.min() <= singular.max() < 1.42


def test_the_rate_warms_up_and_falls_with_the_budget():
    net, rates = Checkpoint.untrained(PRESETS["smoke"].net), []
    learner = Learner(net, LearnerSettings(learning_rate=1), CPU)
    for learner.steps in range(1001):
        rates.append(learner._set_rate(learner.steps / 1000))
    assert rates[0] < 0.1 < 0.9 < max(rates)
    assert (rates[500], rates[1000]) == pytest.approx((0.5, 0.01))


def test_a_muon_step_against_one_worked_out_by_hand(monkeypatch):
    """Newton-Schulz keeps a diagonal matrix diagonal, so it acts on each entry alone."""

    def orthogonalised(diagonal):
        x = np.divide(diagonal, np.hypot(*diagonal))
        for a, b, c in _NEWTON_SCHULZ:
            x = a * x + b * x**3 + c * x**5
        return np.eye(2, 9) * x[:, None]

    monkeypatch.setattr("gobblers.training.muon.precision", lambda _: torch.float32)
    matrix, wanted = torch.nn.Parameter(torch.ones(2, 9)), np.ones((2, 9))
    muon = MuonAndAdamW(torch.nn.ParameterList([matrix]), LearnerSettings(weight_decay=0.5), CPU)
    muon.param_groups[0]["lr"].fill_(0.1)
    # The momentum becomes (0.3, -0.4), then (0.37, -0.16); Nesterov adds a tenth of the gradient.
    for gradient, direction in [((3, -4), (0.57, -0.76)), ((1, 2), (0.433, 0.056))]:
        matrix.grad = torch.eye(2, 9) * torch.tensor(gradient)[:, None]
        muon.step()
        wanted = 0.95 * wanted - 0.1 * 0.2 * 9**0.5 * orthogonalised(direction)
        np.testing.assert_allclose(matrix.detach(), wanted, atol=1e-5)


@pytest.mark.parametrize(("taken", "decay"), [(0, 1 / 11), (9, 0.5), (1000, 0.75)])
def test_the_net_that_plays_is_a_moving_average_whose_decay_warms_up(untrained, taken, decay):
    learner, replay = Learner(untrained, LearnerSettings(steps=1, batch=8), CPU), Replay(8, CPU)
    batch = random_states(8)
    policies = np.where(legal_masks(batch), 0.1, -1).astype(np.float16)
    replay.add(Samples(batch, policies, np.ones(8, np.float32)))
    learner.restore(learner.state() | {"steps": np.array(taken)})
    learner.learn(replay, (0,), 0, lambda steps: steps < 1)
    for name, ema in learner.checkpoint().weights.items():
        before, now = untrained.weights[name], learner.state()[f"weights/{name}"]
        assert (now != before).any()
        np.testing.assert_allclose(ema, decay * before + (1 - decay) * now, atol=1e-7)


def test_the_loss_against_one_worked_out_by_hand():
    """Of three legal moves the net likes one twice as much. What it says of others is ignored."""
    logits = torch.full((2, 108), 50.0)
    logits[:, :3], logits[1, 3] = torch.tensor([2.0, 1, 1]).log(), -torch.inf
    logits.requires_grad_()
    legal, policies = (torch.arange(108) < 3).repeat(2, 1), torch.zeros(2, 108)
    policies[0, 0], policies[1, :2] = 1, 0.5
    batch = Batch(torch.zeros(2, 61), legal, policies, torch.tensor([1.0, -1]))
    losses = default_loss((logits, torch.tensor([0.5, 0])), batch)
    assert losses["policy"].item() == pytest.approx((1 + 1.5) / 2 * np.log(2))
    assert losses["value"].item() == pytest.approx((0.25 + 1) / 2)
    losses["policy"].backward()
    assert logits.grad[0, :3].tolist() == pytest.approx([-0.25, 0.125, 0.125])
    assert not logits.grad[:, 3:].any()


@pytest.mark.parametrize(("target", "gradient"), [(-0.5, 0.1), (1, 0)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("tanh", [torch.tanh, torch.Tensor.tanh, torch.nn.Tanh()])
def test_a_models_value_that_overshot_is_pulled_back_through_its_tanh(
    target, gradient, dtype, tanh
):
    """The squared error's own gradient there is under 0.0001."""

    class Sure(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.before_tanh = torch.nn.Parameter(torch.tensor(6.0))

        def forward(self, observations):
            values = tanh(self.before_tanh.to(dtype)).expand(len(observations))
            return torch.zeros(len(observations), 108), values

    recipe = Recipe(
        loss=lambda out, batch: default_loss(out, batch._replace(values=torch.tensor(target)))
    )
    learner = Learner(checkpoint_of(Sure), LearnerSettings(batch=16), CPU, recipe)
    points = learner.learn(filled_replay(40, CPU), (0,), 0, lambda taken: not taken)
    assert points["learner/gradient_norm"].item() == pytest.approx(gradient, abs=0.002)


def steps(done_after, **budget):
    """How many steps the learner takes if self-play is done after so many."""
    settings = PRESETS["default"].override({"learner.steps": 16, **budget})
    run, taken = Run(RunFolder("unused"), settings, False, Recipe(), None), 0
    run.engine = SimpleNamespace(keeps_pace=True, finished=lambda: taken >= done_after)
    while run.wants_step(taken):
        taken += 1
    return taken


def test_the_learner_keeps_pace_with_self_play_from_a_quarter_to_twice_its_steps():
    assert [steps(done_after) for done_after in (0, 4, 5, 20, 32, 99)] == [4, 4, 5, 20, 32, 32]
    assert steps(0, iterations=9) == 16


@pytest.mark.parametrize(("budget", "wanted"), [({"minutes": 1}, 1), ({"iterations": 3}, 4)])
def test_only_a_budget_in_minutes_lets_self_play_set_the_pace(
    budget, wanted, tmp_path, monkeypatch
):
    def finished(engine, patience=0, real=WorkerEngine.finished):
        return real(engine, 60)

    def hook(report):
        taken.append(report.scalars.get("learner/steps"))
        return report.iteration == 2

    taken = []
    monkeypatch.setattr(WorkerEngine, "finished", finished)
    train(tmp_path, PRESETS["smoke"].override(budget), on_iteration=hook)
    assert taken == [None, wanted]


class Graph(TorchDispatchMode):
    """A CUDA graph's terms, on a CPU. It notes each operation with its numbers and its tensors, and
    replays just those. It refuses what would read a tensor back to the host."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        reads = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        assert not reads & set(operator.tags), f"{operator} reads back to the host"
        result = operator(*args, **kwargs or {})
        self.operations.append((operator, (args, kwargs or {}), result))
        return result

    @torch.no_grad()
    def replay(self):
        def now(tensor):
            return fresh.get(id(tensor), tensor)

        fresh = {}
        for operator, given, recorded in self.operations:
            args, kwargs = tree_map_only(torch.Tensor, now, given)
            results = tree_leaves(operator(*args, **kwargs))
            fresh |= dict(zip(map(id, tree_leaves(recorded)), results, strict=True))


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
@pytest.mark.parametrize("model", [None, own_nets.Conv])
def test_a_gradient_step_reads_nothing_back_and_can_be_replayed(
    optimiser, model, untrained, monkeypatch
):
    """The replay draws new batches from a buffer that has grown, at the rates of later steps."""

    def learned(graph):
        torch.manual_seed(0)
        first = checkpoint_of(model) if model else untrained
        learner = Learner(first, LearnerSettings(batch=16, optimiser=optimiser), CPU)
        replay = filled_replay(20, CPU)
        for iteration in range(4):
            if iteration == 1:
                learner.restore(learner.state())
            if graph and iteration == 2:
                learner._step = lambda work: graph.replay() if graph.operations else record(work)
            filled_replay(30 + iteration, CPU, replay)
            points = learner.learn(replay, (iteration,), iteration / 4, lambda taken: taken < 2)
        return learner.state() | {"loss": points["loss/policy"].numpy()}

    def record(work):
        with graph:
            work()

    graph = Graph()
    np.testing.assert_equal(learned(graph), learned(None))
    assert len(graph.operations) > 100


def test_nor_does_it_read_by_any_other_way(untrained, monkeypatch):
    """A meta tensor has no data, so `tolist`, `numpy` and `cpu` raise too."""
    meta = torch.device("meta")
    replay = filled_replay(20, meta)
    monkeypatch.setattr(MuonAndAdamW, "_adamw", lambda *_: None)  # only its fused form is silent
    learner = Learner(untrained, LearnerSettings(batch=16), meta)
    points = learner.learn(replay, (0,), 0, lambda taken: taken < 3)
    assert (points["learner/steps"], points["loss/policy"].device) == (3, meta)


def test_that_check_sees_a_model_that_reads_back():
    learner = Learner(checkpoint_of(own_nets.Reads), LearnerSettings(batch=16), CPU)
    with pytest.raises(AssertionError, match="reads back"), Graph():
        learner._gradient_step(filled_replay(20, CPU))


def test_a_graph_sees_each_iterations_progress(untrained):
    def loss(outputs, batch):
        return default_loss(outputs, batch) | {"progress": 1 * batch.progress}

    def record(work):
        with graph:
            work()

    learner, graph = Learner(untrained, LearnerSettings(batch=8), CPU, Recipe(loss=loss)), Graph()
    for progress in (0, 0.25, 0.75):
        points = learner.learn(filled_replay(8, CPU), (0,), progress, lambda taken: taken < 2)
        assert points["loss/progress"] == progress
        learner._step = lambda work: graph.replay() if graph.operations else record(work)


def test_a_loss_that_seeds_torch_does_not_fix_the_batches(untrained):
    def loss(outputs, batch):
        torch.manual_seed(0)
        seen.add(tuple(batch.states.tolist()))
        return default_loss(outputs, batch)

    seen, learner = set(), Learner(untrained, LearnerSettings(batch=8), CPU, Recipe(loss=loss))
    learner.learn(filled_replay(40, CPU), (0,), 0, lambda taken: taken < 4)
    assert len(seen) == 4
