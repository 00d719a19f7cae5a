"""Weighted points."""

import numpy as np

from cosmoxr.typing import FloatArray, IntArray


def from_logs(log_weight: FloatArray) -> FloatArray:
    """Return weights whose largest is 1."""
    return np.asarray(np.exp(log_weight - log_weight.max()))


def effective_size(weight: FloatArray) -> float:
    """Return Kish's effective number of points."""
    return float(weight.sum() ** 2 / np.square(weight).sum())


def resample(weight: FloatArray, count: int, offset: float = 0.5) -> IntArray:
    """Return the positions of equally weighted points, by systematic resampling from an offset in (0, 1)."""
    total = np.cumsum(weight)
    return np.asarray(np.searchsorted(total, (np.arange(count) + offset) / count * total[-1]))


def condensed(weight: FloatArray, count: int, offset: float) -> tuple[IntArray, FloatArray]:
    """Return the positions and new weights of at most ``count`` points, none of them repeated.

    Heavy points stay as they are and light ones are resampled, which is unbiased and loses least
    (Fearnhead & Clifford 2003).
    """
    weight = np.where(weight > 1e-12 * weight.max(), weight, 0)
    if np.count_nonzero(weight) <= count:
        return np.flatnonzero(weight), weight[weight > 0]
    falling = np.sort(weight)[::-1]
    shares = np.cumsum(falling[::-1])[::-1][:count] / np.arange(count, 0, -1)
    threshold = shares[np.argmax(falling[:count] <= shares)]
    kept = resample(np.minimum(weight, threshold), count, offset)
    return kept, np.maximum(weight[kept], threshold)


def tail_index(weight: FloatArray) -> float:
    """Return the Pareto shape k of the largest weights (Zhang & Stephens 2009).

    Above 0.7 a weighted mean converges too slowly for its error to be estimated (Vehtari et al. 2024).
    """
    count = int(min(len(weight) / 5, 3 * np.sqrt(len(weight))))
    largest = np.sort(np.partition(weight, -count - 1)[-count - 1 :])
    excess = largest[1:] - largest[0]
    if excess[count // 4] <= 1e-12 * largest[-1]:
        return np.inf if largest[-1] > 2 * largest[0] else 0.0
    rates = 1 / excess[-1] + (1 - np.sqrt(50 / (np.arange(50) + 0.5))) / (3 * excess[count // 4])
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    belief = from_logs(count * (np.log(-rates / shapes) - shapes - 1))
    return float(np.log1p(-np.average(rates, weights=belief) * excess).mean())
