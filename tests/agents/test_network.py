"""`Canonical`, copies of a user's module, and the check of our net against int8."""

import threading

import numpy as np
import own_nets
import pytest
import torch
from helpers import random_states, weights
from torch import nn
from torch.nn import functional

from gobblers.agents import Checkpoint, NetShape, load_player, network
from gobblers.agents.network import Canonical, Net
from gobblers.agents.network_check import check_int8
from gobblers.agents.onnx import export_onnx
from gobblers.env import ACTION_IMAGE, GobblersEnv, GobblersError, images, observe
from gobblers.env.symmetry import symmetry_classes
from gobblers.training import PRESETS, SelfPlay, default_loss, train

pytestmark = pytest.mark.usefixtures("unscored")
SHORT = PRESETS["smoke"].override({"iterations": 3})
BATCH = random_states(60)


class Plain(nn.Module):
    """Its third output is the observations that it was shown."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(61, 109)

    def forward(self, observations):
        outputs = self.apply_layer(observations)
        return outputs[:, :108], outputs[:, 108].tanh(), observations

    def apply_layer(self, observations):
        return self.layer(observations)


def seen(batch):
    return torch.from_numpy(observe(batch))


def policies(player):
    return player.think(BATCH, None).policies


def test_canonical_gives_all_the_images_of_a_board_one_answer():
    net, turned = Canonical(Plain()), images(BATCH[BATCH.argmax()])[0]
    logits, values, shown = (output.detach().numpy() for output in net(seen(turned)))
    assert len(set(turned)) == 8
    np.testing.assert_allclose(
        np.take_along_axis(logits, ACTION_IMAGE, 1), logits[[0] * 8], atol=1e-6
    )
    assert np.ptp(values) < 1e-6
    assert (shown[:, :60] == observe(symmetry_classes(turned))[:, :60]).all()


def test_canonical_leaves_a_board_that_is_turned_already_as_it_is():
    bare, observations = Plain(), seen(symmetry_classes(BATCH))
    torch.testing.assert_close(Canonical(bare)(observations), bare(observations), rtol=0, atol=0)


def test_canonical_refuses_what_is_no_net():
    with pytest.raises(GobblersError, match="Canonical takes a torch module"):
        Canonical(Plain)
    with pytest.raises(GobblersError, match=r"must return logits \[N, 108\]"):
        Canonical(own_nets.Returning(lambda a, b: (a.repeat(1, 2), b)))(seen(BATCH))


@pytest.mark.parametrize("wrap", [lambda net: net, Canonical])
def test_a_module_plays_as_its_forward_answers_and_so_does_its_checkpoint(wrap, tmp_path):
    net = wrap(Plain())
    wanted = net(seen(BATCH))[1].detach()
    Checkpoint.of(net).save(path := tmp_path / "net.safetensors")
    models = (Plain, lambda: Canonical(Plain()))
    for player in (load_player(net, 0), *(load_player(path, 0, model=each) for each in models)):
        np.testing.assert_allclose(player.think(BATCH, None).values, wanted, atol=1e-6)


def test_train_turns_the_boards_for_a_model_in_canonical_unless_told_not_to(tmp_path):
    def loss(outputs, batch):
        turned.append(
            (symmetry_classes(batch.states.numpy()) == batch.states.numpy() % 2**54).all()
        )
        assert torch.equal(outputs[2], batch.observations)
        return default_loss(outputs, batch)

    for wanted in (True, False):
        turned, settings = [], SHORT.override({"selfplay.canonical": wanted})
        latest = train(
            tmp_path / str(wanted), settings, model=lambda: Canonical(Plain()), loss=loss
        )
        assert (set(turned), Checkpoint.load(latest).canonical) == ({wanted}, wanted)


@pytest.mark.extended
def test_a_canonical_model_exports_with_its_orientation(tmp_path):
    net = Canonical(Plain())
    export_onnx(Checkpoint.of(net), tmp_path / "net.onnx")
    players = load_player(tmp_path / "net.onnx", 0), load_player(net, 0)
    np.testing.assert_allclose(*map(policies, players), atol=1e-5)


def with_log_probability():
    net = Plain()
    net.kept = {"trail": [net(seen(BATCH))[0].log_softmax(1)]}
    return net


def with_closure():
    net = Plain()
    net.apply_layer = lambda observations: net.layer(observations)  # noqa: PLW0108
    return net


def with_weight_norm():
    net = Plain()
    nn.utils.weight_norm(net.layer)
    return net


def with_lock():
    net = Plain()
    net.lock = threading.Lock()
    return net


HARD_TO_COPY = [
    with_log_probability,
    with_closure,
    with_weight_norm,
    lambda: torch.jit.script(Plain()),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", HARD_TO_COPY)
def test_an_opponent_stays_frozen_while_its_module_learns_on(make):
    net = make().train()
    opponent = GobblersEnv(load_player(net, 0)).opponent
    before = policies(opponent)
    for weight in net.parameters():
        weight.data.normal_()
    assert net.training
    assert (policies(opponent) == before).all()
    assert (policies(load_player(net, 0)) != before).any()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", HARD_TO_COPY)
def test_a_module_that_is_given_as_a_model_keeps_its_weights(make, tmp_path):
    net = make()
    before = [weight.clone() for weight in net.parameters()]
    train(tmp_path, SHORT, model=net)
    trained = load_player(tmp_path, 0, model=net)
    assert all(map(torch.equal, net.parameters(), before))
    assert all(weight.grad is None for weight in net.parameters())
    assert (weights(tmp_path)["layer.bias"] != net.layer.bias.detach().numpy()).any()
    assert (policies(trained) != policies(load_player(net, 0))).any()


def test_a_module_that_cannot_be_copied_is_refused_unless_its_model_builds_it_anew(tmp_path):
    shared = with_lock()
    for call in (lambda: load_player(shared), lambda: train(tmp_path, SHORT, model=lambda: shared)):
        with pytest.raises(GobblersError, match=r"cannot be copied.*lock"):
            call()
    assert load_player(train(tmp_path, SHORT, model=with_lock), model=with_lock).checkpoint.training


@pytest.mark.parametrize("shape", [(1, 1), (65, 3), (192, 2), (512, 4), (128, 32)])
def test_our_net_passes_the_check_against_int8_with_room_to_spare(shape):
    assert 0 < check_int8(NetShape(*shape)) < 0.025


def with_norm_layer(net, checkpoint, real=Net.__init__):
    real(net, checkpoint)
    net.stem = nn.Sequential(net.stem, nn.LayerNorm(net.shape.width))


def activation(function):
    return Net, "_rectified", lambda _, layer, inputs: function(layer(inputs))


EDITS = {
    "LayerNorm": (Net, "__init__", with_norm_layer),
    "layer_norm": activation(lambda x: functional.layer_norm(x, x.shape[1:]).relu()),
    "GELU": activation(functional.gelu),
    "leaky ReLU": activation(functional.leaky_relu),
    "ReLU6": activation(functional.relu6),
    "tanh": (network, "squash", torch.tanh),
    "features": (network.Features, "forward", lambda _, o: functional.pad(o, (0, 131))),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_our_net_is_refused_with_the_way_out(edit, refused, tmp_path, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    assert "examples/own_net.py" in refused("train", "--out", tmp_path / "run", "--preset", "smoke")
    assert not (tmp_path / "run").exists()
    with SelfPlay(SHORT) as selfplay, pytest.raises(GobblersError, match="own_net"):
        selfplay.play(Checkpoint.untrained(SHORT.net))
