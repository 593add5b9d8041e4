"""The public parts, as a loop of the user's own calls them."""

import copy

import numpy as np
import own_nets
import pytest
import torch
from helpers import TRAINED, weights

from gobblers.agents import Checkpoint, NetShape, load_player, search
from gobblers.agents.module_evaluator import ModuleEvaluator
from gobblers.agents.network import Canonical, Net
from gobblers.env import GobblersError, legal_masks
from gobblers.env.rules import BOARD, OPEN
from gobblers.env.symmetry import symmetry_classes
from gobblers.support.torch_state import torch_threads
from gobblers.training import PRESETS, Learner, Replay, SelfPlay, train

SMOKE = PRESETS["smoke"].override({"device": "cpu"})
ENGINES = ["threads", "device"]


def played(net, changes=None, iterations=2, **options):
    """The last of some iterations' samples."""
    with SelfPlay(SMOKE.override(changes or {}), threads=1, **options) as selfplay:
        return [selfplay.play(net) for _ in range(iterations)][-1]


def are_turned(samples):
    states = samples.states.numpy()
    return (symmetry_classes(states) == states & BOARD).all()


def assert_same(samples, others):
    for column, other in zip(samples[:4], others[:4], strict=True):
        assert torch.equal(column, other)


def test_a_loop_on_the_three_parts_learns_the_very_weights_that_train_does(tmp_path):
    learner = Learner(Canonical(Net(Checkpoint.untrained(SMOKE.net))), SMOKE)
    replay = Replay(SMOKE.learner.replay)
    with pytest.MonkeyPatch.context() as patch, SelfPlay(SMOKE, threads=1) as selfplay:
        patch.setattr("gobblers.support.devices.cpu_count", lambda: 2)
        train(tmp_path, SMOKE)
        with torch_threads(1):
            for iteration in range(SMOKE.iterations):
                selfplay.start(learner)
                if len(replay):
                    learner.learn(replay, iteration / SMOKE.iterations)
                replay.add(selfplay.collect())
    learner.checkpoint().save(tmp_path / "mine.safetensors")
    mine = Checkpoint.load(tmp_path / "mine.safetensors")
    np.testing.assert_equal(mine.weights, weights(tmp_path))
    assert (mine.canonical, mine.shape, selfplay.iteration) == (True, SMOKE.net, 12)


@pytest.mark.parametrize("engine", ENGINES)
def test_samples_are_sound_tensors_that_outlive_the_next_iteration(engine, untrained):
    with SelfPlay(SMOKE.override({"engine": engine}), details=True) as selfplay:
        samples = selfplay.play(untrained)
        kept = copy.deepcopy(samples)
        assert len(samples.states) == selfplay.totals.samples > 100
        selfplay.play(untrained)
    for column, before in zip(samples, kept, strict=True):
        np.testing.assert_equal(column.numpy(), before.numpy())
    assert (samples.legal.numpy() == legal_masks(samples.states)).all()
    assert not samples.policies[~samples.legal].any()
    np.testing.assert_allclose(samples.policies.sum(1), 1, atol=1e-4)


def test_our_net_plays_in_int8_as_a_module_a_checkpoint_a_player_or_a_spec(monkeypatch):
    monkeypatch.setattr(ModuleEvaluator, "__init__", None)
    net = Checkpoint.load(TRAINED)
    for form in (Net(net), load_player(TRAINED), TRAINED, str(TRAINED)):
        assert_same(played(form), played(net))
    tier = load_player("tier:6").checkpoint
    assert_same(played(Net(tier)), played("tier:6"))
    assert are_turned(played(Canonical(Net(net))))


class Negated(Net):
    def forward(self, observations):
        logits, values = super().forward(observations)
        return logits, -values


def hooked(checkpoint):
    net = Net(checkpoint)
    net.register_forward_hook(lambda _, __, outputs: (outputs[0], -outputs[1]))
    return net


@pytest.mark.parametrize("changed", [Negated, hooked])
def test_our_net_with_a_change_plays_as_it_is_in_torch(changed):
    net = Checkpoint.load(TRAINED)
    assert Checkpoint.of(changed(net)).shape is None
    assert_same(played(changed(net)), played(Negated(net)))
    assert len(played(changed(net)).states) != len(played(net).states)


@pytest.mark.parametrize("engine", ENGINES)
def test_boards_are_turned_for_a_module_in_canonical_and_for_no_other(engine):
    bare = own_nets.Conv()
    bare(torch.zeros(2, 61))
    assert are_turned(played(Canonical(bare), {"engine": engine}))
    assert not are_turned(played(bare, {"engine": engine}))


@pytest.mark.parametrize("engine", ENGINES)
def test_each_iteration_plays_the_net_as_it_is_then_whatever_its_kind(engine, untrained):
    fixed, seen = own_nets.Fixed().train(), []
    fixed.register_forward_pre_hook(lambda net, _: seen.append((net.training, net.value.item())))
    with SelfPlay(SMOKE.override({"engine": engine})) as selfplay:
        for value in (0.25, -0.5):
            fixed.value.data.fill_(value)
            seen.clear()
            selfplay.play(fixed)
            assert set(seen) == {(False, value)}
        assert are_turned(selfplay.play(Canonical(Net(untrained))))
        assert not are_turned(selfplay.play(Checkpoint.untrained(NetShape(8, 1))))
    assert (fixed.training, selfplay.iteration) == (True, 4)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", ["search", "result"])
def test_details_change_no_sample_and_are_sound(engine, target, solver):
    changes = {"engine": engine, "selfplay.simulations": 24, "selfplay.value_target": target}
    plain, samples = (played(TRAINED, changes, 3, details=wanted) for wanted in (False, True))
    assert_same(plain, samples)
    assert plain.move_values is plain.visits is plain.move_proofs is None

    values, visits, proofs = (column.numpy() for column in samples[4:])
    proven, exact = proofs != OPEN, solver.move_values(samples.states)
    assert (np.isnan(values) == ((visits == 0) & ~proven)).all()
    assert samples.legal.numpy()[~np.isnan(values)].all()
    assert (8 < visits.sum(1).max() <= 24, proven.sum() > 100) == (True, True)
    assert (np.sign(proofs[proven]) == np.sign(exact[proven])).all()
    assert (np.sign(values[proven]) == np.sign(exact[proven])).all()


def test_a_roots_details_are_those_that_search_gives():
    changes = {"selfplay.inner_visits": 0, "selfplay.sampling_plies": 0, "search.flatten": 0}
    samples = played(TRAINED, changes, details=True)
    net, settings = load_player(TRAINED)._evaluator, SMOKE.override(changes).search
    found = search(net, samples.states, SMOKE.selfplay.simulations, settings=settings, details=True)
    for name in ("policies", "values", "move_values", "visits", "move_proofs"):
        np.testing.assert_equal(getattr(samples, name).numpy(), getattr(found, name))


def test_restored_games_go_on_alike(untrained):
    settings = SMOKE.override({"selfplay.value_target": "result"})
    with SelfPlay(settings, details=True) as first, SelfPlay(settings, details=True) as second:
        first.play(untrained)
        second.restore(first.games(), first.iteration)
        samples, others = first.play(untrained), second.play(untrained)
    assert_same(samples, others)
    assert torch.equal(samples.visits, others.visits)


def test_the_learner_trains_a_copy_and_keeps_its_orientation():
    module = own_nets.Conv()
    module(torch.zeros(2, 61))
    before = copy.deepcopy(module.state_dict())
    learner, replay = Learner(Canonical(module), SMOKE), Replay(2000)
    replay.add(samples := played(learner))
    points = learner.learn(replay, 0.5)
    assert (points["learner/steps"], learner.steps, are_turned(samples)) == (4, 4, True)
    torch.testing.assert_close(module.state_dict(), before)
    assert (learner.checkpoint().weights["head.bias"] != before["head.bias"].numpy()).any()
    assert learner.checkpoint().canonical


def test_misuse_is_named(untrained):
    with SelfPlay(SMOKE) as selfplay:
        for call, message in [
            (selfplay.collect, "no iteration is under way"),
            (lambda: selfplay.play("perfect"), "'perfect' has no weights"),
            (lambda: selfplay.play(own_nets.Conv), "give the module that it returns"),
            (lambda: Learner(untrained, SMOKE).learn(selfplay), "from a Replay, not SelfPlay"),
            (lambda: Checkpoint.of(Learner(untrained, SMOKE)), r"call its checkpoint\(\)"),
            (lambda: Canonical(own_nets.Fixed())(torch.zeros(61)), r"\[N, 61\], not Tensor \[61\]"),
            (lambda: selfplay.play("nobody"), "unknown player"),
            (lambda: selfplay.play(own_nets.Column()), r"values \[N\]"),
            (lambda: selfplay.play(own_nets.boastful()), "outside -1 to 1"),
            (lambda: SelfPlay({"selfplay.gmes": 1}), "did you mean selfplay.games"),
            (lambda: SelfPlay("smoke"), "settings must be a valid dictionary"),
            (lambda: Learner(untrained, SMOKE).learn(Replay(8)), "the replay is empty"),
            (lambda: Learner(untrained, SMOKE).learn(Replay(8), 50), "progress must be less"),
        ]:
            with pytest.raises(GobblersError, match=message):
                call()
        assert len(selfplay.play(untrained).states)
    with pytest.raises(GobblersError, match="is closed"):
        selfplay.play(untrained)
