"""Where a run folder keeps its nets. Training writes them; players and calibration read them."""

import os
from pathlib import Path

from gobblers._base import user_path

LATEST = "latest.safetensors"
SNAPSHOTS = "snapshots"


def snapshots(run: str | os.PathLike[str]) -> list[Path]:
    """The paths of a run's snapshots, oldest first."""
    found = user_path(run).joinpath(SNAPSHOTS).glob("*.safetensors")
    return sorted(found, key=lambda path: (len(path.name), path.name))
