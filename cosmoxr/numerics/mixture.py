"""Mixtures of Student's t distributions, fitted to weighted points. Points have shape (dimension, n)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri

from cosmoxr.typing import FloatArray, IntArray

#: Degrees of freedom. Tails that fall as a power keep importance weights bounded.
_FREEDOM = 8
#: How many uniform numbers a draw takes beyond one a dimension: for its component, and for its scale.
EXTRA_UNIFORMS = 1 + _FREEDOM // 2
_TILE = 2048
#: A quadratic form that is expanded about a point where it is this large loses too many digits.
_FARTHEST = 1e9


@cache
def _pairs(dimension: int) -> tuple[IntArray, IntArray]:
    rows, columns = np.triu_indices(dimension + 1)
    return rows, columns


def _monomials(points: FloatArray) -> FloatArray:
    """Return the products of pairs from (1, point). All quadratic forms are then one matrix product."""
    lifted = np.vstack([np.ones(points.shape[1]), points])
    rows, columns = _pairs(len(points))
    return lifted[rows] * lifted[columns]


def _quadratic_forms(means: FloatArray, roots: FloatArray) -> FloatArray:
    """Return the coefficients of the `_monomials` in each component's squared Mahalanobis distance."""
    inverse = np.linalg.inv(roots)
    affine = np.concatenate([-inverse @ means[:, :, None], inverse], axis=2)
    rows, columns = _pairs(means.shape[1])
    return np.asarray((affine.mT @ affine)[:, rows, columns] * (2 - (rows == columns)))


def _log_determinants(roots: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.slogdet(roots)[1])


@dataclass(frozen=True, eq=False)
class Mixture:
    """A normalised density."""

    #: Shape (n_component,).
    shares: FloatArray
    #: Shape (n_component, dimension).
    means: FloatArray
    #: Square roots of the scale matrices, shape (n_component, dimension, dimension).
    roots: FloatArray

    @cached_property
    def _terms(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        dimension = self.means.shape[1]
        # Measuring from the narrowest component keeps the digits of its quadratic form.
        volumes = _log_determinants(self.roots)
        origin = self.means[volumes.argmin()]
        forms = _quadratic_forms(self.means - origin, self.roots) / _FREEDOM
        forms[:, 0] += 1
        norm = math.lgamma((_FREEDOM + dimension) / 2) - math.lgamma(_FREEDOM / 2)
        heights = self.shares * np.exp(norm - dimension / 2 * math.log(_FREEDOM * math.pi) - volumes)
        return origin[:, None], forms, heights

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and σ along each axis, taking the components as Gaussian."""
        mean = self.shares @ self.means
        return mean, np.sqrt(self.shares @ (np.square(self.roots).sum(axis=2) + np.square(self.means - mean)))

    def _parts(self, points: FloatArray) -> FloatArray:
        """Return each component's density over its peak, shape (n_component, n)."""
        origin, forms, _ = self._terms
        if forms[:, 0].max() < _FARTHEST:
            parts = np.log(forms @ _monomials(points - origin))
        else:
            white = self._inverse_roots @ (points - self.means[:, :, None])
            parts = np.log1p(np.square(white).sum(axis=1) / _FREEDOM)
        parts *= -(_FREEDOM + len(points)) / 2
        return np.exp(parts, out=parts)

    def log_density(self, points: FloatArray) -> FloatArray:
        """Return the log of the density at some points."""
        tiles = [points[:, start : start + _TILE] for start in range(0, points.shape[1], _TILE)]
        return np.asarray(np.log(np.concatenate([self._terms[2] @ self._parts(tile) for tile in tiles])))

    def owners(self, points: FloatArray, random: np.random.Generator) -> IntArray:
        """Draw the component that each point came from."""
        total = np.cumsum(self._terms[2][:, None] * self._parts(points), axis=0)
        return np.asarray((total[:-1] < random.random(points.shape[1]) * total[-1]).sum(axis=0))

    def neighbours(self, points: FloatArray, random: np.random.Generator) -> FloatArray:
        """Move each point part of the way across its component, by a rule that is reversible in the mixture.

        It is a Crank-Nicolson step, after the component and its scale have been drawn given the point.
        """
        which, count = self.owners(points, random), points.shape[1]
        means, roots = self.means[which], self.roots[which]
        white = np.matvec(self._inverse_roots[which], points.T - means)
        variance = (_FREEDOM + np.vecdot(white, white)) / random.chisquare(_FREEDOM + len(points), count)
        angle = 10 ** -random.random((count, 1))
        noise = np.sqrt(variance)[:, None] * random.standard_normal(white.shape)
        return np.asarray((means + np.matvec(roots, np.cos(angle) * white + np.sin(angle) * noise)).T)

    @cached_property
    def _inverse_roots(self) -> FloatArray:
        return np.linalg.inv(self.roots)

    def transform(self, unit: FloatArray) -> FloatArray:
        """Turn uniform numbers, shape (dimension + `EXTRA_UNIFORMS`, n), into draws."""
        dimension = self.means.shape[1]
        which = np.searchsorted(np.cumsum(self.shares[:-1]), unit[0])
        chi2 = -2 * np.log(unit[1 + dimension :].prod(axis=0))
        steps = ndtri(unit[1 : 1 + dimension]) * np.sqrt(_FREEDOM / chi2)
        draws = np.einsum("nij,jn->in", self.roots.take(which, axis=0), steps, order="C")
        return np.asarray(draws + self.means.T.take(which, axis=1))

    def draw(self, count: int, random: np.random.Generator) -> FloatArray:
        """Return independent draws."""
        return self.transform(random.random((self.means.shape[1] + EXTRA_UNIFORMS, count)))


def blend(parts: Sequence[tuple[float, Mixture]]) -> Mixture:
    """Return the mixture of some mixtures, each with its share."""
    shares = np.concatenate([share * part.shares for share, part in parts])
    return Mixture(
        shares / shares.sum(),
        np.concatenate([part.means for _, part in parts]),
        np.concatenate([part.roots for _, part in parts]),
    )


def single(points: FloatArray) -> Mixture:
    """Return one component with the mean and covariance of some points."""
    covariance = np.atleast_2d(np.cov(points))
    root = np.linalg.cholesky(covariance + np.diag(1e-12 * covariance.diagonal() + 1e-30))
    return Mixture(np.ones(1), points.mean(axis=1)[None], root[None])


def seeded(mixture: Mixture, points: FloatArray, random: np.random.Generator) -> Mixture:
    """Return a mixture with a further component at each point, shaped like the one that it lies in."""
    which = mixture.owners(points, random)
    shares = mixture.shares[which] / (1 + np.bincount(which)[which])
    return blend([(1, mixture), (1, Mixture(shares, points.T, mixture.roots[which]))])


def scouts(mixture: Mixture) -> Mixture:
    """Return the components that reach furthest along each axis, each way, stretched and moved further out.

    They keep their correlations, so they run on along a thin valley where the mixture stops short.
    """
    dimension = mixture.means.shape[1]
    axes, signs = np.tile(np.arange(dimension), 2), np.repeat([-1, 1], dimension)
    sigma = np.linalg.norm(mixture.roots, axis=2)
    which = (signs * mixture.means[:, axes] + sigma[:, axes]).argmax(axis=0)
    roots = mixture.roots[which]
    direction = mixture.roots[which, axes] / sigma[which, axes, None]
    along = np.matvec(roots, direction)
    stretched = roots + 1.25 * along[:, :, None] * direction[:, None]
    return Mixture(
        np.full(len(axes), 1 / len(axes)), mixture.means[which] + 2 * signs[:, None] * along, stretched
    )


def refine(mixture: Mixture, points: FloatArray, weight: FloatArray, iterations: int) -> Mixture:
    """Fit a mixture to weighted points by expectation-maximisation, as if its components were Gaussian.

    A component that is left with too few points is dropped.
    """
    dimension, origin = len(points), mixture.shares @ mixture.means
    monomials, (rows, columns) = _monomials(points - origin[:, None]), _pairs(dimension)
    weighted = np.vstack([monomials * weight, weight**2]).T
    shares, means, roots = mixture.shares, mixture.means - origin, mixture.roots
    memory = roots @ roots.mT
    for _ in range(iterations):
        forms = _quadratic_forms(means, roots) / -2
        forms[:, 0] += np.log(shares) - _log_determinants(roots)
        belonging = forms @ monomials
        belonging -= belonging.max(axis=0)
        # Subnormal numbers are slow.
        np.exp(np.maximum(belonging, -60, out=belonging), out=belonging)
        belonging /= belonging.sum(axis=0)
        sums = belonging @ weighted
        counts = sums[:, 0] ** 2 / (sums[:, -1] + 1e-300)
        kept = counts >= min(1.5, counts.max())
        sums, counts, memory = sums[kept, :-1], counts[kept, None, None], memory[kept]
        moments = np.empty((len(sums), dimension + 1, dimension + 1))
        moments[:, rows, columns] = moments[:, columns, rows] = sums / sums[:, :1]
        shares, means = sums[:, 0] / sums[:, 0].sum(), moments[:, 0, 1:]
        scatter = moments[:, 1:, 1:] * (1 + 1e-12 * np.eye(dimension)) - means[:, :, None] * means[:, None]
        # A component remembers the shape that it started with, so that it cannot shrink onto a few points.
        roots = np.linalg.cholesky((counts * scatter + (dimension + 2) * memory) / (counts + dimension + 2))
    return Mixture(shares, origin + means, roots)
