"""Turns Ctrl-C and a scheduler's signals into a request to save the run and stop."""

import signal
import threading
import time

# These count only where they would kill the process: nohup ignores a hang-up, and a program may
# handle a warning itself. Windows has none of them.
_NAMES = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_WARNINGS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_PATIENCE_SECONDS = 0.5  # a signal that comes sooner may be the same one, passed on by a parent


class Stopped(BaseException):
    """Raised to give up the iteration under way."""


class StopRequest:
    """While entered, a signal sets `asked`, and a later one stops at once, without saving.

    Only the main thread can hear signals.
    """

    def __init__(self) -> None:
        self.asked = False
        self._asked_at = 0.0
        hears = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM]
        numbers += [each for each in _WARNINGS if signal.getsignal(each) == signal.SIG_DFL]
        self._previous = {number: signal.getsignal(number) for number in numbers if hears}

    def _hear(self, number: int, _: object) -> None:
        if not self.asked:
            self.asked, self._asked_at = True, time.monotonic()
        elif number not in _WARNINGS and time.monotonic() - self._asked_at > _PATIENCE_SECONDS:
            raise KeyboardInterrupt

    def check(self) -> None:
        """Raise `Stopped` if a signal has come."""
        if self.asked:
            raise Stopped

    def listen(self) -> None:
        """Install the handlers."""
        for number in self._previous:
            signal.signal(number, self._hear)

    def __enter__(self) -> "StopRequest":
        self.listen()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
