"""What made a run: the versions, the rules, our code that searches and learns, and the cores."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import subprocess
from collections.abc import Sequence
from pathlib import Path

from loky import cpu_count

import gobblers
from gobblers.env.rules_digest import rules_digest
from gobblers.support.syntax import file_digest

# The folder that holds `training/`: a checkout, or the installed package.
_ROOT = Path(__file__).resolve().parents[2]
_SEARCHES_AND_LEARNS = (
    "env/rules.py",
    "env/batch.py",
    "env/symmetry.py",
    "agents/**/*.py",
    "training/*.py",
    "training/selfplay/*.py",
    "training/runs/run.py",
    "training/runs/state.py",
)
# Of those files, these cannot change what a run learns from given settings.
_BYSTANDERS = {
    *("__init__", "baselines", "ladder", "net_specs", "onnx", "saved_nets", "solver", "specs"),
    *("table_file", "attention", "config", "doctor", "idle_settings", "machine", "recipe"),
}


@dataclasses.dataclass(frozen=True)
class Provenance:
    """What a run, or one stretch of a resumed run, was made with. None is unknown."""

    gobblers: str | None = None
    """Its version."""
    torch: str | None = None
    """Its version."""
    commit: str | None = None
    """Of the checkout, if Gobblers runs from one."""
    rules: str | None = None
    """A digest of what the rules do."""
    trainer: str | None = None
    """A digest of our code that searches and learns."""
    cores: int | None = None
    """The cores that it could use."""
    card: str | None = None
    """The name of the GPU that it learned on, if any."""


UNKNOWN = Provenance()


@functools.cache
def trainer_digest() -> str:
    """A digest of the syntax trees of our code that searches and learns."""
    digest = hashlib.sha256()
    files = {file for pattern in _SEARCHES_AND_LEARNS for file in _ROOT.glob(pattern)}
    for file in sorted(files):
        if file.stem.isidentifier() and file.stem not in _BYSTANDERS:
            module = ".".join(["gobblers", *file.relative_to(_ROOT).with_suffix("").parts])
            digest.update(file_digest(module, file))
    return digest.hexdigest()[:16]


@functools.cache
def _commit() -> str | None:
    if (_ROOT / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(_ROOT), "rev-parse", "HEAD"]
            return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return None


def _torch_version() -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # `make play` leaves it out
        return importlib.metadata.version("torch")
    return None


def provenance_here(card: str | None = None) -> Provenance:
    """What a run in this process is made with."""
    return Provenance(
        gobblers=gobblers.__version__,
        torch=_torch_version(),
        commit=_commit(),
        rules=rules_digest(),
        trainer=trainer_digest(),
        cores=cpu_count(),
        card=card,
    )


def continued(made_by: Sequence[Provenance], now: Provenance) -> tuple[Provenance, ...]:
    """A run's stretches once it goes on `now`."""
    return tuple(made_by) if now in made_by[-1:] else (*made_by, now)


def distinct(made_by: Sequence[Provenance], field: str) -> tuple[object, ...]:
    """The values that a field has had over a run's stretches, each once."""
    return tuple(dict.fromkeys(getattr(stretch, field) for stretch in made_by))
