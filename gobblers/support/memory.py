"""Arrays that start on one of the CPU's cache lines."""

import math

import numpy as np

_CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line. A vector that straddles two loads at half the speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    padded = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -padded.ctypes.data % _CACHE_LINE_BYTES
    return padded[start : start + size].view(dtype).reshape(shape)
