"""The torch code and the processes that people have."""

import contextlib
import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import own_nets
import pytest
import torch
from helpers import OWN, ROOT, random_states, weights
from torch import nn

from gobblers.agents import Checkpoint, NetPlayer, load_player
from gobblers.agents.modules import checkpoint_of
from gobblers.agents.network import Net
from gobblers.agents.onnx import export_onnx
from gobblers.agents.players import evaluator_of
from gobblers.env import GobblersError, observe
from gobblers.training import PRESETS, train

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("unscored")]
SHORT = PRESETS["smoke"].override({"iterations": 4, "selfplay.games": 32, "learner.batch": 64})


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    """The weights of a short run, by its model."""
    return {
        model: weights(train(tmp_path_factory.mktemp("usual"), SHORT, model=model).parent)
        for model in (None, own_nets.Conv)
    }


def channels_last():
    net = own_nets.Conv()
    net.body.to(memory_format=torch.channels_last)
    return net


def compiled():
    return torch.compile(own_nets.Conv(), backend="eager")


def partly_compiled():
    net = own_nets.Conv()
    net.body = torch.compile(net.body, backend="eager")
    return net


class Coarse(nn.Module):
    def __init__(self, cast=torch.bfloat16):
        super().__init__()
        self.layer, self.cast = nn.Linear(61, 109, dtype=torch.bfloat16), cast

    def forward(self, observations):
        outputs = self.layer(observations.to(self.cast))
        return outputs[:, :108], outputs[:, 108].tanh()


class Sparse(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(108, 109, sparse=True)

    def forward(self, observations):
        outputs = self.table(2 * torch.arange(54) + observations[:, :54].long()).mean(1)
        return outputs[:, :108], outputs[:, 108].tanh()


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
@pytest.mark.parametrize("model", [channels_last, Coarse, Sparse])
def test_it_learns_and_resumes_to_the_same_bits(model, optimiser, tmp_path):
    settings = SHORT.override({"learner.optimiser": optimiser})
    train(tmp_path / "whole", settings, model=model)
    train(tmp_path / "cut", settings, model=model, on_iteration=lambda at: at.iteration == 2)
    train(tmp_path / "cut", resume=True, model=model)
    np.testing.assert_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    name, first = max(checkpoint_of(model).weights.items(), key=lambda item: item[1].size)
    assert (weights(tmp_path / "whole")[name] != first).any()


@pytest.mark.parametrize("model", [compiled, partly_compiled])
def test_a_compiled_model_and_the_plain_one_load_each_others_weights(model, model_run, tmp_path):
    batch, rng = random_states(20), np.random.default_rng(0)
    checkpoint_of(model).save(tmp_path / "net.safetensors")
    for path in (model_run, tmp_path / "net.safetensors"):
        plain, wrapped = (load_player(path, 0, model=each) for each in (own_nets.Conv, model))
        np.testing.assert_allclose(*(p.think(batch, rng).policies for p in (plain, wrapped)), 1e-4)


@pytest.mark.parametrize("cast", [torch.float32, torch.bfloat16])
def test_a_bfloat16_model_trains_and_its_export_gives_its_outputs(cast, tmp_path):
    model, batch = functools.partial(Coarse, cast), random_states(20)
    net = Checkpoint.load(train(tmp_path / "run", SHORT, model=model), model)
    export_onnx(net, tmp_path / "net.onnx")
    exported = load_player(tmp_path / "net.onnx")._evaluator(batch)
    for theirs, ours in zip(exported, evaluator_of(net)(batch), strict=True):
        np.testing.assert_allclose(theirs, ours, atol=0.02)


def test_an_export_that_gives_other_outputs_leaves_no_file(tmp_path):
    def two_faced():
        return own_nets.Returning(lambda a, b: (a, b + 0.5 * torch.compiler.is_exporting()))

    with pytest.raises(GobblersError, match=r"nothing is written.*not the model's"):
        export_onnx(checkpoint_of(two_faced), tmp_path / "net.onnx")
    assert not list(tmp_path.iterdir())


@contextlib.contextmanager
def in_float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def modes():
    flags = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
    return *flags, torch.is_autocast_enabled("cpu"), torch.empty(0).dtype, torch.empty(0).device


@pytest.mark.parametrize("model", [None, own_nets.Conv])
@pytest.mark.parametrize(
    "mode",
    [
        torch.no_grad,
        torch.inference_mode,
        in_float64,
        lambda: torch.autocast("cpu", torch.float16),
        lambda: torch.device("meta"),
    ],
)
def test_torchs_modes_change_nothing_and_are_put_back(mode, model, usual, tmp_path):
    with mode():
        before = modes()
        train(tmp_path, SHORT, model=model)
        assert modes() == before
    np.testing.assert_equal(weights(tmp_path), usual[model])


def test_two_runs_in_threads_each_get_their_seeds_weights_despite_dropout(usual, tmp_path):
    def run(name):
        return train(tmp_path / name, SHORT, model=own_nets.Conv).parent

    with ThreadPoolExecutor(2) as pool:
        for folder in pool.map(run, "ab"):
            np.testing.assert_equal(weights(folder), usual[own_nets.Conv])


def test_a_module_plays_in_forked_environments_after_torch_has_used_its_threads():
    program = f"""
import gymnasium, torch
torch.set_num_threads(2)
(torch.ones(2000, 2000) @ torch.ones(2000, 2000)).exp().sum()
make = lambda: gymnasium.make("gobblers:Gobblers-v0", opponent={OWN + ":wide"!r}, starter="light")
envs = gymnasium.vector.AsyncVectorEnv([make] * 2, context="fork")
print(*envs.reset(seed=0)[1]["position"], sep="\\n")
envs.close()
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, timeout=240)
    assert printed.decode().count("dark 1") == 2


def test_one_command_starts_a_requeued_job_resumes_it_and_finds_it_finished(
    smoke_run, cli, tmp_path
):
    command = "train", "--out", tmp_path / "run", "--preset", "smoke", "--auto-resume"
    train(tmp_path / "run", PRESETS["smoke"], resume="auto", on_iteration=lambda at: True)
    for iteration in (1, 12):
        done = cli(*command)
        assert (done.code, f"Resuming after iteration {iteration}." in done.err) == (0, True)
    np.testing.assert_equal(weights(tmp_path / "run"), weights(smoke_run))
    assert cli(*command[:2], tmp_path / "new", *command[3:]).code == 0
    np.testing.assert_equal(weights(tmp_path / "new"), weights(smoke_run))


def test_a_run_without_a_gradient_step_does_not_report_success(cli, tmp_path):
    done = cli("train", "--out", tmp_path / "a", "--preset", "smoke", "--iterations", 1)
    assert (done.code, "no gradient step" in done.err, "Finished" in done.err) == (1, True, False)
    with pytest.warns(RuntimeWarning, match="no gradient step"):
        train(tmp_path / "b", SHORT.override({"iterations": 1}))


def test_a_model_without_a_gradient_is_told_so_and_our_files_are_not_blamed(cli, tmp_path):
    done = cli("train", "--out", tmp_path, "--preset", "smoke", "--model", f"{OWN}:detached")
    assert (done.code, "no gradient" in done.err, "learner.py" in done.err) == (1, True, False)


@pytest.mark.parametrize("width", [1, 24, 100])
def test_our_net_takes_any_width_and_plays_in_int8_as_it_learned(width, tmp_path):
    net = Checkpoint.load(train(tmp_path, SHORT.override({"net.width": width})))
    batch = random_states(50)
    assert net.weights["hidden.0.weight"].shape == (width, width)
    wanted = Net(net)(torch.from_numpy(observe(batch)))
    for ours, theirs in zip(NetPlayer(net)._evaluator(batch), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=0.05)


def test_a_sparse_momentum_resumes_to_the_same_bits(tmp_path):
    def optimiser(module):
        return torch.optim.SGD(module.parameters(), 0.05, 0.9)

    go = functools.partial(train, model=Sparse, optimiser=optimiser)
    go(tmp_path / "whole", SHORT)
    go(tmp_path / "cut", SHORT, on_iteration=lambda report: report.iteration == 2)
    go(tmp_path / "cut", resume=True)
    np.testing.assert_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
