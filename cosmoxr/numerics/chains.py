"""Markov chains. A diagnostic takes shape (n_parameter, n_chain, n_step) and returns (n_parameter,)."""

import numpy as np

from cosmoxr.typing import FloatArray

#: Sokal's window, in autocorrelation times.
_WINDOW = 5


def autocorrelation_time(chains: FloatArray) -> FloatArray:
    """Return the integrated autocorrelation time in steps, which is at least 1.

    Deviations are from the mean of all the chains, so that one which is stuck lengthens the time.
    """
    from scipy.fft import irfft, next_fast_len, rfft

    steps = chains.shape[2]
    size = next_fast_len(2 * steps, real=True)
    times = np.empty(len(chains))
    for index, own in enumerate(chains):
        spectrum = rfft(own - own.mean(), size)
        covariance = irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)[:steps]
        partial = 2 * np.cumsum(covariance) / covariance[0] - 1
        closed = np.arange(steps) >= _WINDOW * partial
        times[index] = partial[closed.argmax()] if closed.any() else partial.max()
    return np.maximum(times, 1)


def gelman_rubin(chains: FloatArray) -> FloatArray:
    """Return R̂, the factor by which the spread of all the chains exceeds that within one."""
    steps = chains.shape[2]
    within, between = chains.var(axis=2, ddof=1).mean(axis=1), chains.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt((steps - 1) / steps + between / within))


def geweke(chains: FloatArray, times: FloatArray) -> FloatArray:
    """Return the mean of the first tenth less that of the last half, in units of its error."""
    steps = chains.shape[2]
    first, last = chains[:, :, : max(steps // 10, 1)], chains[:, :, steps // 2 :]
    counts = 1 / first.shape[2] + 1 / last.shape[2]
    variance = last.var(axis=(1, 2)) * times * counts / chains.shape[1]
    return np.asarray((first.mean(axis=(1, 2)) - last.mean(axis=(1, 2))) / np.sqrt(variance))


def differential_steps(partners: FloatArray, count: int, random: np.random.Generator) -> FloatArray:
    """Return steps of differential evolution, shape (dimension, ..., count).

    Each is the difference between two of the points along the last axis of ``partners``. Their sizes vary
    widely, since a curved valley admits only short steps.
    """
    choices = partners.shape[-1]
    first = random.integers(choices, size=count)
    second = (first + random.integers(1, choices, size=count)) % choices
    size = 2.38 / np.sqrt(2 * len(partners)) * 10 ** -np.square(random.random((*partners.shape[1:-1], count)))
    return np.asarray(size * (partners.take(first, axis=-1) - partners.take(second, axis=-1)))
