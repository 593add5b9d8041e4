"""Pools in which each thread has a core to itself. This loads no torch."""

import threading
from concurrent.futures import ThreadPoolExecutor


def core_pool(count: int, name: str, *, runs_torch: bool) -> ThreadPoolExecutor:
    """A pool of `count` threads. If they run torch, none of them starts further threads for that.

    A thread keeps the number of threads that torch had when it first asked, so all are made to ask
    at once, while that number is 1.
    """
    pool = ThreadPoolExecutor(count, name)
    if not runs_torch:
        return pool
    import torch  # noqa: PLC0415 - the caller has loaded it

    from gobblers.support.torch_state import torch_threads  # noqa: PLC0415

    all_started = threading.Barrier(count)

    def ask(_: int) -> None:
        torch.get_num_threads()
        all_started.wait()

    with torch_threads(1):
        try:
            list(pool.map(ask, range(count)))
        finally:
            all_started.abort()  # after Ctrl-C, some would else wait for ever
    return pool
