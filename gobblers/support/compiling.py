"""A progress bar for the first start, in which numba compiles the kernels."""

import contextlib
from collections.abc import Iterator
from typing import Any

from numba.core import event

from gobblers.support.display import ShowProgress, progress_bar
from gobblers.support.errors import log
from gobblers.support.jit import kernels_behind

_LEAST_KERNELS = 12  # behind one that is worth a bar: a smaller one takes a second or two
_SECONDS_BETWEEN_LINES = 5


class _Progress(event.Listener):  # type: ignore[misc]
    """Shows a bar for each large kernel. numba compiles the kernels that it calls meanwhile."""

    def __init__(self) -> None:
        self._bar = contextlib.ExitStack()
        self._has_explained = False
        self._outermost: Any = None
        self._show: ShowProgress | None = None
        self._costs: dict[Any, int] = {}  # of the kernels that are still to be compiled
        self._total_cost = 0

    def on_start(self, started: event.Event) -> None:
        kernel = started.data["dispatcher"]
        if self._outermost is not None:
            return
        self._outermost = kernel
        needed = kernels_behind(kernel)
        if len(needed) < _LEAST_KERNELS:
            return
        if not self._has_explained:
            self._has_explained = True
            log.info("This start compiles some kernels; later ones find them in the cache.")
        # A kernel's machine code includes all that it calls, and takes about as much longer.
        missing = [each for each in needed if each is kernel or not each.overloads]
        self._costs = {each: len(kernels_behind(each)) for each in missing}
        self._total_cost = sum(self._costs.values())
        title = f"Compiling {kernel.__name__.strip('_')}"
        bar = progress_bar(title, seconds_between_lines=_SECONDS_BETWEEN_LINES)
        self._show = self._bar.enter_context(bar)

    def on_end(self, ended: event.Event) -> None:
        kernel = ended.data["dispatcher"]
        if self._show is not None:
            self._costs.pop(kernel, None)
            cost_left = 0 if kernel is self._outermost else sum(self._costs.values())
            self._show(1 - cost_left / self._total_cost)
        if kernel is self._outermost:
            self._outermost = self._show = None
            self._bar.close()


@contextlib.contextmanager
def showing_compilation() -> Iterator[None]:
    """Show the progress of whatever large kernels a block has to compile."""
    with event.install_listener("numba:compile", _Progress()):
        yield
