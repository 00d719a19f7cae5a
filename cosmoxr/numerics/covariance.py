"""Covariance matrices, dense or diagonal plus low rank, as operators on N × K blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from cosmoxr.errors import InputError
from cosmoxr.numerics.memo import digest, remember
from cosmoxr.typing import FloatArray, IntArray

#: The largest |C_ij − C_ji| / (σ_i σ_j) that is put down to rounding in a published file.
ASYMMETRY = 1e-4
#: A row with less than this share of its variance to itself repeats other rows.
SINGULARITY = 1e-12
_TILE = 256


class CovarianceError(InputError):
    """A matrix that is no covariance. ``row`` is the position, from 0, at which that shows."""

    def __init__(self, fault: str, row: int) -> None:
        super().__init__(fault, row)
        self.fault, self.row = fault, row

    def __str__(self) -> str:
        return f"The covariance {self.fault} at row {self.row + 1}."


class Precision(ABC):
    """The inverse P of a covariance."""

    @abstractmethod
    def diagonal(self) -> FloatArray:
        """Return P_ii."""

    @abstractmethod
    def solve_within(self, rows: IntArray, block: FloatArray) -> FloatArray:
        """Return ``inv(P[rows][:, rows]) @ block``."""

    @abstractmethod
    def weighted_grams(self, design: FloatArray, weights: FloatArray) -> FloatArray:
        """Return Xᵀ diag(w) P diag(w) X, shape (B, K, K), for X (N, K) and each row w of weights (B, N)."""

    def gram_change(self, rows: IntArray, change: FloatArray, pulls: FloatArray) -> FloatArray:
        """Return what Xᵀ P X gains when ``change`` is added to C among some rows, given those rows of P X.

        `CovarianceError` gives the position among ``rows`` at which C is no longer positive definite.
        """
        # The covariance of these rows given all others is the only part of C that changes.
        given = self.solve_within(rows, np.eye(len(rows)))
        factor, failed = lapack.dpotrf(given + change, lower=True)
        own = factor.diagonal() ** 2 / given.diagonal()
        if failed or own.min() < SINGULARITY:
            raise CovarianceError("is not positive definite", int(failed - 1 if failed else own.argmin()))
        residual = given @ pulls
        whitened = lapack.dtrtrs(factor, residual, lower=True)[0]
        return np.asarray(whitened.T @ whitened - pulls.T @ residual)


class Covariance(ABC):
    """A covariance C of N observations. Its factors are computed once for the same content."""

    #: A hash of the content.
    key: str
    #: C_ii, shape (N,).
    variance: FloatArray

    @abstractmethod
    def check(self) -> None:
        """Raise `CovarianceError` unless C is finite, symmetric and positive definite."""

    @abstractmethod
    def whiten(self, block: FloatArray) -> FloatArray:
        """Return L⁻¹ block, for the root C = L Lᵀ that is cheapest to find."""

    @abstractmethod
    def colour(self, block: FloatArray) -> FloatArray:
        """Return L block: the inverse of `whiten`."""

    @abstractmethod
    def solve(self, block: FloatArray) -> FloatArray:
        """Return C⁻¹ block."""

    @abstractmethod
    def whiten_symmetric(self, block: FloatArray) -> FloatArray:
        """Return R^(−1/2) D⁻¹ block, for C = D R D with R a correlation matrix."""

    @abstractmethod
    def subset(self, rows: IntArray) -> "Covariance":
        """Return the covariance of some of the observations."""

    @abstractmethod
    def entries(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return C_ij for pairs of different observations."""

    @abstractmethod
    def nested_grams(self, block: FloatArray, order: IntArray, ends: IntArray) -> FloatArray:
        """Return Xᵀ C⁻¹ X of the observations ``order[:end]`` alone, for each of some rising ends."""

    @abstractmethod
    def precision(self) -> Precision:
        """Return C⁻¹."""


def _inverse_root(shifted_solve: Callable[[float], FloatArray], low: float, high: float) -> FloatArray:
    """Return A^(−1/2) B from solves (A + t)⁻¹ B, for A with eigenvalues in [low, high].

    This is method 3 of Hale, Higham and Trefethen (2008), with enough shifts for 1e-14.
    """
    from scipy.special import ellipj, ellipkm1

    count = int(np.ceil(33 * (np.log(high / low) + 3) / (2 * np.pi**2)))
    period = ellipkm1(low / high)
    sn, cn, dn, _ = ellipj((np.arange(count) + 0.5) * period / count, 1 - low / high)
    weights = 2 * period * np.sqrt(low) / (np.pi * count) * dn / cn**2
    shifts = low * (sn / cn) ** 2
    total: FloatArray = weights[0] * shifted_solve(shifts[0])
    for weight, shift in zip(weights[1:], shifts[1:], strict=True):
        total += weight * shifted_solve(shift)
    return total


def _running_grams(rows: Callable[[slice], FloatArray], ends: IntArray) -> FloatArray:
    parts = (rows(slice(*span)) for span in pairwise([0, *ends]))
    return np.cumsum([part.T @ part for part in parts], axis=0)


def _check_variance(variance: FloatArray) -> None:
    bad = ~(np.isfinite(variance) & (variance > 0))
    if bad.any():
        row = int(bad.argmax())
        raise CovarianceError(f"is not positive definite: it has a variance of {variance[row]:g}", row)


class Dense(Covariance):
    """A covariance held as a full matrix."""

    def __init__(self, matrix: FloatArray) -> None:
        self._matrix = matrix
        self.variance = matrix.diagonal().copy()
        # The transpose of a column-major matrix is hashed without a copy.
        self.key = digest(matrix.T if matrix.flags.f_contiguous else matrix)

    def _correlation(self) -> FloatArray:
        """Return the lower triangle of R, in column-major order. Tiles keep the temporaries small."""
        _check_variance(self.variance)
        size, scale = len(self.variance), self.variance**-0.5
        upper = np.zeros((size, size))
        for i in range(0, size, _TILE):
            for j in range(i, size, _TILE):
                rows, columns = slice(i, i + _TILE), slice(j, j + _TILE)
                units = np.outer(scale[rows], scale[columns])
                tile, mirror = self._matrix[rows, columns] * units, self._matrix[columns, rows].T * units
                gap = np.abs(tile - mirror)
                if not gap.max() <= ASYMMETRY:
                    row, column = np.argwhere(~(gap <= ASYMMETRY))[0]
                    fault = "is not symmetric" if np.isfinite(gap[row, column]) else "is not finite"
                    raise CovarianceError(f"{fault} in column {j + column + 1}", int(i + row))
                upper[rows, columns] = (tile + mirror) / 2
        return upper.T

    @cached_property
    def _cholesky(self) -> FloatArray:
        def factorise() -> FloatArray:
            factor: FloatArray
            factor, failed = lapack.dpotrf(self._correlation(), lower=True, overwrite_a=True)
            if failed or factor.diagonal().min() ** 2 < SINGULARITY:
                row = failed - 1 if failed else factor.diagonal().argmin()
                raise CovarianceError("is not positive definite", int(row))
            return factor

        return remember(("cholesky", self.key), factorise)

    @property
    def _sigma(self) -> FloatArray:
        return np.sqrt(self.variance)[:, None]

    def check(self) -> None:
        _ = self._cholesky

    def whiten(self, block: FloatArray) -> FloatArray:
        return np.asarray(lapack.dtrtrs(self._cholesky, block / self._sigma, lower=True)[0])

    def colour(self, block: FloatArray) -> FloatArray:
        return self._sigma * (self._cholesky @ block)

    def solve(self, block: FloatArray) -> FloatArray:
        return np.asarray(lapack.dpotrs(self._cholesky, block / self._sigma, lower=True)[0] / self._sigma)

    def _tridiagonal(self) -> tuple[FloatArray, ...]:
        """Reduce R to Q T Qᵀ: half of an eigendecomposition, in one copy of the matrix."""
        size = len(self.variance)
        work = int(lapack.dsytrd_lwork(size, lower=True)[0])
        packed, main, off, tau, _ = lapack.dsytrd(
            self._correlation(), lower=True, lwork=work, overwrite_a=True
        )
        # Q leaves row 0 alone. A view that starts one element later has the reflectors where a QR
        # factorisation keeps them, and ends each with an element of row 0, which is therefore cleared.
        packed[0] = 0
        reflectors = packed.ravel("F")[1 : 1 + size * (size - 1)].reshape((size, size - 1), order="F")
        return reflectors, tau, main, off

    def whiten_symmetric(self, block: FloatArray) -> FloatArray:
        self.check()
        if len(block) == 1:
            return block / self._sigma
        reflectors, tau, main, off = remember(("tridiagonal", self.key), self._tridiagonal)

        def rotate(rows: FloatArray, transpose: str) -> FloatArray:
            padded = np.vstack([rows[1:], np.zeros_like(rows[:1])])
            turned = lapack.dormqr("L", transpose, reflectors, tau, padded, 64 * rows.shape[1] + 4160)[0]
            return np.vstack([rows[:1], turned[:-1]])

        turned = rotate(block / self._sigma, "T")
        low, high = (
            linalg.eigvalsh_tridiagonal(main, off, select="i", select_range=(i, i))[0]
            for i in (0, len(main) - 1)
        )
        return rotate(_inverse_root(lambda t: lapack.dptsv(main + t, off, turned)[2], low / 2, high), "N")

    def subset(self, rows: IntArray) -> Covariance:
        return Dense(self._matrix[np.ix_(rows, rows)])

    def entries(self, rows: IntArray, columns: IntArray) -> FloatArray:
        return self._matrix[rows, columns]

    def nested_grams(self, block: FloatArray, order: IntArray, ends: IntArray) -> FloatArray:
        # A leading block of a Cholesky factor is the factor of the leading observations.
        whitened = self.subset(order).whiten(block[order])
        return _running_grams(lambda part: whitened[part], ends)

    def precision(self) -> Precision:
        def invert() -> FloatArray:
            upper: FloatArray = lapack.dpotri(self._cholesky, lower=True)[0].T
            upper /= self._sigma
            upper /= self._sigma.T
            return upper

        return _DensePrecision(remember(("inverse", self.key), invert))


class _DensePrecision(Precision):
    def __init__(self, upper: FloatArray) -> None:
        self._upper = upper

    def diagonal(self) -> FloatArray:
        return self._upper.diagonal()

    def solve_within(self, rows: IntArray, block: FloatArray) -> FloatArray:
        part = self._upper[np.ix_(rows, rows)]
        return np.asarray(linalg.solve(part + part.T - np.diag(part.diagonal()), block, assume_a="pos"))

    def weighted_grams(self, design: FloatArray, weights: FloatArray) -> FloatArray:
        # P = U + Uᵀ − diag(P) for its upper triangle U, which halves the arithmetic.
        size, width = design.shape
        grams = np.empty((len(weights), width, width))
        step = max(1, 2**20 // (size * width))
        for start in range(0, len(weights), step):
            rows = weights[start : start + step, None, :] * np.ascontiguousarray(design.T)
            flat = rows.reshape(-1, size)
            product = flat * (-0.5 * self.diagonal())
            for i in range(0, size, _TILE // 2):
                product[:, i : i + _TILE // 2] += flat[:, i:] @ self._upper[i : i + _TILE // 2, i:].T
            half = rows @ product.reshape(rows.shape).mT
            grams[start : start + step] = half + half.mT
        return grams


class LowRank(Covariance):
    """A covariance diag(sigma²) + modes modesᵀ, with modes of shape (N, r). It is never made dense."""

    def __init__(self, sigma: FloatArray, modes: FloatArray) -> None:
        self._sigma, self._modes = sigma[:, None], modes
        self.variance = sigma**2 + np.einsum("ij,ij->i", modes, modes)
        self.key = digest(sigma, modes)

    def check(self) -> None:
        _check_variance((self._sigma * np.abs(self._sigma)).ravel())
        _check_variance(self.variance)

    def _overlap(self, weight: FloatArray) -> FloatArray:
        """Return modesᵀ diag(weight) modes."""
        total = np.zeros((self._modes.shape[1],) * 2)
        for i in range(0, len(weight), 16 * _TILE):
            tile = self._modes[i : i + 16 * _TILE] * np.sqrt(weight[i : i + 16 * _TILE])
            total += tile.T @ tile
        return total

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray]:
        self.check()
        values, vectors = remember(
            ("modes", self.key), lambda: np.linalg.eigh(self._overlap(self._sigma**-2))
        )
        return np.maximum(values, 1e-30), vectors

    def _core(self, power: float) -> FloatArray:
        """Return S such that (I + U Uᵀ)^power = I + U S Uᵀ, where U = modes / sigma."""
        values, vectors = self._spectrum
        return np.asarray((vectors * (np.expm1(power * np.log1p(values)) / values)) @ vectors.T)

    def _power(self, block: FloatArray, power: float) -> FloatArray:
        change = self._modes @ (self._core(power) @ (self._modes.T @ (block / self._sigma)))
        change /= self._sigma
        change += block
        return change

    def whiten(self, block: FloatArray) -> FloatArray:
        return self._power(block / self._sigma, -0.5)

    def colour(self, block: FloatArray) -> FloatArray:
        return self._sigma * self._power(block, 0.5)

    def solve(self, block: FloatArray) -> FloatArray:
        return self._power(block / self._sigma, -1) / self._sigma

    def whiten_symmetric(self, block: FloatArray) -> FloatArray:
        self.check()
        variance = self.variance[:, None]
        if not self._modes.size:
            return block / self._sigma

        def shifted_solve(shift: float) -> FloatArray:
            # (R + t)⁻¹ D⁻¹ = D (C + t D²)⁻¹, which Woodbury's identity inverts.
            weight = 1 / (self._sigma**2 + shift * variance)
            inner = np.eye(self._modes.shape[1]) + self._overlap(weight)
            solved = self._modes @ np.linalg.solve(inner, self._modes.T @ (weight * block))
            np.subtract(block, solved, out=solved)
            solved *= weight * np.sqrt(variance)
            return solved

        low = float((self._sigma**2 / variance).min())
        return _inverse_root(shifted_solve, low / 2, 1 + float(np.trace(self._overlap(1 / variance))))

    def subset(self, rows: IntArray) -> Covariance:
        return LowRank(self._sigma[rows, 0], self._modes[rows])

    def entries(self, rows: IntArray, columns: IntArray) -> FloatArray:
        return np.asarray(np.vecdot(self._modes[rows], self._modes[columns]))

    def nested_grams(self, block: FloatArray, order: IntArray, ends: IntArray) -> FloatArray:
        def rows(part: slice) -> FloatArray:
            return np.hstack([self._modes[order[part]], block[order[part]]]) / self._sigma[order[part]]

        # The modes are further columns with unit Gaussian priors, which are then integrated out.
        grams, rank = _running_grams(rows, ends), self._modes.shape[1]
        inner, cross = grams[:, :rank, :rank] + np.eye(rank), grams[:, :rank, rank:]
        return grams[:, rank:, rank:] - cross.mT @ np.linalg.solve(inner, cross)

    def precision(self) -> Precision:
        values, vectors = self._spectrum
        removed = self._modes @ (vectors / np.sqrt(1 + values))
        removed /= self._sigma**2
        return _LowRankPrecision(self._sigma[:, 0] ** -2, removed)


class _LowRankPrecision(Precision):
    """P = diag(weight) − removed removedᵀ."""

    def __init__(self, weight: FloatArray, removed: FloatArray) -> None:
        self._weight, self._removed = weight, removed

    def diagonal(self) -> FloatArray:
        return np.asarray(self._weight - np.einsum("ij,ij->i", self._removed, self._removed))

    def solve_within(self, rows: IntArray, block: FloatArray) -> FloatArray:
        weight, removed = self._weight[rows, None], self._removed[rows]
        inner = np.eye(removed.shape[1]) - removed.T @ (removed / weight)
        return (block + removed @ np.linalg.solve(inner, removed.T @ (block / weight))) / weight

    def weighted_grams(self, design: FloatArray, weights: FloatArray) -> FloatArray:
        grams = []
        for weight in weights:
            rows = weight[:, None] * design
            shared = self._removed.T @ rows
            grams.append(rows.T @ (self._weight[:, None] * rows) - shared.T @ shared)
        return np.array(grams)
