"""Optimisers and losses as researchers have them: they learn, and they resume to the same bits."""

import functools
import shutil

import madgrad
import numpy as np
import own_nets
import pytest
import pytorch_optimizer
import safetensors.numpy
import schedulefree
import torch
from helpers import ROOT, filled_replay, new_learner, saved_arrays, weights

from gobblers.agents import Checkpoint
from gobblers.agents.modules import checkpoint_of
from gobblers.env import GobblersError
from gobblers.training import PRESETS, default_loss, read_curves, train
from gobblers.training.learner import Learner

pytestmark = pytest.mark.usefixtures("unscored")
SHORT = PRESETS["smoke"].override({"iterations": 4, "selfplay.games": 32, "learner.batch": 64})
PACKAGES = {
    "SAM": lambda w: pytorch_optimizer.SAM(w, torch.optim.SGD, rho=0.05, lr=0.1, momentum=0.9),
    "MADGRAD": lambda w: madgrad.MADGRAD(w, lr=0.01),
    "Lookahead": lambda w: pytorch_optimizer.Lookahead(torch.optim.Adam(w, 0.01), k=3),
    "schedule-free": lambda w: schedulefree.AdamWScheduleFree(w, lr=0.01),
    "its wrapper": lambda w: schedulefree.ScheduleFreeWrapper(torch.optim.SGD(w, 0.5)),
}
TORCHS = [
    name
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type) and name not in {"Optimizer", "SparseAdam"}
]


def until(iteration):
    return lambda report: report.iteration == iteration


def learned(learner, *iterations):
    """The learner's state after three steps in each of these iterations."""
    for iteration in iterations:
        learner.iteration = iteration
        learner.learn(filled_replay(40), iteration / 9, steps=3)
    return learner.state()


def learner_of(first, **parts):
    return new_learner(first, parts=parts, batch=16)


@pytest.mark.parametrize("name", PACKAGES)
def test_a_real_packages_optimiser_trains_and_resumes_to_the_same_bits(name, tmp_path):
    own = {"optimiser": lambda net: PACKAGES[name](net.parameters()), "schedule": lambda _: 1}
    train(tmp_path / "whole", SHORT, **own)
    train(tmp_path / "cut", SHORT, on_iteration=until(2), **own)
    train(tmp_path / "cut", resume=True, **own)
    np.testing.assert_equal(*(saved_arrays(tmp_path / n) for n in ("cut", "whole")))
    losses = read_curves(tmp_path / "whole")["loss/policy"][1]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("name", TORCHS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_optimiser_of_torch_resumes_to_the_same_bits(name, dtype):
    def optimiser(module):
        options = {"max_iter": 2} if name == "LBFGS" else {}
        return getattr(torch.optim, name)([module.weight], lr=0.01, **options)

    class Plain(torch.nn.Linear):
        def forward(self, observations):
            outputs = super().forward(observations.to(dtype))
            return outputs[:, :108], outputs[:, 108].tanh()

    first = checkpoint_of(lambda: Plain(61, 109, dtype=dtype))
    whole, resumed = (learner_of(first, optimiser=optimiser, schedule=lambda _: 1) for _ in "ab")
    resumed.restore(learned(whole, 0))
    np.testing.assert_equal(state := learned(resumed, 1), learned(whole, 1))
    assert (state["weights/weight"] != first.weights["weight"]).any()


def test_a_fused_optimiser_resumes_weights_whose_channels_come_last():
    def model():
        net = own_nets.Conv()
        net.body.to(memory_format=torch.channels_last)
        return net

    def optimiser(net):
        return torch.optim.Adam(net.parameters(), fused=True)

    whole, resumed = (learner_of(checkpoint_of(model), optimiser=optimiser) for _ in "ab")
    resumed.restore(learned(whole, 0))
    np.testing.assert_equal(learned(resumed, 1), learned(whole, 1))


def test_sharpness_aware_minimisation_is_sgd_at_radius_0_and_only_there(untrained):
    def after(make):
        learner = learner_of(untrained, optimiser=lambda net: make(net.parameters()))
        return learned(learner, 0, 1)["weights/head.weight"]

    sam = functools.partial(pytorch_optimizer.SAM, base_optimizer=torch.optim.SGD, lr=0.5)
    plain = after(functools.partial(torch.optim.SGD, lr=0.5))
    assert (plain != untrained.weights["head.weight"]).any()
    assert (after(functools.partial(sam, rho=0)) == plain).all()
    assert (after(functools.partial(sam, rho=0.5)) != plain).any()


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        (lambda weight: None, 1),
        (lambda weight: weight.data.add_(0.1), 2),
        (lambda weight: weight.grad.data.zero_(), 2),
    ],
)
def test_the_closure_computes_again_only_if_something_has_changed(change, passes, untrained):
    class Moving(torch.optim.SGD):
        def step(self, closure=None):
            change(self.param_groups[0]["params"][0])
            super().step(closure)

    calls = []
    parts = {"optimiser": lambda net: Moving(net.parameters())}
    parts["loss"] = lambda *given: calls.append(None) or default_loss(*given)
    learned(learner_of(untrained, **parts), 0)
    assert len(calls) == 3 * passes


def test_the_net_that_plays_is_a_schedule_free_optimisers_evaluation_point(untrained):
    """At a constant rate that point is the mean of the iterates."""

    class Watched(schedulefree.SGDScheduleFree):
        def step(self, closure=None):
            super().step(closure)
            iterates.append(self.state[self.param_groups[0]["params"][-1]]["z"].clone())

    iterates = []
    parts = {"optimiser": lambda net: Watched(net.parameters(), 0.5), "schedule": lambda _: 1}
    learned(learner := learner_of(untrained, **parts), 0, 1, 2)
    wanted = torch.stack(iterates).mean(0)
    np.testing.assert_allclose(learner.checkpoint().weights["head.bias"], wanted, atol=1e-5)
    assert (iterates[-1] - wanted).abs().max() > 1e-3


@pytest.mark.parametrize("ours", [True, False])
def test_a_loss_that_learns_resumes_to_the_same_bits(ours, tmp_path):
    def go(name, **options):
        loss = own_nets.Weighted()
        own = None if ours else lambda net: torch.optim.Adam([*net.parameters(), loss.log_variance])
        train(tmp_path / name, SHORT, loss=loss, optimiser=own, **options)
        return loss

    whole, _, resumed = go("whole"), go("cut", on_iteration=until(2)), go("cut", resume="auto")
    np.testing.assert_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert resumed.log_variance.tolist() == whole.log_variance.tolist() != [0, 0]
    assert resumed.calls == whole.calls == 12
    assert whole.log_variance.grad.abs().max() < 4  # one step's, and not the sum of twelve


def test_a_group_that_joins_in_mid_run_learns_and_is_there_after_a_resume(tmp_path):
    def go(name, last=None, **options):
        def optimiser(net):
            net.stem.requires_grad_(False)
            made.extend([net, torch.optim.Adam(net.head.parameters(), 0.01)])
            return made[-1]

        def hook(report):
            if report.iteration == 2:
                stem = made[0].stem.requires_grad_()
                made[1].add_param_group({"params": stem.parameters(), "lr": 0.05})
            return report.iteration == last

        made = []
        train(tmp_path / name, SHORT, optimiser=optimiser, on_iteration=hook, **options)
        return weights(tmp_path / name)

    assert go("cut", last=3)["stem.bias"].any()
    np.testing.assert_equal(go("cut", resume=True), go("whole"))


def frozen(layer):
    def model():
        net = own_nets.Conv()
        net.get_submodule(layer).requires_grad_(False)
        return net

    return checkpoint_of(model)


def test_our_optimiser_resumes_with_other_layers_frozen():
    before = learned(learner_of(frozen("body.0")), 0)
    (thawed := learner_of(frozen("body.1"))).restore(before)
    np.testing.assert_equal(thawed.state(), before)
    after = learned(thawed, 1)
    moved = [
        (after[f"weights/body.{n}.weight"] != before[f"weights/body.{n}.weight"]).any()
        for n in "01"
    ]
    assert moved == [True, False]


def test_an_optimiser_of_other_layers_or_another_kind_is_refused_for_that():
    def of(layer, kind=torch.optim.Adam):
        def optimiser(net):
            return kind(weight for weight in net.parameters() if weight.requires_grad)

        return learner_of(frozen(layer), optimiser=optimiser)

    before = learned(of("body.0"), 0)
    with pytest.raises(GobblersError, match="its optimiser had other parameters"):
        of("body.1").restore(before)
    with pytest.raises(GobblersError, match="another optimiser, 'Adam'"):
        of("body.0", torch.optim.SGD).restore(before)


def test_options_that_were_edited_before_a_resume_take_effect(untrained):
    def of(**options):
        def optimiser(net):
            made.append(schedulefree.SGDScheduleFree(net.parameters(), **options))
            return made[-1]

        return learner_of(untrained, optimiser=optimiser, schedule=lambda _: 0.5)

    made = []
    before = learned(of(lr=0.2, weight_decay=0.1), 0)
    (edited := of(lr=0.4, weight_decay=0.3)).restore(before)
    learned(edited, 1)
    (group,) = made[-1].param_groups
    assert (group["lr"], group["weight_decay"], group["k"]) == (0.2, 0.3, 6)


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("v1/run", ()),
        ("v2/model-run", ("--model", "py:own_nets:Conv")),
        ("v3/comparison/arm/seed-0", ()),
        ("v4/comparison/arm/seed-0", ()),
        ("v3/recipe-run", ("--recipe", f"py:{ROOT}/tests/formats/v3/recipe.py")),
    ],
)
def test_a_released_run_resumes_with_its_optimisers_state(name, recipe, cli, tmp_path, monkeypatch):
    def slots(state):
        arrays = (array for key, array in state.items() if "optimiser" in key and "json" not in key)
        return sorted(array.tobytes() for array in arrays)

    def learn(learner, *given, real=Learner.learn):
        restored.append(learner.state())
        return real(learner, *given)

    folder, restored = shutil.copytree(ROOT / "tests/formats" / name, tmp_path / "run"), []
    stored = safetensors.numpy.load_file(folder / "state.safetensors")
    monkeypatch.setattr(Learner, "learn", learn)
    done = cli("train", "--out", folder, "--auto-resume", "--iterations", 4, *recipe)
    assert (done.code, "code of the" in done.err) == (0, False), done.err
    assert "the code of Gobblers has changed" in done.err
    assert slots(restored[0]) == slots(stored) != []
    assert Checkpoint.load(folder / "latest.safetensors").training["iteration"] == 4
    assert "def " not in (folder / "settings.json").read_text()
    if name == "v3/recipe-run":
        rate = read_curves(folder)["learner/learning_rate"][1][-1]
        assert rate == pytest.approx(0.05 * (1 - 0.75 / 2))


def test_a_released_checkpoint_is_saved_again_without_its_recipes_source(tmp_path):
    old = ROOT / "tests/formats/v3/recipe-run/latest.safetensors"
    Checkpoint.load(old).save(new := tmp_path / "net.safetensors")
    assert [b"momentum=0.9" in path.read_bytes() for path in (old, new)] == [True, False]
