"""Players and nets that are not ours: `py:MODULE:NAME` and `FILE.onnx`."""

import json
import pickle
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import own_nets
import pytest
import torch
from helpers import OWN, ROOT, START, TRAINED, random_states
from onnx import TensorProto, helper, numpy_helper

from gobblers.agents import SearchPlayer, load_player, search
from gobblers.env import legal_masks, observe
from gobblers.training.evaluation import exam, match


def write_onnx(
    path, value=0.0, names=("observations", "logits", "values"), batch="batch", metadata=None
):
    """`own_nets.Fixed`, as some other framework would export it."""
    arrays = {
        "matrix": np.zeros((61, 108)),
        "vector": np.zeros(61),
        "mask": np.array(own_nets.LIKING),
        "value": np.array(value),
    }
    nodes = [
        helper.make_node("MatMul", [names[0], "matrix"], ["a"]),
        helper.make_node("MatMul", [names[0], "vector"], ["b"]),
        helper.make_node("Add", ["a", "mask"], [names[1]]),
        helper.make_node("Add", ["b", "value"], [names[2]]),
    ]
    shapes = ([batch, 61], [batch, 108], [batch]) if batch else [None] * 3
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in zip(names, shapes, strict=True)
    ]
    weights = [numpy_helper.from_array(array.astype("f4"), name) for name, array in arrays.items()]
    graph = helper.make_graph(
        nodes, "net", inputs=ports[:1], outputs=ports[1:], initializer=weights
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"gobblers": metadata} if metadata else {})
    onnx.save(model, path)
    return path


@pytest.fixture(params=["onnx", "class", "instance"])
def net(request, tmp_path):
    """The SPEC of one and the same net, in each form that a user can give it."""
    if request.param == "onnx":
        return write_onnx(tmp_path / "Net.ONNX")
    if request.param == "class":
        return f"{OWN}:Fixed"
    return " PY: own_nets : instance "


def test_a_net_gets_our_search_and_may_mask_its_logits(net, cli):
    position = "L,L,s/.,m,./S,M,. dark 6"  # the winning move from the tray is masked
    assert cli("move", "--player", net, "--simulations", 0, stdin=START).out.startswith("L@")
    assert cli("move", "--player", net, stdin=position).out.endswith("c1\n")
    batch = random_states(200)
    for budget in (0, 16):
        found = load_player(net, budget).think(batch, None)
        assert found.policies.sum(axis=1) == pytest.approx(1, abs=1e-5)
        assert legal_masks(batch)[np.arange(200), found.actions].all()


def test_it_plays_in_the_game_and_the_environments(net, cli):
    assert "The AI played" in cli("play", "--player", net, "--simulations", 4, stdin="S@a1").out
    env = gymnasium.make("gobblers:Gobblers-v0", opponent=net, starter="light")
    _, info_of_a_copy = pickle.loads(pickle.dumps(env)).reset()
    _, info = env.reset()
    assert info_of_a_copy["position"] == info["position"] != START
    observations, _ = gymnasium.make_vec("gobblers:Gobblers-v0", 2, opponent=net).reset(seed=0)
    assert observations.shape == (2, 61)


def test_it_is_analysed_and_evaluated(net, solver, cli):
    analysed = cli("analyse", START, "--player", net, "--simulations", 20, "--json")
    opinion = json.loads(analysed.out)["player"]
    assert sum(opinion["visits"].values()) == 20
    assert opinion["line"][0] == opinion["move"]
    assert opinion["move_values"].keys() == opinion["visits"].keys()
    flags = ("--only", "exam", "--positions", 100, "--simulations", 4, "--json")
    (measured,) = json.loads(cli("evaluate", net, *flags).out)["players"].values()
    assert 0 < measured["exam"]["mistakes"]["rate"] < 1
    assert measured["exam"]["untrained"]["total"] == 100


@pytest.mark.parametrize("name", ["Highest", "highest"])
def test_a_player_or_its_class_is_taken_as_it_is(name, cli):
    assert cli("move", "--player", f"{OWN}:{name}", stdin=START).out == "L@c3\n"
    assert type(load_player(f"py:own_nets:{name}")) is own_nets.Highest


def test_two_files_of_one_name_stay_apart_and_a_module_may_lie_in_the_working_folder(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    for path, depth in (("a/random.py", 1), ("b/random.py", 2), ("local_player.py", 3)):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(
            f"import gobblers.agents as a\nme = a.load_player('lookahead:{depth}')"
        )
    specs = ("py:a/random.py:me", "py:b/random.py:me", "py:local_player:me")
    assert [load_player(spec)._depth for spec in specs] == [1, 2, 3]


def test_what_is_wrong_with_one_is_named(refused, tmp_path):
    (tmp_path / "text.onnx").write_text("no net")
    for spec, message in [
        (f"{OWN}:boastful", "a value outside -1 to 1"),
        (write_onnx(tmp_path / "a.onnx", -2), "a value outside -1 to 1"),
        (write_onnx(tmp_path / "b.onnx", names=("x", "p", "v")), "not 'x' to 'p, v'"),
        (write_onnx(tmp_path / "c.onnx", batch=1), "batch dimension must be free"),
        (tmp_path / "text.onnx", "cannot load the ONNX net"),
        (tmp_path / "gone.onnx", "No such file"),
        (f"{OWN}:number", "a player or a torch module is wanted, not '7'"),
        (f"{OWN}:in_numpy", "must return tensors"),
        (f"{OWN}:Cheat", f"Cheat' failed: a1-a1 (action 0) is illegal in {START}"),
        ("py:no_such_module:x", "there is no module"),
        ("py:gone.py:x", "there is no file"),
        ("py:own_nets", "py:MODULE:NAME"),
    ]:
        assert message in refused("move", "--player", spec, stdin=START)


def test_no_stored_file_can_name_code(tmp_path, refused):
    tier = f'[[tier]]\nstreaks = "0+"\nsimulations = 0\nnet = "{OWN}:Fixed"'
    (tmp_path / "ladder.toml").write_text(f"version = 1\n{tier}")
    assert "No such file" in refused("play", "--ladder", tmp_path)
    (tmp_path / "a.toml").write_text(f'model = "{OWN}:Fixed"')
    error = refused("train", "--out", tmp_path / "run", "--config", tmp_path / "a.toml")
    assert "unknown key 'model'" in error


def test_an_onnx_file_without_shapes_plays(cli, tmp_path):
    net = write_onnx(tmp_path / "net.onnx", batch=None)
    assert cli("move", "--player", net, "--simulations", 0, stdin=START).out.startswith("L@")


@pytest.mark.parametrize(
    "metadata", ["[]", "7", "{", '{"search": 3}', '{"simulations": "x"}', '{"version": null}']
)
def test_odd_metadata_in_an_onnx_file_is_refused(metadata, refused, tmp_path):
    net = write_onnx(tmp_path / "net.onnx", metadata=metadata)
    assert "cannot load the ONNX net" in refused("move", "--player", net)


@pytest.mark.parametrize(("name", "kind"), [("Raising", KeyError), ("broken", ZeroDivisionError)])
def test_a_bug_in_a_users_player_keeps_its_type_and_traceback(name, kind, cli):
    with pytest.raises(kind) as caught:
        cli("move", "--player", f"{OWN}:{name}", stdin=START)
    assert caught.traceback[-1].path.name == "own_nets.py"


def test_a_module_in_memory_is_a_player_and_an_evaluator(solver):
    module = own_nets.Conv()
    batch = random_states(40)
    with torch.no_grad():
        values = module.eval()(torch.from_numpy(observe(batch)))[1]
    module.train()
    assert search(module, batch, 0).values == pytest.approx(values.numpy(), abs=1e-6)
    moves = search(module, batch, 8).actions
    np.testing.assert_equal(load_player(module, 8).choose(batch, None), moves)
    np.testing.assert_equal(SearchPlayer(module, 8).choose(batch, None), moves)
    assert exam(module, 20, baseline=False) == exam(load_player(module), 20, baseline=False)
    assert match(module, "random", 2).wins == 2
    env = gymnasium.make("gobblers:Gobblers-v0", opponent=module, starter="light")
    assert env.reset()[1]["position"].endswith("dark 1")
    assert module.training


@pytest.mark.extended
def test_an_export_has_the_opset_that_the_manual_states(cli, tmp_path):
    assert cli("export", TRAINED, "--onnx", tmp_path / "net.onnx").code == 0
    [opset] = onnx.load(tmp_path / "net.onnx").opset_import
    assert f"opset {opset.version}," in (ROOT / "docs/environments.md").read_text()
