"""What the benchmarks share: one core, child processes and their cost, and the closing line."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cyclopts import App, Parameter
from llvmlite import binding
from loky import cpu_count

from gobblers.agents.int8.tile import INSTRUCTIONS
from gobblers.support.errors import GobblersError

GOBBLERS = (sys.executable, "-m", "gobblers")


def run_with_flags(main: Callable[..., None]) -> None:
    """Call a benchmark with a flag for each of its parameters. Its docstring is the help."""
    app = App(default_command=main, default_parameter=Parameter(consume_multiple=True))
    try:
        app(result_action="return_none")
    except GobblersError as error:
        sys.exit(str(error))


def keep_to_one_core() -> None:
    """Pin this process. Call it before JAX is imported, which sizes its threads to the cores."""
    if not hasattr(os, "sched_setaffinity"):
        sys.exit("This benchmark pins both sides to one core, which needs Linux.")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


class Cost(NamedTuple):
    """What a child process took."""

    seconds: float
    cpu_seconds: float
    peak_mib: float


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def run_gobblers(*arguments: object, program: Sequence[str] = GOBBLERS, **variables: str) -> Cost:
    """Run a `gobblers` command to its end."""
    command = [sys.executable, "-c", _LAUNCHER, *program, *map(str, arguments)]
    started = time.perf_counter()
    cpu, peak = map(float, subprocess.check_output(command, env=os.environ | variables).split())
    mib = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, cpu, mib)


def print_results(results: dict[str, Any]) -> None:
    """The last line: JSON, with the machine that it was measured on."""
    machine = {"cpu": binding.get_host_cpu_name(), "int8": INSTRUCTIONS, "cores": cpu_count()}
    print(json.dumps({**results, "machine": machine}))
