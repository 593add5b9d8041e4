"""The signals by which a person or a scheduler asks a program to stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

# These count only where they would kill the process: nohup ignores a hang-up, and a program may
# handle a warning itself. Windows has none of them.
WARNINGS = [s for s in signal.Signals if s.name in {"SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU"}]
STOPS = (signal.SIGINT, signal.SIGTERM, *WARNINGS)


def fatal(numbers: Iterable[signal.Signals]) -> list[signal.Signals]:
    """Those of some signals that would now kill the process on the spot."""
    return [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]


@contextlib.contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handle some signals inside this block. Only the main thread can; in another this is idle."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                before = signal.signal(number, handler)
                stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield


def _interrupt(number: int, _frame: object) -> None:
    raise KeyboardInterrupt(signal.Signals(number))


def as_interrupts(
    numbers: Iterable[signal.Signals] = STOPS,
) -> contextlib.AbstractContextManager[None]:
    """Inside this block a signal that would kill raises a `KeyboardInterrupt` that names it."""
    return handling(fatal(numbers), _interrupt)
