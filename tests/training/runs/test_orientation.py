"""Which orientation a user's model trains and plays in."""

import shutil

import numpy as np
import onnxruntime
import own_nets
import pytest
import torch
from helpers import OWN, ROOT, random_states

from gobblers.agents import Checkpoint, load_player
from gobblers.agents.players import evaluator_of
from gobblers.env import ACTION_IMAGE, images, observe
from gobblers.env.rules import BOARD
from gobblers.env.symmetry import symmetry_classes
from gobblers.training import PRESETS, default_loss, train
from gobblers.training.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("unscored")
SHORT = PRESETS["smoke"].override({"iterations": 2})
ALL_EIGHT = SHORT.override({"selfplay.canonical": False})
UNSYMMETRIC = next(row for row in images(random_states(50)) if len(set(row)) == 8)


def orientations(folder):
    """Whether the net, the run's settings and its samples are canonical."""
    run = RunFolder(folder)
    states = run.read_state().replay["states"]
    return {
        Checkpoint.load(run.latest).canonical,
        run.read_record().settings.selfplay.canonical,
        bool((symmetry_classes(states) == states & BOARD).all()),
    }


def is_symmetric(logits, values):
    upright = np.take_along_axis(logits, ACTION_IMAGE, 1)
    return np.allclose(upright, upright[0], atol=1e-4) and np.allclose(values, values[0], atol=1e-4)


@pytest.mark.parametrize(("settings", "wanted"), [(SHORT, True), (ALL_EIGHT, False)])
def test_a_new_run_is_canonical_unless_told_not_and_its_batches_come_turned(
    settings, wanted, tmp_path
):
    def loss(outputs, batch):
        states = batch.states.numpy()
        turned.append(bool((symmetry_classes(states) == states & BOARD).all()))
        assert torch.equal(batch.observations, torch.tensor(observe(states)))
        return default_loss(outputs, batch)

    turned = []
    latest = train(tmp_path, settings, model=own_nets.Conv, loss=loss)
    assert orientations(tmp_path) == set(turned) == {wanted}
    evaluator = evaluator_of(Checkpoint.load(latest, own_nets.Conv))
    assert is_symmetric(*evaluator(UNSYMMETRIC)) == wanted


@pytest.mark.extended
def test_its_export_is_canonical_too(model_run, tmp_path, cli):
    file = tmp_path / "net.onnx"
    assert cli("export", model_run, "--onnx", file, "--model", f"{OWN}:Conv").code == 0
    session = onnxruntime.InferenceSession(file)
    assert is_symmetric(*session.run(None, {"observations": observe(UNSYMMETRIC)}))


@pytest.mark.parametrize(("settings", "wanted"), [(SHORT, True), (ALL_EIGHT, False)])
def test_a_warm_start_keeps_its_nets_orientation(settings, wanted, tmp_path, capsys):
    first = train(tmp_path / "first", settings, model=own_nets.Conv)
    for length in (2, 3):
        longer = SHORT.override({"iterations": length})
        train(tmp_path / "next", longer, model=own_nets.Conv, init=first, resume="auto")
        assert orientations(tmp_path / "next") == {wanted}
    assert ("learned in all 8 orientations" in capsys.readouterr().err) != wanted


def test_a_bare_module_in_memory_is_never_turned(tmp_path):
    module = own_nets.Conv().eval()
    module(torch.zeros(2, 61))
    assert not load_player(module).checkpoint.canonical
    train(tmp_path, SHORT, init=module)
    assert orientations(tmp_path) == {False}


def test_an_earlier_releases_run_goes_on_in_all_eight_whatever_its_settings_say(tmp_path):
    stored = shutil.copytree(ROOT / "tests/formats/v4", tmp_path / "v4")
    folder = stored / "model-run"
    assert '"canonical": true' in (folder / "settings.json").read_text()
    command = Checkpoint.load(folder / "latest.safetensors").training["command"]
    assert "--selfplay.no-canonical --model" in command
    settings = RunFolder(folder).read_record().settings
    for length in (4, 5):  # the second finds the settings in today's format
        as_then = settings.override({"selfplay.canonical": True, "iterations": length})
        model = f"py:{stored / 'recipe.py'}:model"
        train(folder, as_then, resume=True, model=model, loss=default_loss)
        assert orientations(folder) == {False}
