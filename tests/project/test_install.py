"""What `make` installs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT

from tools import install


def having(monkeypatch, **versions):
    monkeypatch.setattr(install, "_installed", lambda name: versions.get(name.replace("-", "_")))


def test_playing_installs_everything_but_what_training_needs():
    needed, project = install.installs(["light", "web"])
    names = set(map(install._name, needed))
    assert {"numba", "flask"} <= names
    assert not {"torch", "tensorboard"} & names
    assert "--no-deps" in project


def test_a_torch_of_the_users_own_is_kept_and_gets_its_own_cuda(monkeypatch):
    having(monkeypatch)
    assert {"torch==2.13.0", "cuda-toolkit==13.0.3"} <= set(install.pins())
    assert install.installs(["web", "gpu"])[0][1].endswith("[web,cuda]")
    having(monkeypatch, torch="2.8.0+cu126", nvidia_cuda_runtime_cu12="12.6.77")
    assert [pin for pin in install.pins() if pin.startswith(("torch=", "cuda-"))] == [
        "torch==2.8.0+cu126"
    ]
    assert install.installs(["gpu"])[0][1].endswith("[cuda12]")
    for versions, extra in [
        ({"torch": "2.13.0+cu126"}, "[cuda12]"),
        ({"torch": "2.8.0", "nvidia_cuda_runtime_cu12": "12.8.90"}, "[cuda12]"),
        ({"torch": "2.13.0+cu130", "nvidia_cuda_runtime_cu12": "12.8.90"}, "[cuda]"),
    ]:
        having(monkeypatch, **versions)
        assert install.installs(["gpu"])[0][1].endswith(extra)


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    env = {"PATH": f"{tmp_path}:{Path(shutil.which('make')).parent}"}
    return lambda *words: subprocess.run(
        ["make", *words], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
    )


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def test_make_train_adds_the_cuda_compiler_where_there_is_a_driver(make, tmp_path):
    script(tmp_path / "nvidia-smi", "#!/bin/sh\n")
    assert "install.py web plot gpu" in make("--dry-run", "train").stdout
    assert "install.py light web" in make("--dry-run", "play").stdout


def test_make_refuses_an_old_python_before_it_creates_anything(make, tmp_path):
    script(
        tmp_path / "old",
        f"#!{sys.executable}\nimport sys\nsys.version_info = 3, 10\nexec(sys.argv[2])",
    )
    assert "needs Python 3.11" in make("play", "PYTHON=old").stderr
    assert not (tmp_path / ".venv").exists()
