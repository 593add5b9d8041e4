"""Where a run keeps its nets."""

from pathlib import Path

from gobblers.support.files import AnyPath, user_path

LATEST = "latest.safetensors"
SNAPSHOTS = "snapshots"


def snapshots(run: AnyPath) -> list[Path]:
    """The paths of a run's snapshots, oldest first."""
    # Hidden files are none: macOS leaves a `._NAME` beside each file on a foreign disk.
    found = user_path(run).joinpath(SNAPSHOTS).glob("[!.]*.safetensors")
    return sorted(found, key=lambda path: (len(path.name), path.name))  # by their numbers
