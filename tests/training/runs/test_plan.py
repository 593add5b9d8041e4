"""What a run starts from, and which folders and changes it accepts."""

import dataclasses
import shlex
import shutil

import numpy as np
import own_nets
import pytest
from helpers import OWN, ROOT, TRAINED, copy_source, python_with, weights

from gobblers.agents import Checkpoint
from gobblers.env import GobblersError
from gobblers.training import PRESETS, Settings, read_curves, snapshots, train
from gobblers.training.evaluation import calibrate
from gobblers.training.recipe import Recipe
from gobblers.training.runs.folder import Record
from gobblers.training.runs.plan import Asked, Earlier, make_plan
from gobblers.training.runs.provenance import provenance_here

SHORT = PRESETS["smoke"].override({"iterations": 2})
APPLE_DOUBLE = bytes([0, 5, 22, 7, 0, 2]).ljust(4096, b"\0")


def test_a_plan_follows_from_its_arguments_alone(untrained, capsys):
    now = provenance_here()
    asked = Asked(
        SHORT,
        Recipe(),
        {"loss": "new"},
        untrained,
        is_warm=False,
        accepts_edits=True,
        provenance=now,
    )
    earlier = Earlier(
        "'run'", Record(SHORT, {"loss": "old"}, made_by=(now,)), True, True, init=None
    )
    plan = make_plan(asked, earlier)
    assert (plan.record, plan.resumes) == (
        Record(SHORT, {"loss": "new"}, edited=True, made_by=(now,)),
        True,
    )
    assert (len(plan.warnings), capsys.readouterr().err) == (1, "")
    assert make_plan(asked, None).warnings == []
    with pytest.raises(GobblersError, match="the code of the loss has changed"):
        make_plan(dataclasses.replace(asked, accepts_edits=False), earlier)


def test_the_arguments_beside_a_preset_change_it_as_an_override_does():
    timed = Settings(preset="smoke", minutes=2)
    assert (timed.iterations, timed.share_spent(12, 60)) == (None, 0.5)
    smaller = Settings(preset="smoke", learner={"batch": 8})
    assert smaller == PRESETS["smoke"].override({"learner.batch": 8})
    with pytest.raises(GobblersError, match="in minutes or in iterations, not both"):
        Settings(preset="smoke", minutes=2, iterations=3)


@pytest.mark.parametrize("resume", ["--auto-resume", "--resume"])
def test_a_resume_takes_its_own_init_again_and_refuses_another(resume, cli, refused, tmp_path):
    train(tmp_path, SHORT, init="tier:6")
    command, before = ("train", "--out", tmp_path, resume, "--iterations", 3), weights(tmp_path)
    for other in ("tier:1", TRAINED):
        assert "was started from another net; leave --init out" in refused(
            *command, "--init", other
        )
    np.testing.assert_equal(weights(tmp_path), before)
    assert cli(*command, "--init", "tier:6").code == 0


@pytest.mark.parametrize(
    "own", [{"init": TRAINED}, {"model": own_nets.Conv}], ids=["init", "model"]
)
def test_the_stored_command_of_a_run_that_brings_its_own_shape_runs(own, cli, tmp_path):
    latest = train(tmp_path / "first", SHORT.override({"net.width": 8}), **own)
    given = {"DIR": tmp_path / "again", "NET": TRAINED, "MODEL": f"{OWN}:Conv"}
    words = shlex.split(Checkpoint.load(latest).training["command"])
    assert cli(*(given.get(word, word) for word in words[1:])).code == 0
    np.testing.assert_equal(weights(tmp_path / "again"), weights(tmp_path / "first"))


def test_so_does_the_one_that_the_last_release_stored():
    stored = Checkpoint.load(ROOT / "tests/formats/v4/warm-run/latest.safetensors").training
    assert ("--net." in stored["command"], stored["command"][-10:]) == (False, "--init NET")
    assert "--net.width 16" in stored["init"]["command"]


def test_hidden_files_are_no_snapshots_and_no_curves(smoke_run, tmp_path):
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    for file in list(folder.rglob("*")):
        file.with_name(f"._{file.name}").write_bytes(APPLE_DOUBLE)
    assert [path.name for path in snapshots(folder)] == [p.name for p in snapshots(smoke_run)]
    np.testing.assert_equal(read_curves(folder), read_curves(smoke_run))
    assert len(calibrate(folder, chances=[95], games=2).tiers) == 1
    train(folder, {"iterations": 13}, resume=True)
    assert read_curves(folder)["loss/policy"][0].tolist() == list(range(2, 14))


def test_a_folder_that_looks_empty_is_and_one_that_is_not_says_why(refused, tmp_path):
    for name in (".DS_Store", "._notes", "Thumbs.db", "desktop.ini"):
        (tmp_path / name).write_bytes(APPLE_DOUBLE)
    (tmp_path / ".ipynb_checkpoints").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not empty: it holds 'notes.txt'" in refused("train", "--out", tmp_path)
    (tmp_path / "notes.txt").unlink()
    assert train(tmp_path, SHORT).exists()
    assert (tmp_path / ".DS_Store").read_bytes() == APPLE_DOUBLE


def test_under_other_features_an_old_run_and_every_old_net_are_refused(
    smoke_run, refused, tmp_path, monkeypatch
):
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    before = (folder / "latest.safetensors").read_bytes()
    monkeypatch.setattr("gobblers.agents.checkpoint.FEATURE_SET", "mine")
    wanted = "learned the features 'stacks-lines-trays', and this Gobblers has 'mine'"
    assert wanted in refused("train", "--out", folder, "--resume", "--iterations", 13)
    assert wanted in refused("move", "--player", TRAINED)  # which does not name its features
    assert (folder / "latest.safetensors").read_bytes() == before


@pytest.mark.extended
def test_with_the_feature_set_renamed_a_run_trains_and_resumes(tmp_path):
    source = copy_source(tmp_path / "source")
    file = source / "agents/features.py"
    file.write_text(file.read_text().replace('"stacks-lines-trays"', '"mine"'))
    for flags in (("--preset", "smoke", "--iterations", 2), ("--resume", "--iterations", 3)):
        python_with("-m", "gobblers", "train", "--out", "run", *flags, path=source)
    curves = read_curves(tmp_path / "run")
    assert (len(curves["score/lookahead:2"][0]), "score/tier:6" in curves) == (3, False)
