"""One validator for files, flags and Python."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from helpers import VECTORS, states

from gobblers.agents import Checkpoint, NetShape, load_player
from gobblers.env import GobblersError
from gobblers.support.settings import updated
from gobblers.training import (
    PRESETS,
    LearnerSettings,
    SelfPlaySettings,
    Settings,
    load_settings,
    train,
)
from gobblers.training.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("unscored")
SMALL = """preset = "Smoke"
iterations = 2
[search]
root = "PUCT"
[learner]
Batch = 16
learning-rate = 1
"""


def stored(folder):
    return RunFolder(folder).read_record().settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file_which_overrides_its_preset(encoding, cli, tmp_path):
    (tmp_path / "a.toml").write_bytes(SMALL.replace("\n", " \r\n").encode(encoding))
    command = (
        "train",
        "--out",
        tmp_path / "run",
        "--config",
        tmp_path / "a.toml",
        "--learner.batch",
        8.0,
    )
    assert cli(*command, "--learner.optimiser", "AdamW").code == 0
    learner = {"batch": 8, "learning_rate": 1, "optimiser": "adamw"}
    wanted = updated(
        PRESETS["smoke"], {"iterations": 2, "search": {"root": "puct"}, "learner": learner}
    )
    assert stored(tmp_path / "run") == wanted
    assert load_settings(tmp_path / "a.toml").learner.batch == 16
    assert load_player(tmp_path / "run").search == wanted.search
    assert cli(*command, "--learner.optimiser", "adamw", "--resume").code == 0


def test_a_files_minutes_replace_its_presets_iterations(tmp_path):
    (tmp_path / "a.toml").write_text('preset = "smoke"\nminutes = 2')
    settings = load_settings(tmp_path / "a.toml")
    assert (PRESETS["smoke"].iterations, settings.iterations, settings.minutes) == (12, None, 2)


def test_a_run_keeps_its_preset_however_much_is_changed(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    small = {"net.width": 64, "net.blocks": 1, "selfplay.games": 8, "learner.replay": 99}
    flags = [f"--{name}={value}" for name, value in small.items()]
    for command in (["--preset", "gpu", *flags], ["--resume"]):
        said = cli("train", "--out", tmp_path, "--iterations", 1, *command).err
        assert "the gpu preset will be very slow" in said
    assert stored(tmp_path).preset == "gpu"
    assert (
        Settings(preset="gpu", seed=1) == PRESETS["gpu"].override({"seed": 1}) != Settings(seed=1)
    )


FAULTS = [
    ({"learner": {"optimizer": "muon"}}, "learner.optimizer'; did you mean learner.optimiser?"),
    ({"simulations": 8}, "did you mean selfplay.simulations?"),
    ({"selfplay": {"root": "puct"}}, "did you mean search.root?"),
    ({"learner": {"batch": 25.5}}, "learner.batch must be a valid integer, not '25.5'"),
    ({"learner": {"batch": "many"}}, "learner.batch must be a valid integer, not 'many'"),
    ({"learner": {"batch": True}}, "learner.batch must be a number"),
    ({"learner": {"optimiser": "sgd"}}, "learner.optimiser must be 'muon' or 'adamw'"),
    ({"search": {"proofs": "maybe"}}, "search.proofs must be a valid boolean"),
    ({"search": {"discount": 2}}, "search.discount must be less than or equal to 1"),
    ({"net": {"width": 0}}, "net.width must be greater than or equal to 1"),
    ({"learner": {"momentum_of_it": 1}}, "use one of learner.steps, learner.batch"),
    ({"search": {"seed": 1}}, "did you mean seed?"),
    ({"net": 3}, "unknown key 'net'"),
]


@pytest.mark.parametrize(("change", "message"), FAULTS)
def test_a_fault_is_named_alike_in_a_file_and_in_a_runs_settings(
    change, message, refused, tmp_path
):
    ((key, value),) = change.items()
    (tmp_path / "a.toml").write_text(f"{key} = {json.dumps(value)}".replace('":', '" ='))
    assert message in refused("train", "--out", tmp_path / "run", "--config", tmp_path / "a.toml")
    (tmp_path / "settings.json").write_text(json.dumps({"version": 2, "settings": change}))
    assert message in refused("train", "--out", tmp_path, "--resume")
    assert not (tmp_path / "run").exists()


def test_python_gets_the_same_checks_and_the_same_leniency():
    assert LearnerSettings(optimiser=" Muon", batch=256.0, steps=np.int64(9)) == LearnerSettings(
        batch=256
    )
    assert type(LearnerSettings(batch=256.0).batch) is int
    for make, message in [
        (lambda: LearnerSettings(optimizer="muon"), "did you mean optimiser"),
        (lambda: Settings(minutes="soon"), "minutes must be a valid number"),
        (lambda: NetShape(64.5), "valid integer"),
        (lambda: SelfPlaySettings(games=float("nan")), "games must be a finite number"),
        (lambda: train("unused", {"minuets": 1}), "did you mean minutes"),
    ]:
        with pytest.raises(GobblersError, match=message):
            make()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--learner.optimizer muon",
            "unknown flag '--learner.optimizer'; did you mean --learner.optimiser?",
        ),
        ("--no-exam --games 8", "unknown flag '--games'; did you mean --selfplay.games?"),
        ("--search.root alpha", "must be 'gumbel' or 'puct'"),
        ("--config missing.toml", "No such file"),
        ("--actors 2 --engine device", "thread engine"),
        (
            "--selfplay.random-moves 2",
            "gobblers: selfplay.random_moves must be less than or equal to 1",
        ),
        ("--seed -2", "seed must be greater than or equal to 0"),
        ("stray", "stray"),
    ],
)
def test_a_bad_flag_is_named_once(flags, message, refused, tmp_path):
    error = refused("train", "--out", tmp_path / "run", *flags.split())
    assert message in error
    assert "unrecognized" not in error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"batch": 256', '"batch": 256.0', None),
        ('"width": 64', '"width": 128', "do not fit net.width"),
        ('"replay": 2000', '"replay": 100', "do not fit learner.replay"),
        ('"muon"', '"adamw"', "do not fit learner.optimiser"),
        ('"seed": 0,', '"seed": 0,,', "not valid JSON"),
    ],
)
def test_edited_settings_resume_or_say_what_does_not_fit(
    old, new, message, smoke_run, cli, tmp_path
):
    file = shutil.copytree(smoke_run, tmp_path / "run") / "settings.json"
    file.write_text(file.read_text().replace(old, new))
    done = cli("train", "--out", tmp_path / "run", "--resume", "--iterations", 13)
    assert (done.code, message is None or message in done.err) == (message is not None, True)


@pytest.mark.filterwarnings("ignore:the run took no gradient step")
def test_the_alphazero_preset_has_none_of_our_additions_and_learns_results(tmp_path):
    preset = PRESETS["alphazero"]
    selfplay = dataclasses.replace(preset.selfplay, games=64, plies=20, simulations=8)
    settings = dataclasses.replace(preset, iterations=1, net=NetShape(64, 1), selfplay=selfplay)
    player = load_player(train(tmp_path, settings), 1)
    replay = RunFolder(tmp_path).read_state().replay
    assert {-1, 1} <= set(replay["values"].tolist()) <= {-1, 0, 1}
    visits = 8 * replay["policies"][replay["policies"] >= 0]
    assert visits == pytest.approx(np.rint(visits), abs=0.02)
    found = player.think(states(*(v["position"] for v in VECTORS)), None)
    assert (found.proven.any(), set(found.simulations)) == (False, {1})


@pytest.mark.parametrize(
    ("cores", "given", "sizes"),
    [
        (2, {}, (1024, 9, 3072, 300_000)),
        (8, {}, (4096, 18, 6144, 600_000)),
        (16, {"preset": "default"}, (8192, 24, 9216, 900_000)),
        (16, {"selfplay.games": 1024}, (1024, 9, 3072, 300_000)),
        (16, {"preset": "smoke"}, (128, 4, 256, 2000)),
    ],
)
def test_the_default_iteration_grows_with_the_cores(cores, given, sizes, tmp_path, monkeypatch):
    def stored():
        found = RunFolder(tmp_path).read_record().settings
        return found.selfplay.games, found.learner.steps, found.learner.batch, found.learner.replay

    monkeypatch.setattr("gobblers.support.devices.cpu_count", lambda: cores)
    small = {"iterations": 2, "selfplay.simulations": 1, "net.width": 8, "device": "cpu"}
    history = Checkpoint.load(train(tmp_path, given | small)).training
    assert stored() == sizes
    assert f"--selfplay.games {sizes[0]}" in history["command"] or given == {"preset": "smoke"}
    monkeypatch.setattr("gobblers.support.devices.cpu_count", lambda: 4)
    train(tmp_path, given | small, resume="auto")  # as a job that is requeued on another machine
    assert stored() == sizes
