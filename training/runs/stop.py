"""Turns Ctrl-C and a scheduler's signals into a request to save the run and stop."""

import contextlib
import signal
import time

from gobblers.support.signals import WARNINGS, fatal, handling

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
        elif number not in WARNINGS and time.monotonic() - self._heard_at > _PATIENCE_SECONDS:
            raise KeyboardInterrupt(signal.Signals(number))

    def check(self) -> None:
        """Raise `Stopped` if a signal has been heard."""
        if self.heard:
            raise Stopped

    def listening(self) -> contextlib.AbstractContextManager[None]:
        """Hear the signals inside this block, which only the main thread can."""
        return handling((signal.SIGINT, signal.SIGTERM, *fatal(WARNINGS)), self._hear)
