"""Installs this checkout with some extras into the running Python. The Makefile calls it.

Two names are no extras: `light` leaves torch out, which playing does not need, and `gpu` adds the
CUDA compiler that goes with torch's CUDA. A torch that is there already is never replaced.
"""

import ctypes
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_CUDA_12_TORCH = "torch==2.10.0"  # the last on PyPI for CUDA 12, with Volta to Blackwell
_TURING = (7, 5)  # the oldest cards that CUDA 13 serves
_FOR_TRAINING = ("torch", "tensorboard")
_GO_WITH_TORCH = ("torch", "cuda-toolkit")


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


def _installed(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def _cuda_of_torch() -> str | None:
    """The CUDA that the installed torch was built for. PyPI's builds do not name it."""
    version_file = metadata.distribution("torch").locate_file("torch/version.py")
    cuda: str | None = runpy.run_path(str(version_file))["cuda"]
    return cuda


def driver_and_card() -> tuple[int, tuple[int, int]] | None:
    """The newest major CUDA that the NVIDIA driver runs, and the first card's capability."""
    version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    driver.cuDriverGetVersion(ctypes.byref(version))
    if driver.cuInit(0) != 0:
        return None
    driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    return version.value // 1000, (major.value, minor.value)


def _is_older_machine() -> bool:
    found = driver_and_card()
    return found is not None and (found[0] < 13 or found[1] < _TURING)


def _torch() -> tuple[str | None, str | None]:
    """A torch to have instead of the pinned one, and its CUDA: the user's own, or else the one that
    an older driver or card needs."""
    if version := _installed("torch"):
        return f"torch=={version}", _cuda_of_torch()
    return (_CUDA_12_TORCH, "12.8") if _is_older_machine() else (None, None)


def pins() -> list[str]:
    """The versions of `constraints.txt`, but with `_torch` and its own CUDA toolkit."""
    lines, (torch, cuda) = (ROOT / "constraints.txt").read_text().splitlines(), _torch()
    if torch is None or torch.removesuffix("+cpu") in lines:
        return lines
    others = [line for line in lines if _name(line) not in _GO_WITH_TORCH]
    return [*others, torch, *([f"cuda-toolkit=={cuda}.*"] if cuda else [])]


def installs(names: list[str]) -> list[list[str]]:
    """The arguments of each `pip install` that is needed."""
    extras, besides = [name for name in names if name not in {"light", "gpu"}], []
    if "gpu" in names:
        major = (_torch()[1] or "13").partition(".")[0]
        extras.append("cuda12" if major == "12" else "cuda")
        if "bench" in names and sys.platform == "linux":
            besides.append(f"jax[cuda{major}]")
    if "light" not in names:
        return [["--editable", f"{ROOT}[{','.join(extras)}]", *besides]]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = [each for each in project["dependencies"] if _name(each) not in _FOR_TRAINING]
    needed += [each for extra in extras for each in project["optional-dependencies"][extra]]
    return [[*needed, "--no-warn-conflicts"], ["--no-deps", "--editable", str(ROOT)]]


def main(names: list[str]) -> int:
    """Install, and return pip's exit status."""
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins()))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", str(constraints)]
        for arguments in installs(names):
            if status := subprocess.call([*pip, *arguments]):
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
