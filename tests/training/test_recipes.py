"""A user's own loss, optimiser and schedule."""

import re
import traceback

import numpy as np
import own_nets
import pytest
import torch
from helpers import run, uniform, weights

from gobblers.agents import Checkpoint, load_player, search
from gobblers.env import GobblersError, legal_masks, observe
from gobblers.training import PRESETS, compare, default_loss, read_curves, train
from gobblers.training.recipe import as_recipe

pytestmark = pytest.mark.usefixtures("unscored")
SHORT = PRESETS["smoke"].override({"iterations": 4})
RECIPE = """
import torch
from gobblers.training import default_loss

class model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.main, self.extra = torch.nn.Linear(61, 109), torch.nn.Linear(61, 1)
    def forward(self, x):
        return self.main(x)[:, :108], self.main(x)[:, 108].tanh(), self.extra(x)[:, 0]

def loss(outputs, batch):
    # unpublished
    error = outputs[2] - batch.legal.sum(1) / 30
    return default_loss(outputs, batch) | {"moves": error.square().mean()}

def optimiser(module):
    return torch.optim.SGD(module.parameters(), 0.05, momentum=0.9)

def schedule(progress):
    return 1 - progress / 2
"""


@pytest.mark.extended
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
    for stored in filter(lambda path: path.is_file(), (tmp_path / "run").rglob("*")):
        assert not re.search(b"unpublished|momentum=0.9", stored.read_bytes()), stored
    player = load_player(tmp_path / "run", 4, model=f"py:{file}:model")
    assert list(player.checkpoint.training["code"]) == ["model", "loss", "optimiser", "schedule"]
    assert legal_masks(0)[0, player.choose(0, np.random.default_rng(0))]


def test_our_loss_given_by_hand_is_the_usual_run(smoke_run, tmp_path):
    train(tmp_path, PRESETS["smoke"], loss=default_loss)
    np.testing.assert_equal(weights(tmp_path), weights(smoke_run))


@pytest.mark.parametrize("canonical", [True, False])
def test_a_loss_can_search_its_batch_again_and_knows_the_progress(canonical, tmp_path):
    def loss(outputs, batch):
        assert (observe(batch.states.numpy()) == batch.observations.numpy()).all()
        actions = search(uniform, batch.states.numpy(), 2).actions
        assert batch.legal[np.arange(len(actions)), actions].all()
        return default_loss(outputs, batch) | {"progress": batch.progress}

    train(tmp_path, SHORT.override({"selfplay.canonical": canonical}), loss=loss)
    assert read_curves(tmp_path)["loss/progress"][1].tolist() == [0.25, 0.5, 0.75]


def test_a_module_in_memory_is_a_start_and_its_own_model(tmp_path):
    (module := own_nets.Conv())(torch.zeros(2, 61))
    before = {name: weight.clone() for name, weight in module.state_dict().items()}
    train(tmp_path, SHORT, init=module, schedule=lambda _: 0)
    stored = Checkpoint.load(tmp_path / "latest.safetensors").weights
    for name, weight in module.named_parameters():
        assert stored[name].tolist() == weight.tolist() == before[name].tolist()


def test_a_schedule_scales_our_rate_too(tmp_path):
    train(tmp_path, SHORT, schedule=lambda progress: progress)
    rates = read_curves(tmp_path)["learner/learning_rate"][1] / SHORT.learner.learning_rate
    np.testing.assert_allclose(rates, [0.25, 0.5, 0.75], 1e-6)


def test_a_resumed_run_needs_its_recipe_and_takes_no_new_one(tmp_path):
    train(tmp_path, SHORT, loss=default_loss, on_iteration=lambda report: True)
    with pytest.raises(GobblersError, match="its own loss; give loss="):
        train(tmp_path, resume=True)
    with pytest.raises(GobblersError, match="our own schedule; leave yours out"):
        train(tmp_path, resume=True, loss=default_loss, schedule=abs)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"loss": 3}, "loss must be a function"),
        ({"loss": own_nets.Weighted}, "or a module's instance"),
        (
            {"loss": own_nets.Weighted(), "optimiser": lambda n: torch.optim.SGD(n.parameters())},
            "give the loss's 'log_variance' to the optimiser",
        ),
        ({"loss": lambda outputs, batch: outputs[1].sum()}, "dict of scalar tensors"),
        ({"loss": lambda outputs, batch: {"v": outputs[1]}}, "'v' must be a scalar"),
        ({"loss": lambda outputs, batch: {"v": batch.values.sum()}}, "no gradient"),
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


BUGS = {
    "model": """
class model(torch.nn.Linear):
    def __init__(self):
        super().__init__(61, 109)
    def forward(self, x):
        x = super().forward(x)
        return x[:, :108], x[:, 108].tanh() * ({}["bug"] if self.training else 1)
""",
    "loss": "def loss(outputs, batch):\n    return {}['bug']",
    "optimiser": """
class Own(torch.optim.SGD):
    def step(self, closure):
        {}["bug"]
def optimiser(module):
    return Own(module.parameters())
""",
    "schedule": "def schedule(progress):\n    return {}['bug']",
}


@pytest.mark.parametrize("part", BUGS)
def test_a_bug_in_the_users_code_shows_its_own_traceback(part, cli, tmp_path):
    (file := tmp_path / f"buggy_{part}.py").write_text(f"import torch\n{BUGS[part]}")
    with pytest.raises(KeyError, match="bug") as caught:
        cli("train", "--out", tmp_path / "run", "--preset", "smoke", "--recipe", f"py:{file}")
    assert traceback.extract_tb(caught.tb)[-1].filename == str(file)


@pytest.mark.parametrize(
    ("source", "name", "part"),
    [
        ("def loss_fn(outputs, batch): ...", "loss_fn", "loss"),
        ("def scheduler(progress): ...", "scheduler", "schedule"),
        ("shedule = lambda progress: 1", "shedule", "schedule"),
        ("class Model(torch.nn.Module): ...", "Model", "model"),
        ("class Network(torch.nn.Module): ...", "Network", "model"),
        ("class Resnet(torch.nn.Module): ...", "Resnet", "model"),
        ("def my_loss(*_): ...\ndef main(): return my_loss", "my_loss", "loss"),
        ("def lr_lambda(progress): ...", "lr_lambda", "schedule"),
        ("criterion = torch.nn.MSELoss()", "criterion", "loss"),
        ("make_optimizer = functools.partial(torch.optim.SGD)", "make_optimizer", "optimiser"),
    ],
)
def test_a_name_that_resembles_a_missing_part_is_refused(source, name, part, refused, tmp_path):
    other = "def loss(*_): ..." if part == "schedule" else "def schedule(_): ..."
    (file := tmp_path / "near.py").write_text(f"import functools, torch\n{source}\n{other}")
    message = refused("train", "--out", tmp_path / "run", "--recipe", f"py:{file}")
    assert f"defines '{name}' but no {part}" in message
    assert not (tmp_path / "run").exists()


def test_imports_and_helpers_are_no_near_miss_and_the_parts_taken_are_named(cli, tmp_path):
    (file := tmp_path / "helpful.py").write_text(
        "from torch.optim import SGD, lr_scheduler\n"
        "from gobblers.training import default_loss\n"
        "class TeacherModel: ...\n"
        "def _loss_scale(): ...\n"
        "model, LOSS_WEIGHT = None, 2\n"
        "def optimizer(module): return SGD(module.parameters(), 0.1)"
    )
    flags = "--preset", "smoke", "--iterations", 2, "--recipe", f"py:{file}"
    done = cli("train", "--out", tmp_path / "run", *flags)
    assert (done.code, "from your code: optimiser." in done.err) == (0, True)


@pytest.mark.parametrize(
    ("helper", "use"),
    [
        ("optimal_share", "1"),
        ("adopt", "1"),
        ("planet", "1"),
        ("glossary", "1"),
        ("scheduled_games", "1"),
        ("mode", "mode()"),
        ("lr_at", "lr_at()"),
        ("teacher_model", "[teacher_model() for _ in 'a'][0]"),
    ],
)
def test_a_helper_is_no_near_miss_for_some_letters_or_if_a_part_uses_it(helper, use, tmp_path):
    (file := tmp_path / "helped.py").write_text(
        f"def {helper}(): ...\ndef _inner(): return {use}\ndef loss(outputs, batch): _inner()"
    )
    assert list(as_recipe(f"py:{file}").digests()) == ["loss"]
