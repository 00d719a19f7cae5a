"""Kernel-density estimates of refits, which keep separate modes apart."""

import numpy as np

from cosmoxr.typing import FloatArray

_PAIRED, _ROUNDS = 240, 6
#: The grid has this many steps in a kernel's σ, and reaches this many σ beyond the points.
_STEPS, _MARGIN, _MOST_STEPS = 3, 6.0, 256
#: Where points are sparse the kernel widens by these factors, or tails would break into islands.
_WIDENINGS = np.array([1, 1.5, 2.25, 3.4])


def _local_covariance(points: FloatArray) -> FloatArray:
    """Return the covariance within a mode, for points of shape (n, d) whose own is the identity.

    Differences between points of a Gaussian of covariance S, weighted by that Gaussian, have covariance 2S/3.
    Iterating this leaves out the pairs that lie in different modes.
    """
    some = points[:: -(-len(points) // _PAIRED)]
    first, second = np.triu_indices(len(some), 1)
    steps, identity = some[first] - some[second], np.eye(points.shape[1])
    covariance = identity
    for _ in range(_ROUNDS):
        weight = np.exp(-0.5 * np.vecdot(steps @ np.linalg.inv(covariance), steps)) + 1e-300
        covariance = 1.5 * (steps.T * weight) @ steps / weight.sum() + 1e-4 * identity
    return covariance


class KernelDensity:
    """A density on a grid that is aligned with its Gaussian kernel.

    Parameters
    ----------
    points : ndarray, shape (n, d)
        In one or two dimensions, with a covariance that is not singular.

    Attributes
    ----------
    grid : list of ndarray
        The nodes along each axis, in units of the kernel. See `to_points`.
    density : ndarray
        Over the grid, in arbitrary units.
    """

    def __init__(self, points: FloatArray) -> None:
        count, dimensions = points.shape
        self._mean, self.lower, self.upper = points.mean(axis=0), points.min(axis=0), points.max(axis=0)
        root = np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))
        white = np.linalg.solve(root, (points - self._mean).T).T
        # Refits that end on a bound have no spread across it, and would shrink the kernel to nothing.
        inner = white[((points > self.lower) & (points < self.upper)).all(axis=1)]
        local = _local_covariance(inner) if len(inner) >= 50 else np.eye(dimensions)
        self._root = 1.15 * count ** (-1 / (dimensions + 4)) * root @ np.linalg.cholesky(local)
        scaled = np.linalg.solve(self._root, (points - self._mean).T).T

        low, high = np.quantile(scaled, [0.002, 0.998], axis=0) + np.array([[-_MARGIN], [_MARGIN]])
        sizes = np.minimum(np.ceil(_STEPS * (high - low)), _MOST_STEPS).astype(int)
        counts, edges = np.histogramdd(scaled, sizes, list(zip(low, high, strict=True)))
        self.grid, held = [(edge[1:] + edge[:-1]) / 2 for edge in edges], counts > 0

        pilot = np.log(self._smoothed(counts, 1)[held])
        wanted = (np.average(pilot, weights=counts[held]) - pilot) / 2
        widths = np.zeros_like(counts)
        widths[held] = _WIDENINGS[np.abs(wanted[:, None] - np.log(_WIDENINGS)).argmin(axis=1)]
        self.density = np.sum([self._smoothed(counts * (widths == w), w) for w in _WIDENINGS], axis=0)
        # Each point is judged without its own kernel, or regions would hold too little of a new sample.
        self._at_points, self._shares = self.density[held] - widths[held] ** -dimensions, counts[held] / count
        # Only a bound makes several refits end at the very same value.
        self.lower = np.where((points == self.lower).sum(axis=0) > 1, self.lower, -np.inf)
        self.upper = np.where((points == self.upper).sum(axis=0) > 1, self.upper, np.inf)

    def _smoothed(self, counts: FloatArray, width: float) -> FloatArray:
        for axis, nodes in enumerate(self.grid):
            distance = np.abs(nodes[:, None] - nodes) / (width * max(1, nodes[1] - nodes[0]))
            kernel = np.exp(-0.5 * np.minimum(distance, 9) ** 2) / width
            counts = np.moveaxis(np.tensordot(kernel, counts, (1, axis)), 0, axis)
        return counts

    def to_points(self, places: FloatArray) -> FloatArray:
        """Turn places on the grid, shape (n, d), into parameter values."""
        return np.asarray(places @ self._root.T + self._mean)

    def level(self, probability: float) -> float:
        """Return the density above which that share of the points lies.

        Counting points, not the smoothed density, keeps the kernel's width out of the region's size.
        """
        order = np.argsort(-self._at_points)
        return max(
            float(np.interp(probability, np.cumsum(self._shares[order]), self._at_points[order])), 0.02
        )
