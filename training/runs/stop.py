"""Turns Ctrl-C and a scheduler's signals into a request to save the run and stop."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

# These count only where they would kill the process: nohup ignores a hang-up, and a program may
# handle a warning itself. Windows has none of them.
_WARNINGS = [s for s in signal.Signals if s.name in {"SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU"}]
_PATIENCE_SECONDS = 0.5  # a signal that comes sooner may be the same one, passed on by a parent


class Stopped(BaseException):
    """Raised to give up the iteration under way."""


class StopRequest:
    """While it listens, a signal is noted in `heard`, and a later one stops at once."""

    def __init__(self) -> None:
        self.heard: signal.Signals | None = None
        self._heard_at = 0.0

    def _hear(self, number: int, _frame: object) -> None:
        if not self.heard:
            self.heard = signal.Signals(number)
            self._heard_at = time.monotonic()
        elif number not in _WARNINGS and time.monotonic() - self._heard_at > _PATIENCE_SECONDS:
            raise KeyboardInterrupt(signal.Signals(number))

    def check(self) -> None:
        """Raise `Stopped` if a signal has been heard."""
        if self.heard:
            raise Stopped

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Hear the signals inside this block, which only the main thread can."""
        fatal = [each for each in _WARNINGS if signal.getsignal(each) == signal.SIG_DFL]
        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM, *fatal):
                    before = signal.signal(number, self._hear)
                    stack.callback(signal.signal, number, before or signal.SIG_DFL)
            yield
