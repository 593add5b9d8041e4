"""Ends some processes as soon as the one that started this has gone, however it went.

Most of a local Ray dies with the trainer, but after a SIGKILL its agents would linger for a
minute. As a script, this takes their process numbers and waits for the end of standard input.
"""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

import psutil

_watchdogs: list[subprocess.Popen[bytes]] = []  # their pipes stay open for as long as we live


@contextlib.contextmanager
def dying_with_us() -> Iterator[None]:
    """Watch over the processes that are started inside this block."""
    before = set(psutil.Process().children(recursive=True))
    yield
    started = set(psutil.Process().children(recursive=True)) - before
    command = [sys.executable, "-P", __file__, *(str(process.pid) for process in started)]
    _watchdogs.append(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))


def _watch(numbers: list[str]) -> None:
    watched = []
    for number in numbers:
        with contextlib.suppress(psutil.Error):
            watched.append(psutil.Process(int(number)))
    sys.stdin.read()
    for process in watched:
        with contextlib.suppress(psutil.Error):
            process.kill()  # psutil spares a new process that has taken the number over


if __name__ == "__main__":
    _watch(sys.argv[1:])
