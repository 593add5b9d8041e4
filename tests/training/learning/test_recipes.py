"""A user's own loss, optimiser and schedule."""

import functools
import json

import numpy as np
import own_nets
import pytest
import torch
from helpers import run, weights

from gobblers.agents import Checkpoint, load_player
from gobblers.env import GobblersError, legal_masks
from gobblers.training import PRESETS, compare, default_loss, read_curves, train

pytestmark = pytest.mark.extended
SHORT = PRESETS["smoke"].override({"iterations": 4})
RECIPE = """
import torch
from gobblers.training import compare, default_loss

class model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.extra = torch.nn.Linear(61, 109), torch.nn.Linear(61, 1)
    def forward(self, x):
        return self.main(x)[:, :108], self.main(x)[:, 108].tanh(), self.extra(x)[:, 0]

def loss(outputs, batch):
    error = outputs[2] - batch.legal.sum(1) / 30
    return default_loss(outputs, batch) | {"moves": error.square().mean()}

def optimiser(module):
    return torch.optim.SGD(module.parameters(), 0.05, momentum=0.9)

def schedule(progress):
    return 1 - progress / 2
"""


@pytest.mark.parametrize("flags", [(), ("--engine", "device"), ("--actors", 1)])
def test_a_recipe_file_trains_an_auxiliary_head_on_every_engine(flags, cli, tmp_path):
    (file := tmp_path / "recipe_with_head.py").write_text(RECIPE)
    command = "train", "--out", tmp_path / "run", "--preset", "smoke", "--recipe", f"py:{file}"
    if "--actors" in flags:  # Ray changes the process that starts it
        assert run(*command, *flags).returncode == 0
    else:
        assert cli(*command, *flags).code == 0
    curves = read_curves(tmp_path / "run")
    assert curves["loss/moves"][1][-1] < curves["loss/moves"][1][0] / 2
    np.testing.assert_allclose(curves["learner/learning_rate"][1][-1], 0.05 * (1 - 11 / 24), 1e-6)
    stored = json.loads((tmp_path / "run/settings.json").read_text())["recipe"]
    assert [text in RECIPE for text in stored.values()] == [True] * 3
    player = load_player(tmp_path / "run", 4, model=f"py:{file}:model")
    assert player.checkpoint.training["recipe"] == stored
    assert legal_masks(0)[0, player.choose(0, np.random.default_rng(0))]


def test_our_loss_given_by_hand_is_the_usual_run(smoke_run, tmp_path):
    train(tmp_path, PRESETS["smoke"], loss=default_loss)
    np.testing.assert_equal(weights(tmp_path), weights(smoke_run))


OPTIMISERS = {
    name: kind
    for name, kind in vars(torch.optim).items()
    if isinstance(kind, type) and name not in {"Optimizer", "SparseAdam"}
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_every_optimiser_of_torch_resumes_to_the_same_bits(name, tmp_path):
    def optimiser(module):
        learning = [w for w in module.parameters() if name != "Muon" or w.ndim == 2]
        return OPTIMISERS[name](learning, lr=0.01, **{"max_iter": 2} if name == "LBFGS" else {})

    go = functools.partial(train, optimiser=optimiser, schedule=lambda progress: 1 - progress)
    go(tmp_path / "whole", SHORT)
    go(tmp_path / "cut", SHORT, on_iteration=lambda report: report.iteration == 2)
    go(tmp_path / "cut", resume=True)
    np.testing.assert_equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    first = Checkpoint.untrained(SHORT.net).weights["head.weight"].astype(np.float16)
    assert (weights(tmp_path / "whole")["head.weight"] != first).any()


def test_a_schedule_scales_our_rate_too(tmp_path):
    train(tmp_path, SHORT, schedule=lambda progress: progress)
    rates = read_curves(tmp_path)["learner/learning_rate"][1] / SHORT.learner.learning_rate
    np.testing.assert_allclose(rates, [0.25, 0.5, 0.75], 1e-6)


def test_a_resumed_run_needs_its_recipe_and_takes_no_new_one(tmp_path):
    train(tmp_path, SHORT, loss=default_loss, on_iteration=lambda report: True)
    with pytest.raises(GobblersError, match="its own loss; give loss="):
        train(tmp_path, resume=True)
    with pytest.raises(GobblersError, match="keeps its schedule"):
        train(tmp_path, resume=True, loss=default_loss, schedule=abs)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"loss": 3}, "loss must be a function"),
        ({"loss": lambda outputs, batch: outputs[1].sum()}, "dict of scalar tensors"),
        ({"loss": lambda outputs, batch: {"v": outputs[1]}}, "'v' must be a scalar"),
        ({"loss": lambda outputs, batch: {"v": batch.values.sum()}}, "no gradient"),
        ({"loss": lambda outputs, batch: outputs[2]}, "the loss failed at 'test_recipes.py'"),
        ({"optimiser": lambda module: None}, "must return a torch optimiser"),
        (
            {"optimiser": lambda _: torch.optim.SGD(own_nets.Fixed().parameters())},
            "from the module",
        ),
        ({"schedule": lambda progress: -1}, "must be 0 or more"),
    ],
)
def test_what_is_wrong_with_a_recipe_is_named(recipe, message, tmp_path):
    with pytest.raises(GobblersError, match=message):
        train(tmp_path, SHORT, **recipe)


def test_a_setting_that_a_recipe_replaces_is_named_and_cannot_be_swept(tmp_path, capsys):
    own = {"optimiser": lambda module: torch.optim.SGD(module.parameters(), 0.1)}
    train(tmp_path / "run", SHORT.override({"learner.weight_decay": 0.5}), **own)
    assert "learner.weight_decay has no effect with your own optimiser" in capsys.readouterr().err
    with pytest.raises(GobblersError, match=r"the grid's learner\.learning_rate has no effect"):
        compare({"a": SHORT}, tmp_path, recipes={"a": own}, grid={"learner.learning_rate": [1, 2]})


def test_a_term_keeps_its_curve_if_one_of_ours_has_that_name(tmp_path):
    def loss(outputs, batch):
        return default_loss(outputs, batch) | {"policy_entropy": torch.tensor(7.0)}

    train(tmp_path, SHORT, loss=loss)
    assert set(read_curves(tmp_path)["loss/policy_entropy"][1]) == {7}
