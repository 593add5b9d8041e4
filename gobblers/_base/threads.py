"""How many cores this process may use."""

import os

MAX_THREADS = 4  # for one job; more would mostly queue for the GIL


def cores() -> int:
    """The cores that the scheduler grants, which may be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
