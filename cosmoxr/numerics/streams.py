"""Random and quasi-random numbers that depend on nothing but their labels."""

from functools import cache
from zlib import crc32

import numpy as np

from cosmoxr.typing import FloatArray


def stream(seed: int, purpose: str, source: str = "", resample: int = 0) -> np.random.Generator:
    """Return the random stream of one resample of one source, whatever else is being computed."""
    words = [seed % 2**32, seed >> 32, crc32(purpose.encode()), crc32(source.encode()), resample]
    return np.random.Generator(np.random.PCG64(np.array(words, dtype=np.uint32)))


@cache
def spread_points(dimension: int, count: int) -> FloatArray:
    """Return points that fill the unit cube evenly, shape (dimension, count): Roberts' R_d sequence."""
    ratio = 2.0
    for _ in range(64):
        ratio = (1 + ratio) ** (1 / (dimension + 1)) if dimension else ratio
    points = (0.5 + np.outer(ratio ** -np.arange(1.0, dimension + 1), np.arange(1, count + 1))) % 1
    points.flags.writeable = False
    return points
