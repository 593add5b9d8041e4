"""Each documented command for a GPU ends in a set that compiles.

pip resolves them against PyPI, reading only the wheels' metadata. Then the compiler's part of each
set is installed, without torch's gigabytes, and builds the step kernel. PyTorch's own index is not
asked: of its builds, only the CUDA toolkit that a command pins beside them is tried.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.version import Version

from tools import install

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(not os.environ.get("GOBBLERS_NEEDS_CUDA_COMPILER"), reason="make test-all"),
]
GPU_PAGE = (ROOT / "docs/gpu.md").read_text()
UV = [sys.executable, "-m", "uv", "--quiet"]
HEAVY = r"torch|triton|jax.*|gobblers|nvidia-(?!cuda-(nvcc|nvrtc|crt|runtime)|nvvm|nvjit|nvfat).*"
BUILD = """
import numpy as np
from gobblers.training import SearchSettings, SelfPlaySettings
from gobblers.training.selfplay import cuda_build
from gobblers.training.selfplay.arrays import Request, allocate
from gobblers.training.selfplay.games import new_games
from gobblers.training.selfplay.step import step
work = allocate(Request(new_games(2), SelfPlaySettings(), SearchSettings()), 2)
answer = np.zeros((2, 108), "f4"), np.zeros(2, "f4")
assert cuda_build.build(step, (work, *answer), (7, 5)).metadata["cubin"][:4] == b"\\x7fELF"
"""


def documented(machine):
    """The arguments of the last `pip install` in the row of docs/gpu.md that starts so."""
    (row,) = re.findall(rf"^\| {machine}.*", GPU_PAGE, re.MULTILINE)
    return tuple(shlex.split(re.findall(r"`pip install ([^`]+)`", row)[-1]))


@functools.cache
def by_pip(arguments, pins=()):
    """The versions that pip would install into an empty environment."""
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join([*pins, "torch!=2.13.0+cpu"]))  # which would hide a fault
        flags = ["--dry-run", "--ignore-installed", "--use-feature=fast-deps", "--report", "-"]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", constraints]
        report = json.loads(subprocess.check_output([*pip, *flags, *arguments], cwd=ROOT))
    found = (each["metadata"] for each in report["install"])
    return {each["name"].lower().replace("_", "-"): each["version"] for each in found}


def by_uv(arguments, *flags):
    """The same for another system or Python, which pip cannot resolve for. None if it fails."""
    command = [
        *UV,
        "pip",
        "compile",
        "-",
        "--only-binary",
        ":all:",
        "--no-binary",
        "gobblers",
        *flags,
    ]
    done = subprocess.run(
        command, input="\n".join(arguments), cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode:
        assert "No solution" in done.stderr, done.stderr
        return None
    return dict(re.findall(r"^([\w.-]+)==(\S+)", done.stdout, re.MULTILINE))


def nvvm(versions):
    """The release of the only NVVM in a set, if its only linker can read that one's code."""
    writers, readers = (
        [Version(versions[name]).release[:2] for name in names if name in versions]
        for names in (
            ("nvidia-nvvm", "nvidia-cuda-nvcc-cu12"),
            ("nvidia-nvjitlink", "nvidia-nvjitlink-cu12"),
        )
    )
    alone = len(writers) == len(readers) == 1 and writers[0][0] == readers[0][0]
    return writers[0] if alone and writers[0] <= readers[0] else None


@pytest.fixture(scope="module")
def compiles(tmp_path_factory):
    """Build the step kernel with a set, unless its NVVM has been tried."""

    def build(versions):
        assert nvvm(versions), {k: v for k, v in versions.items() if re.search("nv|torch", k)}
        if nvvm(versions) not in tried:
            folder = tmp_path_factory.mktemp("set")
            light = [f"{k}=={v}" for k, v in versions.items() if not re.fullmatch(HEAVY, k)]
            subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
            subprocess.run([*UV, "pip", "install", "-p", folder, "--no-deps", *light], check=True)
            subprocess.run([folder / "bin/python", "-c", BUILD], cwd=ROOT, check=True)
            tried.add(nvvm(versions))
        return nvvm(versions)

    tried = set()
    return build


def test_a_mixed_set_is_told_from_a_sound_one():
    sound = {"nvidia-nvvm": "13.0.88", "nvidia-nvjitlink": "13.5.79"}
    assert nvvm(sound) == (13, 0)
    assert nvvm(sound | {"nvidia-nvjitlink-cu12": "12.8.93"}) is None
    assert nvvm({"nvidia-cuda-nvcc-cu12": "12.9.86", "nvidia-nvjitlink-cu12": "12.8.93"}) is None


def test_the_documented_preparation_leaves_a_pip_that_can_resolve_these(tmp_path):
    """The pip 23.2 of a new Python 3.11 environment cannot."""
    (flags,) = re.findall(r"^python -m venv (.*) \.venv", GPU_PAGE, re.MULTILINE)
    subprocess.run([sys.executable, "-m", "venv", *flags.split(), tmp_path], check=True)
    printed = subprocess.check_output([tmp_path / "bin/pip", "--version"], text=True)
    assert Version(printed.split()[1]) >= Version("24.0")


@pytest.mark.parametrize(("machine", "cuda"), [("Linux, driver", 13), ("Linux with an older", 12)])
def test_on_linux(machine, cuda, compiles):
    assert compiles(by_pip(documented(machine)))[0] == cuda


@pytest.mark.parametrize(("torch", "cuda"), [("2.8.0", "12.8"), ("2.11.0", "13.0")])
def test_beside_a_torch_that_is_there(torch, cuda, compiles):
    versions = by_pip(documented(f"An image that has torch for CUDA {cuda}"), (f"torch=={torch}",))
    assert compiles(versions) == Version(cuda).release


def test_on_windows_the_toolkit_is_torchs_own(compiles):
    arguments = documented("Windows")
    wanted = Version(arguments[1].partition("==")[2].removesuffix(".*")).release
    there = by_uv([*arguments, "torch==2.13.0"], "--python-platform", "windows")
    assert nvvm(there) == wanted
    # Its torch brings a linker of that very release. The same libraries are tried on this system.
    linker = "nvidia-nvjitlink" + ("-cu12" if wanted[0] == 12 else "")
    here = by_uv(
        [
            f"numba-cuda-mlir[cu{wanted[0]}]=={there['numba-cuda-mlir']}",
            arguments[1],
            f"{linker}=={wanted[0]}.{wanted[1]}.*",
        ]
    )
    ours = {k: v for k, v in there.items() if not re.match("nvidia|cuda|colorama", k)}
    assert compiles(ours | here) == wanted


@pytest.mark.parametrize("older", [False, True])
def test_make_on_a_new_and_on_an_older_machine(older, compiles, monkeypatch):
    monkeypatch.setattr(install, "_installed", lambda _: None)
    monkeypatch.setattr(install, "_is_older_machine", lambda: older)
    ((_, *arguments),) = install.installs(["web", "plot", "bench", "gpu"])
    versions = by_pip(tuple(arguments), tuple(install.pins()))
    assert compiles(versions) == ((12, 8) if older else (13, 0))
    assert f"jax-cuda{12 if older else 13}-plugin" in versions


@pytest.mark.parametrize(
    ("python", "platform", "macos", "works"),
    [
        ("3.14", "x86_64-manylinux_2_28", "", True),
        ("3.15", "x86_64-manylinux_2_28", "", False),
        ("3.14", "aarch64-apple-darwin", "14.0", True),
        ("3.14", "aarch64-apple-darwin", "13.0", False),
        ("3.11", "x86_64-apple-darwin", "14.0", False),
        ("3.14", "windows", "", True),
    ],
)
def test_the_stated_platforms_are_those_that_the_pins_have_wheels_for(
    python, platform, macos, works, monkeypatch
):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", macos)
    flags = ("--python-version", python, "--python-platform", platform, "-c", "constraints.txt")
    assert bool(by_uv([".[web,plot,export,ray]"], *flags)) == works
