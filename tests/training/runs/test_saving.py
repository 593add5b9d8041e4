"""Saves that are written in the background."""

import errno
import threading

import numpy as np
import pytest
from helpers import saved_arrays

from gobblers.env import GobblersError
from gobblers.training import PRESETS, train
from gobblers.training.runs import folder, run
from gobblers.training.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("unscored")
SMOKE = PRESETS["smoke"]
REAL_SAVE = RunFolder.save


def save_after(iteration, patch):
    """A hook that lets a run save after that iteration alone, before its last save."""

    def hook(report):
        patch.setattr(run, "SECONDS_BETWEEN_SAVES", 0 if report.iteration == iteration else 10**9)
        if report.iteration == SMOKE.iterations - 1:
            nearly_over.set()

    nearly_over = threading.Event()
    return hook, nearly_over


def test_training_goes_on_during_a_save_which_holds_the_state_that_it_began_with(
    tmp_path, monkeypatch
):
    def slow_save(self, *arguments):
        assert nearly_over.wait(120)
        REAL_SAVE(self, *arguments)
        stored.append((self.read_state().tally.iteration, saved_arrays(self.path)))

    def stop_after_3(report):
        return report.iteration == 3

    train(tmp_path / "stopped", SMOKE, on_iteration=stop_after_3)
    stored = []
    hook, nearly_over = save_after(3, monkeypatch)
    monkeypatch.setattr(RunFolder, "save", slow_save)
    train(tmp_path / "run", SMOKE, on_iteration=hook)
    assert [iteration for iteration, _ in stored] == [3, SMOKE.iterations]
    np.testing.assert_equal(stored[0][1], saved_arrays(tmp_path / "stopped"))


@pytest.mark.parametrize("iteration", [2, None])
def test_a_failed_save_stops_the_run_even_if_it_is_the_last(iteration, tmp_path, monkeypatch):
    def full(path, *_):
        with folder.files.writing(path):
            raise OSError(errno.ENOSPC, "No space left on device")

    hook, _ = save_after(iteration, monkeypatch)
    monkeypatch.setattr(folder, "write_tensors", full)
    with pytest.raises(GobblersError, match=r"state\.safetensors.*No space left"):
        train(
            tmp_path, SMOKE.override({"iterations": 10**6 if iteration else 3}), on_iteration=hook
        )


def test_a_run_that_fails_waits_for_the_save_under_way(tmp_path, monkeypatch):
    def slow_save(self, *arguments):
        assert has_failed.wait(120)
        REAL_SAVE(self, *arguments)

    def schedule(progress):
        if progress > 0.5:
            has_failed.set()
            raise KeyError("a bug")
        return 1

    has_failed = threading.Event()
    hook, _ = save_after(3, monkeypatch)
    monkeypatch.setattr(RunFolder, "save", slow_save)
    with pytest.raises(KeyError, match="a bug"):
        train(tmp_path, SMOKE, on_iteration=hook, schedule=schedule)
    assert RunFolder(tmp_path).read_state().tally.iteration == 3
