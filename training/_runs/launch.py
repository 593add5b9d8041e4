"""Starting and resuming a run. torch is imported only once the settings are safe on disk."""

import os
from pathlib import Path

from gobblers._base import GobblersError, require_extra
from gobblers.training._runs.folder import RunFolder
from gobblers.training._runs.settings import Settings, differences
from gobblers.training._runs.stop import StopRequest

_MAY_CHANGE = ("minutes", "iterations", "device", "exam", "actors", "ray-address")


def _check_machine(settings: Settings) -> None:
    """Refuse what this machine cannot run, before a folder is made for it."""
    if settings.actors:
        require_extra("ray", "ray", "psutil")
    if settings.device not in {"auto", "cpu"}:
        from gobblers.training._learning import pick_device  # noqa: PLC0415

        pick_device(settings.device)


def train(
    out: str | os.PathLike[str], settings: Settings | None = None, *, resume: bool = False
) -> Path:
    """Train a net by self-play in the folder `out`, and return the path of the newest net.

    A new run needs a new or empty folder. `resume` continues the run there with its own
    settings; others may be given if they differ only in the budget, the device, the exam or the
    actors. Ctrl-C and SIGTERM save the run and return.
    """
    folder = RunFolder(out)
    if resume:
        stored = folder.read_settings()
        settings = settings or stored
        if fixed := [flag for flag in differences(stored, settings) if flag not in _MAY_CHANGE]:
            raise GobblersError(f"a resumed run keeps its settings; --{fixed[0]} cannot change")
    settings = settings or Settings()
    _check_machine(settings)
    with StopRequest() as stop, folder.claim(new=not resume):
        folder.write_settings(settings)
        from gobblers.training._runs.loop import train_in  # noqa: PLC0415

        train_in(folder, settings, stop)
    return folder.latest
