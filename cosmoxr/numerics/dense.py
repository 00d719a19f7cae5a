"""A covariance held as a full matrix."""

from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from cosmoxr.numerics.covariance import (
    SINGULARITY,
    Covariance,
    CovarianceError,
    Precision,
    check_variance,
    inverse_root,
    running_grams,
)
from cosmoxr.numerics.memo import digest, remember
from cosmoxr.typing import FloatArray, IntArray

#: The largest |C_ij − C_ji| / (σ_i σ_j) that is put down to rounding in a published file.
ASYMMETRY = 1e-4

_TILE = 256


class Dense(Covariance):
    """A covariance held as a full matrix."""

    def __init__(self, matrix: FloatArray) -> None:
        self._matrix = matrix
        self.variance = matrix.diagonal().copy()
        # The transpose of a column-major matrix is hashed without a copy.
        self.key = digest(matrix.T if matrix.flags.f_contiguous else matrix)

    def _correlation(self) -> FloatArray:
        """Return the lower triangle of R, in column-major order. Tiles keep the temporaries small."""
        check_variance(self.variance)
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
        return rotate(inverse_root(lambda t: lapack.dptsv(main + t, off, turned)[2], low / 2, high), "N")

    def subset(self, rows: IntArray) -> Covariance:
        return Dense(self._matrix[np.ix_(rows, rows)])

    def entries(self, rows: IntArray, columns: IntArray) -> FloatArray:
        return self._matrix[rows, columns]

    def nested_grams(self, block: FloatArray, order: IntArray, ends: IntArray) -> FloatArray:
        # A leading block of a Cholesky factor is the factor of the leading observations.
        whitened = self.subset(order).whiten(block[order])
        return running_grams(lambda part: whitened[part], ends)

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
