"""Ctrl-C and SIGTERM as a request to save and stop."""

import signal
import threading

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """While entered, a signal sets `asked`. Only the main thread can hear signals."""

    def __init__(self) -> None:
        self.asked = False
        hears = threading.current_thread() is threading.main_thread()
        self._previous = {number: signal.getsignal(number) for number in _SIGNALS if hears}

    def _hear(self, *_: object) -> None:
        self.asked = True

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
