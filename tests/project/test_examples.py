"""The examples run, and so do the changes to them that the docs show."""

import ast
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import ROOT, random_states

from gobblers.agents import Checkpoint, NetPlayer, load_player
from gobblers.agents.network import Canonical, Net
from gobblers.env import observe
from gobblers.training import PRESETS, SelfPlay
from gobblers.training.evaluation import match

SMALL = 'preset = "smoke"\niterations = 20\n'
IDEAS = ["Prioritised replay", "Reanalyse", "A head for Q-values"]


def run_example(folder, settings=""):
    """Run the folder's `own_loop.py`, and return the terms of the loss that it printed."""
    (folder / "small.toml").write_text(SMALL + settings)
    command = [sys.executable, "own_loop.py", "small.toml"]
    *reports, last = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    assert re.fullmatch(r"Without search it scores \d+% against casual\.", last)
    return [ast.literal_eval(line.partition(" ")[2]) for line in reports]


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


def changed(examples, idea):
    """Apply the patch under a heading of the page on own loops."""
    section = (ROOT / "docs/own-loop.md").read_text().split(f"\n## {idea}\n")[1]
    patch = re.search(r"```diff\n(.*?)```", section, re.DOTALL)[1]
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=examples.parent, check=True)
    return examples


def test_the_own_loop_learns():
    train = runpy.run_path(ROOT / "examples/own_loop.py")["train"]
    settings = PRESETS["smoke"].override({"iterations": 60, "selfplay.simulations": 32})
    with SelfPlay(settings) as selfplay:
        net = train(selfplay)
    player = NetPlayer(net, 0)
    assert (net.shape, net.canonical) == (settings.net, True)
    assert match(player, "random").score > match(player.untrained(), "random").score + 0.2


@pytest.mark.extended
@pytest.mark.parametrize("where", ["", 'engine = "device"', "actors = 2"])
def test_it_runs_on_threads_the_device_engine_and_ray(where, examples):
    first, last = run_example(examples, where)
    assert first["policy"] != last["policy"] > 0


@pytest.mark.parametrize("idea", IDEAS)
def test_each_idea_in_the_docs_applies_and_changes_what_is_learned(idea, examples, monkeypatch):
    def learned(folder):
        example = runpy.run_path(folder / "own_loop.py")
        with SelfPlay(PRESETS["smoke"].override({"iterations": 3}), details=True) as selfplay:
            return example["train"](selfplay).weights

    monkeypatch.syspath_prepend(examples)
    plain, new = learned(ROOT / "examples"), learned(changed(examples, idea))
    assert (plain["head.weight"] != new["head.weight"]).any()


@pytest.mark.extended
@pytest.mark.parametrize("where", ["", 'engine = "device"', "actors = 1"])
@pytest.mark.parametrize("idea", IDEAS)
def test_each_idea_runs_as_a_program_on_every_engine(idea, where, examples):
    first, last = run_example(changed(examples, idea), where)
    assert last["policy"] > 0
    if "Q" in idea:
        assert 0 < last["q"] != first["q"]


def test_the_own_net_is_our_net():
    ours = load_player("tier:6").checkpoint
    theirs = Canonical(runpy.run_path(ROOT / "examples/own_net.py")["model"]())
    names = theirs.state_dict()
    pairs = zip(names, Net(ours).state_dict().values(), strict=True)
    theirs.load_state_dict(dict(pairs))
    observations = torch.from_numpy(observe(random_states(200)))
    torch.testing.assert_close(theirs(observations), Net(ours)(observations), atol=1e-4, rtol=1e-4)


def test_the_own_net_trains_with_a_layer_added_and_plays_as_it_learned(examples, cli, tmp_path):
    file = examples / "own_net.py"
    file.write_text(file.read_text().replace("nn.ReLU(),", "nn.LayerNorm(width), nn.ReLU(),"))
    model = ("--model", f"py:{file}:model")
    assert cli("train", "--out", tmp_path / "run", "--preset", "smoke", *model).code == 0
    stored = Checkpoint.load(tmp_path / "run/latest.safetensors")
    assert stored.canonical
    assert stored.weights["body.4.weight"].shape == (192,)
    assert (stored.weights["body.4.weight"] != 1).all()
    assert cli("move", "--player", tmp_path / "run", *model, stdin=".,.,./.,.,./.,.,. dark 0").out
