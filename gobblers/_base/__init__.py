"""The floor: errors, files, compiling, progress and threads. It imports nothing else of ours.

Other rooms may use the names in `__all__`.
"""

from gobblers._base.errors import GobblersError, quote, quote_path, require_extra
from gobblers._base.files import (
    UNFINISHED,
    check_version,
    home,
    read_text,
    remove_unfinished,
    replacing,
    write_atomically,
)
from gobblers._base.jit import inline, kernel
from gobblers._base.kernel_cache import is_cached
from gobblers._base.lazy import import_on_use
from gobblers._base.lines import MAX_TEXT, waiting_lines
from gobblers._base.progress import notice, progress_bar
from gobblers._base.settings import check_ranges
from gobblers._base.tensor_file import Tensors, read_tensors, write_tensors
from gobblers._base.threads import MAX_THREADS, cores

__all__ = [
    "MAX_TEXT",
    "MAX_THREADS",
    "UNFINISHED",
    "GobblersError",
    "Tensors",
    "check_ranges",
    "check_version",
    "cores",
    "home",
    "import_on_use",
    "inline",
    "is_cached",
    "kernel",
    "notice",
    "progress_bar",
    "quote",
    "quote_path",
    "read_tensors",
    "read_text",
    "remove_unfinished",
    "replacing",
    "require_extra",
    "waiting_lines",
    "write_atomically",
    "write_tensors",
]
