"""A user's own model, a warm start and the hook."""

import dataclasses
import json
import signal
from unittest import mock

import gymnasium
import numpy as np
import onnxruntime
import own_nets
import pytest
import torch
from helpers import OWN, random_states, weights

from gobblers.agents import Checkpoint, NetPlayer, load_player
from gobblers.agents.module_evaluator import ModuleEvaluator
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.players import evaluator_of
from gobblers.env import ACTION_IMAGE, GobblersError, images, observe
from gobblers.support import devices
from gobblers.support.launcher import Launcher
from gobblers.training import PRESETS, UnfinishedRunWarning, snapshots, train
from gobblers.training.runs.folder import RunFolder
from gobblers.training.selfplay.threads import ThreadEngine

pytestmark = pytest.mark.usefixtures("unscored")
SMOKE = PRESETS["smoke"]
CONV = f"{OWN}:Conv"


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
@pytest.mark.extended
def test_every_parameter_learns_and_buffers_are_saved(optimiser, tmp_path):
    learner = dataclasses.replace(SMOKE.learner, optimiser=optimiser, weight_decay=0)
    train(tmp_path, dataclasses.replace(SMOKE, iterations=3, learner=learner), model=own_nets.Conv)
    first, last = checkpoint_of(own_nets.Conv, SMOKE.seed).weights, weights(tmp_path)
    assert {name for name in first if (first[name] == last[name]).all()} == {
        "unused.weight",
        "unused.bias",
    }
    assert last["body.1.num_batches_tracked"] == 2 * SMOKE.learner.steps


@pytest.mark.parametrize("engine", ["threads", "device"])
@pytest.mark.extended
def test_the_module_sees_the_documented_observations(engine, tmp_path):
    seen = {True: [], False: []}

    def model():
        net = own_nets.Conv()
        net.register_forward_pre_hook(
            lambda net, given: seen[net.training].append(given[0].clone())
        )
        return net

    settings = SMOKE.override({"iterations": 8, "engine": engine, "selfplay.walkers": 0})
    train(tmp_path, settings, model=model)
    for observations in map(torch.cat, seen.values()):
        boards = (observations[:, :54].long().numpy() << np.arange(54)).sum(axis=1)
        played = np.rint(60 - 60 * observations[:, 60].numpy()).astype(np.int64)
        assert observations.dtype == torch.float32
        assert played.max() > 3
        assert (observe(boards | played << 54) == observations.numpy()).all()


@pytest.mark.extended
def test_a_model_resumes_to_the_same_weights_and_spares_torchs_random_state(model_run, tmp_path):
    torch.manual_seed(5)
    before = torch.get_rng_state()
    train(tmp_path, SMOKE, model=CONV, on_iteration=lambda report: report.iteration == 5)
    train(tmp_path, resume=True, model=own_nets.Conv)
    np.testing.assert_equal(weights(tmp_path), weights(model_run))
    assert (torch.get_rng_state() == before).all()


@pytest.mark.extended
def test_whatever_needs_the_model_says_so(model_run, refused, tmp_path):
    for command in [
        ("train", "--out", model_run, "--resume"),
        ("train", "--out", tmp_path / "new", "--init", model_run),
        ("move", "--player", model_run),
        ("export", model_run, "--onnx", tmp_path / "net.onnx"),
        ("tiers", model_run, "--out", tmp_path / "ladder"),
    ]:
        assert "--model py:MODULE:NAME" in refused(*command)
    assert "do not fit the model" in refused(
        "move", "--player", model_run, "--model", f"{OWN}:wide"
    )
    with pytest.raises(GobblersError, match="model="):
        NetPlayer(Checkpoint.load(model_run / "latest.safetensors"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.name != ".lock"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Column", "for N = 3 it returned '[3, 108] and [3, 1]'"),
        ("number", "must return a torch module, not '7'"),
        ("Convv", "did you mean Conv?"),
    ],
)
def test_a_bad_model_is_refused_before_a_folder_is_made(name, message, refused, tmp_path):
    assert message in refused("train", "--out", tmp_path / "run", "--model", f"{OWN}:{name}")
    assert not (tmp_path / "run").exists()


def test_a_run_of_our_net_refuses_a_model(smoke_run, refused):
    assert "our own model" in refused("train", "--out", smoke_run, "--resume", "--model", CONV)


@pytest.mark.extended
def test_a_model_can_be_averaged_over_the_symmetries(model_run):
    net = dataclasses.replace(
        load_player(model_run, model=CONV).checkpoint, average_symmetries=True
    )
    logits, values = evaluator_of(net)(images(random_states(1, seed=3))[0])
    assert np.take_along_axis(logits, ACTION_IMAGE, 1) == pytest.approx(logits[[0] * 8], abs=1e-5)
    assert np.ptp(values) < 1e-5


@pytest.mark.extended
def test_a_model_exports_and_calibrates(model_run, solver, cli, tmp_path):
    assert cli("export", model_run, "--model", CONV, "--onnx", tmp_path / "net.onnx").code == 0
    layout = json.loads(
        onnxruntime.InferenceSession(tmp_path / "net.onnx")
        .get_modelmeta()
        .custom_metadata_map["gobblers"]
    )
    assert "9 * source + target" in layout["logits"]
    batch, players = (
        random_states(50),
        (load_player(tmp_path / "net.onnx", 0), load_player(model_run, 0, model=CONV)),
    )
    np.testing.assert_allclose(
        *(player.think(batch, None).policies for player in players), atol=1e-4
    )

    small = ("--games", 2, "--positions", 20, "--model", CONV)
    assert cli("tiers", model_run, "--out", tmp_path / "ladder", *small).code == 0
    assert (
        cli("play", "--ladder", tmp_path / "ladder", "--model", CONV, stdin="L@b2").out.count(
            "The AI played"
        )
        == 1
    )
    assert "--model" in cli("play", "--ladder", tmp_path / "ladder").err
    env = gymnasium.make("GobblersStreak-v0", ladder=tmp_path / "ladder", model=own_nets.Conv)
    assert env.reset(seed=0)[1]["streak"] == 0


@pytest.mark.extended
def test_init_starts_from_a_nets_weights_and_shape(cli, tmp_path):
    command = ("train", "--out", tmp_path / "run", "--preset", "smoke", "--init", "tier:6")
    assert "no gradient step" in cli(*command, "--iterations", 1).err
    np.testing.assert_equal(weights(tmp_path / "run"), load_player("tier:6").checkpoint.weights)
    assert cli(*command, "--iterations", 2, "--resume").code == 0
    (tmp_path / "run/init.safetensors").unlink()
    history = Checkpoint.load(train(tmp_path / "run", {"iterations": 3}, resume=True)).training
    assert history["init"]["iteration"] == load_player("tier:6").checkpoint.training["iteration"]


@pytest.mark.filterwarnings("ignore:the run took no gradient step")
def test_a_warm_start_that_was_killed_before_its_first_save_is_still_warm(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ThreadEngine, "collect", mock.Mock(side_effect=KeyboardInterrupt))
        train(tmp_path, dataclasses.replace(SMOKE, iterations=1), init="tier:6")
    train(tmp_path, resume=True)
    np.testing.assert_equal(weights(tmp_path), load_player("tier:6").checkpoint.weights)


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore:the run took no gradient step")
def test_a_model_starts_from_its_own_run(model_run, tmp_path):
    train(tmp_path, dataclasses.replace(SMOKE, iterations=1), model=CONV, init=model_run)
    np.testing.assert_equal(weights(tmp_path), weights(model_run))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--init", "random"), "no weights"),
        (("--init", "champion", "--net.width", 64), "leave out the --net flags"),
        (("--init", "champion", "--model", CONV), "leave the model out"),
    ],
)
def test_a_bad_init_is_refused(flags, message, refused, tmp_path):
    assert message in refused("train", "--out", tmp_path / "run", *flags)


def test_the_hook_watches_and_stops_a_run(smoke_run, tmp_path, recwarn):
    reports = []
    latest = train(tmp_path, SMOKE, on_iteration=lambda r: reports.append(r) or r.iteration == 4)
    assert [report.iteration for report in reports] == [1, 2, 3, 4]
    assert Checkpoint.load(latest).training["seconds"] == reports[-1].seconds
    assert {"loss/policy", "learner/learning_rate", "learner/gradient_norm"} <= reports[
        -1
    ].scalars.keys()
    third = Checkpoint.load(snapshots(smoke_run)[2]).weights["head.weight"]
    assert reports[2].player(8).checkpoint.weights["head.weight"] == pytest.approx(third, abs=1e-3)
    assert UnfinishedRunWarning not in [warning.category for warning in recwarn]


def test_a_hook_that_fails_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, SMOKE, on_iteration=lambda report: 0 / (report.iteration - 3))
    assert RunFolder(tmp_path).read_state().tally.iteration == 3


def test_after_ctrl_c_train_warns_or_raises_and_has_saved(tmp_path):
    def interrupt(_):
        signal.raise_signal(signal.SIGINT)

    with pytest.warns(UnfinishedRunWarning, match="unfinished: 8% done"):
        assert train(tmp_path, SMOKE, on_iteration=interrupt).exists()
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, resume=True, on_iteration=interrupt, reraise=True)
    assert Checkpoint.load(tmp_path / "latest.safetensors").training["iteration"] == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["script", "weight_norm", "the same one"])
@pytest.mark.extended
def test_modules_that_torch_cannot_copy_and_ones_that_are_shared_train(kind, tmp_path):
    class Plain(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(61, 109)

        def forward(self, observations):
            outputs = self.layer(observations)
            return outputs[:, :108], outputs[:, 108].tanh()

    def normed():
        net = Plain()
        torch.nn.utils.weight_norm(net.layer)
        return net

    shared = Plain()
    before = shared.layer.bias.clone()
    model = {
        "script": lambda: torch.jit.script(Plain()),
        "weight_norm": normed,
        "the same one": lambda: shared,
    }[kind]
    train(tmp_path, dataclasses.replace(SMOKE, iterations=2), model=model)
    assert (weights(tmp_path)["layer.bias"] != checkpoint_of(model).weights["layer.bias"]).any()
    assert (shared.layer.bias == before).all()


@pytest.mark.extended
@pytest.mark.parametrize("command", ["evaluate", "module", "tiers", "compare", "train"])
def test_a_models_players_run_on_the_device_that_is_named(
    command, model_run, solver, cli, tmp_path, monkeypatch
):
    """The GPU is pretended: the name cpu:1 stands for it."""

    def evaluator(self, checkpoint, real=ModuleEvaluator.__init__):
        seen.add(getattr(checkpoint.model, "device", "cpu"))
        real(self, checkpoint)

    seen, small = set(), ("--games", 4, "--positions", 20)
    monkeypatch.setattr(ModuleEvaluator, "__init__", evaluator)
    monkeypatch.setattr("gobblers.support.devices.pick_device", lambda _: torch.device("cpu:1"))
    monkeypatch.setattr(
        "gobblers.agents.module_evaluator.pick_device", lambda _: torch.device("cpu")
    )
    for module in ("learner", "runs.state", "selfplay.self_play"):
        monkeypatch.setattr(f"gobblers.training.{module}.pick_device", devices.pick_device)
    (tmp_path / "arm.toml").write_text('preset = "smoke"\niterations = 2')
    out, named = ("--out", tmp_path / "out"), ("--model", CONV)
    arguments = {
        "evaluate": ("evaluate", model_run, "--only", "arena", "--simulations", 2, *small, *named),
        "module": ("evaluate", CONV, "--only", "exam", "--simulations", 2, *small),
        "tiers": ("tiers", model_run, "--chances", 50, *small, *out, *named),
        "compare": (
            "compare",
            tmp_path / "arm.toml",
            "--seeds",
            1,
            *small[2:],
            *out,
            "--model",
            f"arm={CONV}",
        ),
        "train": ("train", "--config", tmp_path / "arm.toml", *out, *named),
    }[command]
    monkeypatch.setattr(Launcher, "call", lambda _, call, *__: call())  # where the patches are
    assert cli(*arguments, "--device", "cuda:1").code == 0
    assert seen == {"cpu:1"}
