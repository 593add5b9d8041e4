import dataclasses
import errno
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import GOBBLERS, saved_arrays, wait_until, weights

from gobblers.agents import Checkpoint
from gobblers.env import GobblersError
from gobblers.training import PRESETS, learner, read_curves, snapshots, train
from gobblers.training.replay import Replay
from gobblers.training.runs import examiner, reporting, run, stop
from gobblers.training.runs.curves import Curves
from gobblers.training.runs.folder import RunFolder

SMOKE = PRESETS["smoke"]


class Killed(BaseException):
    """Ends a run with no chance to save."""


def assert_same_run(folder, reference):
    np.testing.assert_equal(weights(folder), weights(reference))
    np.testing.assert_equal(saved_arrays(folder), saved_arrays(reference))
    assert [p.name for p in snapshots(folder)] == [p.name for p in snapshots(reference)]
    for steps, _ in read_curves(folder).values():
        assert (np.diff(steps) > 0).all()
    assert read_curves(folder)["score/random"][0].tolist() == [
        int(p.stem) for p in snapshots(folder)
    ]


@pytest.fixture
def saves_often(monkeypatch):
    monkeypatch.setattr(run, "SECONDS_BETWEEN_SAVES", 0)


def fail_at(patch, owner, name, call, failure):
    """Make one call of a function do something else first."""
    original, calls = getattr(owner, name), []

    def replacement(*arguments, **options):
        calls.append(None)
        if len(calls) == call:
            failure()
        return original(*arguments, **options)

    patch.setattr(owner, name, replacement)


def raiser(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize("write", [1, 2, 3, 4, 5, 12, 13, 26])
@pytest.mark.extended
def test_a_run_killed_at_any_write_resumes_to_the_same_weights(
    write, smoke_run, tmp_path, saves_often, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        fail_at(patch, os, "fsync", write, raiser(Killed))
        train(tmp_path / "run", SMOKE)
    train(tmp_path / "run", SMOKE, resume=write > 1)
    assert_same_run(tmp_path / "run", smoke_run)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
@pytest.mark.extended
def test_a_signal_saves_and_gives_its_status(
    number, smoke_run, tmp_path, cli, monkeypatch, request
):
    heard = signal.signal(number, signal.SIG_DFL)  # nohup may have had it ignored
    request.addfinalizer(lambda: signal.signal(number, heard))
    with monkeypatch.context() as patch:
        fail_at(patch, reporting, "self_play_scalars", 5, lambda: signal.raise_signal(number))
        stopped = cli("train", "--out", tmp_path / "run", "--preset", "smoke")
    assert (stopped.code, "Continue it" in stopped.err) == (128 + number, True)
    assert "saved after 5 iterations" in stopped.err
    assert cli("train", "--out", tmp_path / "run", "--resume").code == 0
    assert_same_run(tmp_path / "run", smoke_run)
    assert read_curves(tmp_path / "run")["seconds/trained"][0].tolist() == list(range(1, 13))


@pytest.mark.extended
def test_a_real_kill_leaves_no_lock_and_the_time_kept_counts(tmp_path, refused, cli):
    folder = tmp_path / "run"
    command = [*GOBBLERS, "train", "--out", folder, "--preset", "smoke", "--minutes", "30"]
    with subprocess.Popen(command) as trainer:
        try:
            wait_until((folder / "settings.json").exists)
            assert "another trainer" in refused("train", "--out", folder, "--resume")
            wait_until((folder / "state.safetensors").exists)
        finally:
            trainer.kill()
    kept = RunFolder(folder).read_state().tally
    assert kept.seconds > 1
    assert (
        cli("train", "--out", folder, "--resume", "--minutes", kept.seconds / 60 + 1e-6).code == 0
    )
    assert RunFolder(folder).read_state().tally.iteration == kept.iteration + 1
    assert not list(folder.rglob("*.unfinished"))


@pytest.mark.extended
def test_a_full_disk_stops_the_run_and_leaves_the_last_good_state(
    smoke_run, tmp_path, saves_often, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(GobblersError, match="No space left"):
        fail_at(patch, os, "fsync", 13, raiser(OSError(errno.ENOSPC, "No space left on device")))
        train(tmp_path / "run", SMOKE)
    assert RunFolder(tmp_path / "run").read_state().tally.iteration == 3
    train(tmp_path / "run", resume=True)
    assert_same_run(tmp_path / "run", smoke_run)


@pytest.mark.extended
def test_a_nan_loss_stops_the_run_and_leaves_the_last_good_state(
    smoke_run, tmp_path, saves_often, monkeypatch
):
    def spoiled(outputs, batch, real=learner.default_loss):
        return real(outputs, batch) | (
            {"nan": torch.tensor(torch.nan)} if batch.progress > 0.4 else {}
        )

    with monkeypatch.context() as patch, pytest.raises(GobblersError, match="loss became NaN"):
        patch.setattr(learner, "default_loss", spoiled)
        train(tmp_path / "run", SMOKE)
    train(tmp_path / "run", resume=True)
    assert_same_run(tmp_path / "run", smoke_run)


def test_out_never_overwrites(smoke_run, tmp_path, refused):
    before = {path: path.read_bytes() for path in smoke_run.rglob("*") if path.is_file()}
    assert "--resume" in refused("train", "--out", smoke_run, "--preset", "smoke")
    assert "--seed cannot change" in refused("train", "--out", smoke_run, "--resume", "--seed", 5)
    assert before == {path: path.read_bytes() for path in before}
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in refused("train", "--out", tmp_path)
    assert "cannot write" in refused("train", "--out", tmp_path / "notes.txt")
    assert "no run" in refused("train", "--out", tmp_path / "other", "--resume")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_finished_run_can_be_extended(smoke_run, tmp_path):
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    latest = train(folder, dataclasses.replace(SMOKE, iterations=14), resume=True)
    assert Checkpoint.load(latest).training["iteration"] == 14


def test_a_damaged_or_newer_run_is_refused_and_kept(smoke_run, tmp_path, refused):
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    (folder / "state.safetensors").write_bytes(b"half")
    assert "damaged" in refused("train", "--out", folder, "--resume")
    assert (folder / "state.safetensors").read_bytes() == b"half"
    (folder / "settings.json").write_text(json.dumps({"version": 99}))
    assert "version 99" in refused("train", "--out", folder, "--resume")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("also", [[], ["tensorboard"], ["tensorboard", "latest.safetensors"]])
def test_a_run_without_its_state_is_never_restarted_over_its_nets(
    also, smoke_run, tmp_path, refused
):
    ignored = shutil.ignore_patterns("state.safetensors", *also)
    folder = shutil.copytree(smoke_run, tmp_path / "run", ignore=ignored)
    before = contents(folder)
    assert "--init" in refused("train", "--out", folder, "--resume", "--iterations", 2)
    assert "already holds a run" in refused("train", "--out", folder, "--preset", "smoke")
    assert contents(folder) == before


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:999])]
)
def test_resume_writes_a_lost_latest_net_again(damage, smoke_run, tmp_path, cli):
    folder = shutil.copytree(smoke_run, tmp_path / "run")
    damage(folder / "latest.safetensors")
    assert cli("train", "--out", folder, "--resume").code == 0
    assert (folder / "latest.safetensors").read_bytes() == (
        smoke_run / "latest.safetensors"
    ).read_bytes()


@pytest.mark.parametrize(
    "again",
    [
        ("--preset", "smoke"),
        ("--resume", "--preset", "smoke"),
        ("--resume", "--selfplay.games", 8, "--net.width", 64),
    ],
)
def test_a_run_that_failed_before_its_first_iteration_leaves_a_usable_folder(
    again, cli, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        fail_at(patch, Replay, "__init__", 1, raiser(MemoryError))
        assert cli("train", "--out", tmp_path / "run").code == 1
    assert cli("train", "--out", tmp_path / "run", *again, "--iterations", 2).code == 0
    assert Checkpoint.load(tmp_path / "run/latest.safetensors").shape.width == 64


def test_resume_refuses_a_preset_that_conflicts_and_takes_the_original_command(
    cli, refused, tmp_path
):
    # Its flags leave it nearer to the smoke preset than to the one that it names.
    flags = (
        "--net.width 64 --net.blocks 1 --selfplay.games 128 --selfplay.plies 4 --learner.batch 256"
    )
    command = (
        "train",
        "--out",
        tmp_path,
        *f"--preset default {flags} --seed 3 --iterations 2".split(),
    )
    assert cli(*command).code == cli(*command, "--resume").code == 0
    (tmp_path / "long.toml").write_text('preset = "long"')
    for conflict in (
        ("--preset", "long"),
        ("--config", tmp_path / "long.toml"),
    ):
        assert "cannot change" in refused("train", "--out", tmp_path, "--resume", *conflict)
    assert cli("train", "--out", tmp_path, "--resume", "--preset", "default").code == 0
    assert cli("train", "--out", tmp_path, "--resume", "--iterations", 3).code == 0
    assert (
        "--preset default" in Checkpoint.load(tmp_path / "latest.safetensors").training["command"]
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--selfplay.plies 1000 --selfplay.simulations 100000",
        "--selfplay.plies 1000 --selfplay.simulations 100000 --engine device",
        "--selfplay.plies 1 --learner.steps 100000 --learner.batch 20000 --iterations 2",
    ],
)
@pytest.mark.extended
def test_one_signal_stops_an_iteration_that_would_take_hours(flags, tmp_path):
    command = [*GOBBLERS, "train", "--out", tmp_path, "--device", "cpu", *flags.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            next(line for line in trainer.stderr if "Learning on" in line)
            time.sleep(2)
            trainer.terminate()
            assert (trainer.wait(60), "Stopped" in trainer.stderr.read()) == (143, True)
        finally:
            trainer.kill()


@pytest.mark.parametrize(
    ("step", "iterations"), [pytest.param(2, 1, marks=pytest.mark.extended), (15, 4)]
)
def test_a_signal_within_an_iteration_saves_the_one_before_exactly(
    step, iterations, smoke_run, tmp_path, cli, monkeypatch
):
    with monkeypatch.context() as patch:
        fail_at(patch, Replay, "sample", step, lambda: signal.raise_signal(signal.SIGTERM))
        stopped = cli("train", "--out", tmp_path, "--preset", "smoke")
    assert f"saved after {iterations} iterations" in stopped.err
    train(tmp_path, resume=True)
    assert_same_run(tmp_path, smoke_run)


def test_a_second_ctrl_c_stops_at_once(monkeypatch):
    monkeypatch.setattr(stop, "_PATIENCE_SECONDS", -1)
    with (request := stop.StopRequest()).listening():
        signal.raise_signal(signal.SIGINT)
        assert request.heard
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_a_hang_up_that_nohup_ignores_stays_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with (request := stop.StopRequest()).listening():
        signal.raise_signal(signal.SIGHUP)
    signal.signal(signal.SIGHUP, before)
    assert not request.heard


@pytest.mark.parametrize("iteration", [3, pytest.param(12, marks=pytest.mark.extended)])
def test_a_stop_gives_up_an_endless_exam_and_a_resume_measures_what_was_waiting(
    iteration, smoke_run, tmp_path, cli, monkeypatch
):
    def exam(player, **_):
        nonlocal exams
        if (exams := exams + 1) == 2 * [int(p.stem) for p in snapshots(smoke_run)].index(
            iteration
        ) + 1:
            os.kill(os.getpid(), signal.SIGTERM)
            while True:  # until the player gives up
                player.choose(np.zeros(1, np.int64), None)
        return SimpleNamespace(mistakes=SimpleNamespace(rate=0.5))

    exams = 0
    monkeypatch.setattr(examiner, "exam", exam)
    monkeypatch.setattr(run, "exam_positions", list)
    stopped = cli("train", "--out", tmp_path, "--preset", "smoke", "--exam")
    assert (stopped.code, f"after {iteration} iterations" in stopped.err) == (143, True)
    assert iteration not in read_curves(tmp_path)["score/random"][0]
    assert cli("train", "--out", tmp_path, "--resume").code == 0
    assert_same_run(tmp_path, smoke_run)
    assert len(read_curves(tmp_path)["exam/mistakes"][0]) == len(snapshots(tmp_path))


HOLDER = """
import errno, fcntl, pathlib, sys
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = flock
from gobblers.support.files import claimed
with claimed(pathlib.Path(sys.argv[1]), "a test"):
    print("held", flush=True)
    input()
"""


@pytest.mark.filterwarnings("ignore:.*flock")
def test_without_flock_a_living_job_is_named_by_its_lock_and_a_killed_one_locks_nobody_out(
    smoke_run, tmp_path, cli, monkeypatch
):
    folder = shutil.copytree(smoke_run, tmp_path / "run", ignore=shutil.ignore_patterns(".lock"))
    monkeypatch.setattr("gobblers.support.files._SECONDS_FOR_A_TURN", 0.1)
    missing = OSError(errno.ENOSYS, "Function not implemented")
    monkeypatch.setattr(fcntl, "flock", lambda *_: raiser(missing)())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, folder], **pipes) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            done = cli("train", "--out", folder, "--resume")
            assert (done.code, f"{os.sep}.lock" in done.err) == (1, True)
        finally:
            holder.kill()
    done = cli("train", "--out", folder, "--resume")
    assert done.code == 0, done.err
    assert ".json.lock'; if none does, delete it" in done.err  # the picture's, which was copied


def test_curves_are_read_in_the_order_in_which_their_files_were_begun(tmp_path):
    folder = tmp_path / "tensorboard"
    for iteration, count in enumerate((9, 10)):  # a process counts its files, within one second
        written = Curves(tmp_path / str(count), iteration)
        written.add(iteration + 1, {"loss": count})
        written.close()
        (file,) = (tmp_path / str(count)).iterdir()
        folder.mkdir(exist_ok=True)
        file.rename(folder / f"events.out.tfevents.1700000000.host.77.{count}")
    np.testing.assert_equal(read_curves(tmp_path)["loss"], ([1, 2], [9, 10]))
