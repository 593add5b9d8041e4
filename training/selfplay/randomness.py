"""Random numbers inside a kernel.

Each game has a *stream*: a counter, whose hash is the next number. So what a game draws depends
neither on the other games in the batch nor on the device.
"""

import math
from typing import Any

import numpy as np

from gobblers.support.jit import internal

_LOW_32_BITS = (1 << 32) - 1


def new_streams(count: int, seed: tuple[int, ...]) -> np.ndarray:
    """So many counters, which begin far apart."""
    return np.random.default_rng(seed).integers(1 << 62, size=count)


@internal
def _mix(x: int) -> int:
    """A hash of 32 bits, with constants from Chris Wellons's hash prospector. Nothing overflows."""
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & _LOW_32_BITS
    x = ((x ^ (x >> 15)) * 0x735A2D97) & _LOW_32_BITS
    return x ^ (x >> 15)


@internal
def uniform(streams: np.ndarray, game: int) -> Any:
    """A random number strictly between 0 and 1."""
    streams[game] += 1
    hashed = _mix(_mix(streams[game] & _LOW_32_BITS) ^ (streams[game] >> 32))
    top_23_bits = hashed >> 9  # with the half that is added, all that a float32 holds
    return (np.float32(top_23_bits) + np.float32(0.5)) * np.float32(2.0**-23)


@internal
def below(streams: np.ndarray, game: int, count: int) -> int:
    """A random whole number from 0 to `count - 1`."""
    return int(uniform(streams, game) * count)


@internal
def gumbel(streams: np.ndarray, game: int) -> Any:
    """A draw from the standard Gumbel distribution."""
    return np.float32(-math.log(-math.log(uniform(streams, game))))


@internal
def _normal(streams: np.ndarray, game: int) -> Any:
    """A draw from the standard normal distribution, by Box and Muller's method."""
    radius = math.sqrt(-2 * math.log(uniform(streams, game)))
    return radius * math.cos(2 * math.pi * uniform(streams, game))


@internal
def log_gamma(streams: np.ndarray, game: int, shape: float) -> Any:
    """The logarithm of a gamma variate, which itself can be too small for a float.

    Marsaglia and Tsang's method (2000; the names are theirs) draws one for `shape + 1`. A factor of
    `uniform ** (1 / shape)` brings that down to `shape`.
    """
    d = shape + 2 / 3
    while True:
        x = _normal(streams, game)
        v = 1 + x / math.sqrt(9 * d)
        v = v * v * v
        if v <= 0:
            continue
        if math.log(uniform(streams, game)) < x * x / 2 + d * (1 - v + math.log(v)):
            return np.float32(math.log(d * v) + math.log(uniform(streams, game)) / shape)
