"""Choosing a device and a preset, on machines that are only pretended."""

import re
import sys

import pytest
import torch

from gobblers import cuda_install as recipes
from gobblers import devices as trouble
from gobblers.devices import compiler_trouble, pick_device
from gobblers.env import GobblersError
from gobblers.training import PRESETS, run, train
from gobblers.training.folder import RunFolder
from gobblers.training.plan import check_startable

NO_CODE = RuntimeError("CUDA error: no kernel image is available for execution on the device")
CUDA = torch.device("cuda:0")


def pretend(patch, cards=0, card=(9, 0), built="13.0", driver=(13, 0), error=None, system="linux"):
    """Stand in for what torch and the driver say of the machine."""
    patch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    patch.setattr(torch.cuda, "device_count", lambda: cards)
    patch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    patch.setattr(torch.backends.mps, "is_available", lambda: system == "darwin")
    patch.setattr(torch.version, "cuda", built)
    patch.setattr(
        trouble, "sys", type("sys", (), {"platform": system, "executable": sys.executable})
    )
    patch.setattr(trouble, "trial_failure", lambda _: error)
    patch.setattr(trouble, "find_spec", lambda _: True)
    patch.setattr(recipes, "card_capability", lambda _: card if driver else None)
    for module in (recipes, _devices):
        patch.setattr(module, "driver_version", lambda: driver)


def test_auto_takes_cuda_but_not_mps_and_a_number_is_honoured(monkeypatch):
    pretend(monkeypatch, cards=2)
    names = (" Auto", "cuda", "CUDA:1")
    assert [str(pick_device(name)) for name in names] == ["cuda:0", "cuda:0", "cuda:1"]
    pretend(monkeypatch, system="darwin")
    assert [pick_device(name).type for name in ("auto", "mps")] == ["cpu", "mps"]


def test_the_trial_is_a_real_operation():
    assert trouble.trial_failure(torch.device("cpu")) is None
    assert trouble.trial_failure(torch.device("meta")) is not None


@pytest.mark.parametrize(
    "command",
    [("train", "--out"), ("evaluate", "champion", "--mistakes"), ("tiers", "run", "--out")],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize(
    ("device", "cause"), [("cuda:99", "not available"), ("tpu", "unknown device")]
)
def test_a_missing_device_is_refused_before_any_work(command, device, cause, refused, tmp_path):
    assert cause in refused(*command, tmp_path / "out", "--device", device)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("machine", "cause", "remedy"),
    [
        ({"driver": None}, "no NVIDIA driver", "580"),
        ({"built": None}, "torch is a CPU build", r"venv .venv-gpu && .*install '.\[cuda]'"),
        ({"built": None, "system": "win32"}, "CPU build", r"whl/cu130 && .*cuda].*toolkit==13.0"),
        ({"built": None, "driver": (12, 6)}, "CPU build", r"cuda12]' torch==2.10.0"),
        ({"driver": (12, 4)}, "the driver is too old", r"venv.*cuda12]' torch==2.10.0"),
        ({"driver": (11, 8)}, "the driver is too old", r"580 or later$"),
        ({"system": "darwin", "built": None, "driver": None}, "macOS has no CUDA", "CPU$"),
        ({}, "shows no GPU", "CUDA_VISIBLE_DEVICES"),
        ({"cards": 1, "card": (6, 1), "error": NO_CODE}, "sm_61", "2.13.0 .*whl/cu126"),
        ({"cards": 1, "card": (7, 0), "error": NO_CODE}, "sm_70", "cuda12]' torch==2.10.0"),
        ({"cards": 1, "card": (12, 0), "built": "12.6", "error": NO_CODE}, "sm_120", r"cuda]'$"),
        (
            {"cards": 1, "card": (12, 0), "driver": (12, 8), "error": NO_CODE},
            "sm_120",
            "580.*cuda]",
        ),
        ({"cards": 1, "error": RuntimeError("CUDA error: device busy")}, "busy", "nvidia-smi"),
    ],
)
def test_the_gpu_preset_says_why_there_is_no_gpu(machine, cause, remedy, monkeypatch, capsys):
    pretend(monkeypatch, **machine)
    assert pick_device("auto").type == "cpu"
    check_startable(PRESETS["default"].override({"device": "cpu"}), None)
    assert capsys.readouterr().err == ""
    check_startable(PRESETS["gpu"], None)
    assert re.fullmatch(f"WARNING.*{cause}.*{remedy}.*\n", capsys.readouterr().err)
    with pytest.raises(GobblersError, match=cause):
        pick_device("cuda")


@pytest.mark.parametrize(
    ("built", "version", "remedy"),
    [
        ("12.8", "2.11.0+cu128", r"install '.\[cuda12]' 'cuda-toolkit==12.8.\*'$"),
        ("13.0", "2.13.0", r"install '.\[cuda]' 'cuda-toolkit==13.0.\*'$"),
        ("13.0", "2.9.1+cu130", "venv"),
    ],
)
def test_a_missing_compiler_is_to_be_the_one_of_torchs_cuda(built, version, remedy, monkeypatch):
    pretend(monkeypatch, cards=1, built=built)
    assert compiler_trouble(CUDA) is None
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    monkeypatch.setattr(trouble, "find_spec", lambda _: None)
    assert re.search(remedy, compiler_trouble(CUDA).remedy)


class Started(BaseException):
    """A run has been set up in its folder."""


@pytest.mark.parametrize(
    ("machine", "flags", "preset"),
    [
        ({"cards": 1}, "", "gpu"),
        ({"cards": 1}, None, "gpu"),
        ({"cards": 2}, "--device cuda:1 --minutes 1", "gpu"),
        ({"cards": 1}, "--preset default", "default"),
        ({"cards": 1}, "--config default.toml", "default"),
        ({"cards": 1}, "--device cpu", "default"),
        ({"cards": 1}, "--engine threads", "default"),
        ({"cards": 1}, "--actors 1", "default"),
        ({"cards": 1, "card": (6, 1)}, "", "default"),
        ({"cards": 1, "error": NO_CODE}, "", "default"),
        ({"driver": None}, None, "default"),
    ],
)
def test_a_run_that_names_no_preset_takes_gpu_where_self_play_can_run_there(
    machine, flags, preset, cli, tmp_path, monkeypatch, capsys
):
    def started(*_):
        raise Started

    pretend(monkeypatch, **machine)
    monkeypatch.setattr(run, "open_run", started)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "default.toml").write_text('preset = "default"')
    with pytest.raises(Started):
        train("run") if flags is None else cli("train", "--out", "run", *flags.split())
    stored = RunFolder("run").read_record().settings
    assert (stored.selfplay, stored.learner) == (PRESETS[preset].selfplay, PRESETS[preset].learner)
    assert stored.minutes == (1 if "--minutes" in (flags or "") else PRESETS[preset].minutes)
    assert ("takes the gpu preset" in capsys.readouterr().err) == (preset == "gpu")
