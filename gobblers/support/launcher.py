"""Making calls in fresh processes, each of which starts in a moment.

Loading torch takes seconds. So a *launcher* process loads the libraries once, runs no code of the
user's, and forks for each call. Where forking is not safe, a new launcher makes each call itself.

A launcher reads requests from its standard input and writes messages to its standard output, a line
of JSON for each. The end of that input stops the call under way, and then the launcher. So no
process outlives its caller, however that ends.

multiprocessing's fork server does nearly the same, but it runs the user's script again in each
process, lives as long as a notebook does, and leaves its processes running after a kill.
"""

import base64
import contextlib
import gc
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any

from gobblers.support import signals
from gobblers.support.errors import GobblersError
from gobblers.support.parcels import Parcel, unpacked

_FORKS = sys.platform == "linux"
_SECONDS_TO_STOP = 60  # that a call gets to save its work
# Ctrl-C reaches the caller too, which then stops each call once.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from gobblers.support.launcher import serve
serve()
"""


class ProcessDiedError(GobblersError):
    """A call's process ended without an answer, as it does when the system runs out of memory."""


def _write_line(stream: IO[bytes], kind: str, content: str | int) -> None:
    # It begins on a new line, in case a process was killed in the middle of the last.
    stream.write(b"\n" + json.dumps([kind, content]).encode() + b"\n")
    stream.flush()


def _read_line(stream: IO[bytes]) -> tuple[str, Any] | None:
    """The next whole message's kind and content, or None at the stream's end."""
    for line in stream:
        with contextlib.suppress(ValueError):
            kind, content = json.loads(line)
            return kind, content
    return None


def _as_text(content: bytes) -> str:
    return base64.b64encode(content).decode()


# The caller's side.


class Launcher:
    """Makes one call at a time, each in a process of its own, with some more `variables` set.

    It keeps to the `cores` of those numbers. What a call prints comes out of this process's
    streams; a call that is `alone` on a terminal writes there itself, so that it can draw bars.
    """

    def __init__(
        self, variables: Mapping[str, str], cores: list[int] | None = None, *, alone: bool = True
    ) -> None:
        self._variables = variables
        self._cores = cores
        self._alone = alone
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopped = False
        self._starting = threading.Lock()

    def _running(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._is_stopped:
                raise KeyboardInterrupt
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | dict(self._variables),
                )
                if self._cores and hasattr(os, "sched_setaffinity"):
                    os.sched_setaffinity(self._process.pid, self._cores)
            return self._process

    def call(self, call: Callable[[], Any], preload: Callable[[], None], name: str = "") -> Any:
        """The result of `call()` in a fresh process, or its error.

        `preload()` runs first, and what it loads serves the later calls too. It must leave no
        thread running, and must not touch a GPU. Unless alone, printed lines begin with `name`.
        """
        draws = self._alone and sys.stderr is sys.__stderr__ and os.isatty(2)
        process = self._running()
        assert process.stdin
        with contextlib.suppress(OSError, ValueError):  # it has ended, as `_listen` will find
            _write_line(
                process.stdin, "call", _as_text(pickle.dumps((preload, Parcel(call), draws)))
            )
        answer, status = self._listen(process, prefix="" if self._alone else f"{name}: ")
        if answer is not None:
            return unpacked(answer)
        if self._is_stopped:
            raise KeyboardInterrupt
        if -status in signals.STOPS:
            raise KeyboardInterrupt(signal.Signals(-status))
        how = signal.Signals(-status).name if status < 0 else f"the status {status}"
        raise ProcessDiedError(f"its process ended with {how}")

    def _listen(self, process: subprocess.Popen[bytes], prefix: str) -> tuple[bytes | None, int]:
        """Pass a call's lines on until its process has ended; give its answer and exit status."""
        assert process.stdout
        answer = None
        while message := _read_line(process.stdout):
            kind, content = message
            if kind == "ended":
                return answer, content
            if kind == "answer":
                answer = base64.b64decode(content)
            else:
                with contextlib.suppress(OSError, AttributeError):  # nobody may be listening
                    getattr(sys, kind).write(f"{prefix}{content}\n")
        return answer, self._reap()

    def _end_input(self) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.close()

    def _reap(self) -> int:
        self._end_input()
        process = self._process
        self._process = None
        if process is None:
            return 0
        assert process.stdout
        process.stdout.close()
        return process.wait()

    def stop(self) -> None:
        """Ask the call under way to stop, and refuse any other. Any thread may call this."""
        with self._starting:
            self._is_stopped = True
            self._end_input()

    def close(self) -> None:
        """Wait until the launcher has ended. No call may be under way."""
        self.stop()
        self._reap()


# The launcher's side.


class _Channel:
    """The messages to the caller, which any thread may send."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.RLock()

    def send(self, kind: str, content: str | int) -> None:
        with self._lock, contextlib.suppress(OSError):  # the caller may have been killed
            _write_line(self._stream, kind, content)


class _Forwarded(io.TextIOBase):
    """Stands in for `sys.stdout` or `sys.stderr`, and sends each line to the caller's."""

    encoding = "utf-8"

    def __init__(self, channel: _Channel, name: str) -> None:
        self._channel = channel
        self._name = name
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._channel.send(self._name, line)
        return len(text)

    def end_line(self) -> None:
        if self._unfinished:
            self.write("\n")

    def fileno(self) -> int:
        return 2


def _stop_when_closed(requests: int) -> None:
    """The caller sends nothing during a call, so a read returns only when it has left."""
    os.read(requests, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


def _answer(parcel: Parcel, requests: int, channel: _Channel, *, draws: bool) -> None:
    """Make a call in this process."""
    forwarded = [_Forwarded(channel, "stdout"), _Forwarded(channel, "stderr")]
    sys.stdout = forwarded[0]
    if not draws:
        sys.stderr = forwarded[1]
    with signals.as_interrupts([signal.SIGTERM]):
        threading.Thread(target=_stop_when_closed, args=[requests], daemon=True).start()
        answer = parcel.open()
    for stream in forwarded:
        stream.end_line()
    channel.send("answer", _as_text(answer))


def serve() -> None:
    """The launcher's program. In a forked process it returns after the call, so that Python ends as
    usual, and closes the files that the user's code has left open."""
    requests = os.fdopen(os.dup(0), "rb")
    channel = _Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # so that what a library prints by itself cannot spoil a message
    while request := _read_line(requests):
        gc.disable()  # which would add a second to loading torch
        preload, parcel, draws = pickle.loads(base64.b64decode(request[1]))
        preload()
        gc.freeze()
        gc.enable()
        child = os.fork() if _FORKS else 0
        if child == 0:
            with contextlib.suppress(KeyboardInterrupt):  # a stop just before or after the call
                _answer(parcel, requests.fileno(), channel, draws=draws)
            return
        _, status = os.waitpid(child, 0)
        channel.send("ended", os.waitstatus_to_exitcode(status))
    os._exit(0)  # nothing of the user's is here to be closed, and torch takes a second to unload
