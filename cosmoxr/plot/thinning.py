"""Choosing the points to draw when there are too many."""

import numpy as np

from cosmoxr.typing import FloatArray, IntArray

MOST_POINTS = 3000


def thinned(size: int, importance: FloatArray | None = None, most: int = MOST_POINTS) -> IntArray:
    """Return at most so many rising positions: evenly spread, or half that and half the most important."""
    if size <= most:
        return np.arange(size)
    if importance is None:
        return np.linspace(0, size - 1, most).astype(int)
    largest = np.argpartition(-np.nan_to_num(np.abs(importance)), most // 2)[: most // 2]
    return np.union1d(largest, thinned(size, most=most // 2))


def thinning_notes(size: int, *, largest: bool) -> list[str]:
    """Say, in one sentence or none, that not all of so many points are drawn."""
    which = "the largest, and an even sample of the rest" if largest else "an even sample"
    return [f"Of {size:,} points, {MOST_POINTS:,} at most are drawn: {which}."] * (size > MOST_POINTS)
