"""Writing a run's files in the background, so that a save does not hold the cores up."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Saver:
    """Runs one save at a time on a thread of its own. The error of a save that fails is raised in
    the caller, by the next `check`, `start`, `wait` or `close`."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "saver")
        self._saving: Future[None] | None = None

    def check(self) -> None:
        """Raise the error of a save that has failed, without waiting for one that is under way."""
        if self._saving is not None and self._saving.done():
            self.wait()

    def start(self, write: Callable[[], None]) -> None:
        """Begin a save once the last is over. `write` must own all that it writes."""
        self.wait()
        self._saving = self._pool.submit(write)

    def wait(self) -> None:
        """Wait until no save is being written."""
        saving = self._saving
        self._saving = None
        if saving is not None:
            saving.result()

    def close(self) -> None:
        """Let any save end, and then end the thread."""
        with self._pool:
            self.wait()
