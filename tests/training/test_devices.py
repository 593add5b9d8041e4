import pytest
import torch

from gobblers.support.devices import share_cores

pytestmark = pytest.mark.usefixtures("unscored")


def test_self_play_gets_every_core_that_the_learner_does_not_need(monkeypatch):
    def shares(count, device):
        monkeypatch.setattr("gobblers.support.devices.cpu_count", lambda: count)
        return share_cores(torch.device(device))

    assert [shares(count, "cpu") for count in (1, 2, 3, 64)] == [(1, 1), (1, 1), (1, 2), (8, 56)]
    assert shares(16, "cuda") == shares(16, "mps") == (1, 16)


@pytest.mark.extended
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUBLAS_STATUS_ALLOC_FAILED"),
        RuntimeError("[2] CUDA_ERROR_OUT_OF_MEMORY"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
@pytest.mark.parametrize(
    ("place", "flag"),
    [
        ("replay.Replay.__init__", "--learner.replay"),
        ("learner.Learner._gradient_step", "--learner.batch"),
        ("selfplay.arrays.allocate_trees", "--selfplay.batch"),
    ],
)
def test_running_out_of_memory_names_the_setting_to_lower(
    error, place, flag, cli, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(f"gobblers.training.{place}", fail)
    done = cli("train", "--out", tmp_path / "run", "--preset", "smoke")
    assert done.code == 1
    assert f"lower {flag}" in done.err.splitlines()[-1]
