"""Installs this checkout with some extras into the running Python. The Makefile calls it.

Two names are no extras: `light` leaves torch out, which playing does not need, and `gpu` adds the
CUDA compiler that goes with torch's CUDA. A torch that is there already is never replaced.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_FOR_TRAINING = ("torch", "tensorboard")
_GO_WITH_TORCH = ("torch", "cuda-toolkit")


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement, maxsplit=1)[0]


def _installed(package: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=package)), None)


def pins() -> list[str]:
    """The versions of `constraints.txt`, except that a torch of the user's own choosing stays."""
    lines, torch = (ROOT / "constraints.txt").read_text().splitlines(), _installed("torch")
    if torch is None or f"torch=={torch.removesuffix('+cpu')}" in lines:
        return lines
    return [line for line in lines if _name(line) not in _GO_WITH_TORCH] + [f"torch=={torch}"]


def installs(names: list[str]) -> list[list[str]]:
    """The arguments of each `pip install` that is needed."""
    extras = [name for name in names if name not in {"light", "gpu"}]
    if "gpu" in names:
        torch = _installed("torch") or ""  # PyPI's builds do not name their CUDA
        older = "+cu12" in torch or ("+" not in torch and _installed("nvidia-cuda-runtime-cu12"))
        extras.append("cuda12" if older else "cuda")
    if "light" not in names:
        return [["--editable", f"{ROOT}[{','.join(extras)}]"]]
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
