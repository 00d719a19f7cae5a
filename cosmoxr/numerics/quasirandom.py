"""Quasi-random points in independent copies, whose scatter is an honest error."""

import numpy as np

from cosmoxr.typing import FloatArray

_BITS = 30


class Replicates:
    """A Sobol' net of ``size`` points, a power of two. Each copy has its own random digital shift."""

    def __init__(self, dimension: int, size: int, random: np.random.Generator) -> None:
        from scipy.stats.qmc import Sobol

        net = Sobol(dimension, bits=_BITS, rng=random).random(size)
        self._digits, self._random = np.ascontiguousarray(net.T * 2**_BITS, dtype=np.int32), random

    def __call__(self, copies: int) -> FloatArray:
        """Return new copies, end to end, inside the open unit cube; shape (dimension, copies × size)."""
        shifts = self._random.integers(2**_BITS, size=(len(self._digits), copies, 1), dtype=np.int32)
        return np.asarray(((self._digits[:, None] ^ shifts).reshape(len(shifts), -1) + 0.5) / 2**_BITS)


def relative_error(estimates: FloatArray) -> float:
    """Return the relative error of the mean of independent estimates."""
    return float(estimates.std(ddof=1) / np.sqrt(len(estimates)) / estimates.mean())
