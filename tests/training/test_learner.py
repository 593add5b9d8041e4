from types import SimpleNamespace

import numpy as np
import own_nets
import pytest
import torch
from helpers import filled_replay, new_learner, some_samples
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gobblers.agents import NetPlayer
from gobblers.agents.checkpoint import with_symmetry
from gobblers.agents.modules import checkpoint_of
from gobblers.training import PRESETS, LearnerSettings, Replay, train
from gobblers.training.learner import default_schedule
from gobblers.training.loss import Batch, default_loss
from gobblers.training.muon import _NEWTON_SCHULZ, MuonAndAdamW, _orthogonalise
from gobblers.training.runs.run import Run
from gobblers.training.runs.stop import StopRequest
from gobblers.training.selfplay.threads import WorkerEngine

CPU = torch.device("cpu")


def test_muon_steps_are_nearly_orthogonal():
    matrices = torch.randn(2, 64, 16, generator=torch.Generator().manual_seed(0)) * torch.linspace(
        0.2, 2, 16
    )
    singular = torch.linalg.svdvals(_orthogonalise(matrices))
    assert 0.58 < singular.min() <= singular.max() < 1.42


def test_the_rate_warms_up_and_falls_as_the_run_goes_on():
    rates = [default_schedule(step, step / 1000) for step in range(1001)]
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
    learner = new_learner(untrained, steps=1, batch=8)
    learner.restore(learner.state() | {"steps": np.array(taken)})
    learner.learn(filled_replay(8))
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

    def loss(outputs, batch):
        return default_loss(outputs, batch._replace(values=torch.tensor(target)))

    learner = new_learner(checkpoint_of(Sure), parts={"loss": loss}, batch=16)
    points = learner.learn(filled_replay(40), steps=1)
    assert points["learner/gradient_norm"].item() == pytest.approx(gradient, abs=0.002)


def steps(done_after, keeps_pace=True):
    """How many steps the learner takes if self-play is done after so many."""
    state = SimpleNamespace(
        settings=PRESETS["default"].override({"learner.steps": 16}),
        replay=filled_replay(1),
        selfplay=SimpleNamespace(finished=lambda: taken >= done_after),
    )
    run, taken = Run(state, StopRequest(), None, None, None, keeps_pace=keeps_pace), 0
    while run.wants_step(taken):
        taken += 1
    return taken


def test_the_learner_keeps_pace_with_self_play_from_a_quarter_to_twice_its_steps():
    assert [steps(done_after) for done_after in (0, 4, 5, 20, 32, 99)] == [4, 4, 5, 20, 32, 32]
    assert steps(0, keeps_pace=False) == 16


@pytest.mark.parametrize(("budget", "wanted"), [({"minutes": 1}, 1), ({"iterations": 3}, 4)])
def test_only_a_length_in_minutes_lets_self_play_set_the_pace(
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
        learner = new_learner(first, batch=16, optimiser=optimiser)
        replay = filled_replay(20, CPU)
        for iteration in range(4):
            if iteration == 1:
                learner.restore(learner.state(), iteration)
            if graph and iteration == 2:
                learner._step = lambda work: graph.replay() if graph.operations else record(work)
            filled_replay(30 + iteration, CPU, replay)
            points = learner.learn(replay, iteration / 4, steps=2)
        return learner.state() | {"loss": points["loss/policy"].numpy()}

    def record(work):
        with graph:
            work()

    graph = Graph()
    np.testing.assert_equal(learned(graph), learned(None))
    assert len(graph.operations) > 100


class OnlyWhatAnyGpuHas(TorchDispatchMode):
    """Refuses float64, which a Mac's GPU lacks, and any tensor on the CPU."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs, result))):
            assert tensor.dtype != torch.float64, f"{operator} has float64"
            assert not tensor.is_cpu, f"{operator} has a tensor on the CPU"
        return result


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda: torch.ones(2), "CPU"), (lambda: torch.ones(2, device="meta").double(), "float64")],
)
def test_that_mode_refuses_both(make, cause):
    with pytest.raises(AssertionError, match=cause), OnlyWhatAnyGpuHas():
        make()


@pytest.mark.parametrize("symmetry", ["none", "canonical"])
def test_a_step_has_no_float64_and_no_tensor_on_the_cpu(symmetry, untrained, monkeypatch):
    meta = torch.device("meta")
    monkeypatch.setattr(MuonAndAdamW, "_adamw", lambda *_, **__: None)  # it counts on the CPU
    monkeypatch.setattr("gobblers.training.learner.pick_device", lambda _: meta)
    learner = new_learner(with_symmetry(untrained, symmetry), batch=16)
    replay = filled_replay(20, meta)
    learner.learn(replay, steps=1)
    with OnlyWhatAnyGpuHas():
        learner._gradient_step(replay)
    for part in (replay, replay._tensor_states, learner._learned.state_dict()):
        held = tree_leaves(part if isinstance(part, dict) else vars(part))
        assert torch.float64 not in {each.dtype for each in filter(torch.is_tensor, held)}


def test_a_canonical_net_learns_rightly_from_samples_that_are_not_turned(untrained):
    samples = some_samples(200)
    best = samples.policies.argmax(1)
    replay = Replay(200)
    replay.add(samples._replace(policies=np.eye(108)[best]))
    learner = new_learner(with_symmetry(untrained, "canonical"), batch=200, ema_decay=0)
    learner.learn(replay, steps=150)
    played = NetPlayer(learner.checkpoint(), 0).choose(samples.states, None)
    assert not replay.is_canonical
    assert (played == best).mean() > 0.7


def test_nor_does_it_read_by_any_other_way(untrained, monkeypatch):
    """A meta tensor has no data, so `tolist`, `numpy` and `cpu` raise too."""
    meta = torch.device("meta")
    replay = filled_replay(20, meta)
    monkeypatch.setattr(MuonAndAdamW, "_adamw", lambda *_, **__: None)  # unless fused, it reads
    monkeypatch.setattr("gobblers.training.learner.pick_device", lambda _: meta)
    learner = new_learner(untrained, batch=16)
    points = learner.learn(replay, steps=3)
    assert (points["learner/steps"], points["loss/policy"].device) == (3, meta)


def test_that_check_sees_a_model_that_reads_back():
    learner = new_learner(checkpoint_of(own_nets.Reads), batch=16)
    replay = filled_replay(20)
    with pytest.raises(AssertionError, match="reads back"), Graph():
        learner._gradient_step(replay)


def test_a_graph_sees_each_iterations_progress(untrained):
    def loss(outputs, batch):
        return default_loss(outputs, batch) | {"progress": 1 * batch.progress}

    def record(work):
        with graph:
            work()

    learner, graph = new_learner(untrained, parts={"loss": loss}, batch=8), Graph()
    replay = filled_replay(8)
    for progress in (0, 0.25, 0.75):
        points = learner.learn(replay, progress, steps=2)
        assert points["loss/progress"] == progress
        learner._step = lambda work: graph.replay() if graph.operations else record(work)


def test_a_loss_that_seeds_torch_does_not_fix_the_batches(untrained):
    def loss(outputs, batch):
        torch.manual_seed(0)
        seen.add(tuple(batch.states.tolist()))
        return default_loss(outputs, batch)

    seen, learner = set(), new_learner(untrained, parts={"loss": loss}, batch=8)
    learner.learn(filled_replay(40, CPU), steps=4)
    assert len(seen) == 4
