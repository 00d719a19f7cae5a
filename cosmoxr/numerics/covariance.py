"""Covariance matrices as operators on N × K blocks. Only `dense` and `low_rank` see their entries."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from cosmoxr.errors import InputError
from cosmoxr.typing import FloatArray, IntArray

#: A row with less than this share of its variance to itself repeats other rows.
SINGULARITY = 1e-12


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


def inverse_root(shifted_solve: Callable[[float], FloatArray], low: float, high: float) -> FloatArray:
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


def running_grams(rows: Callable[[slice], FloatArray], ends: IntArray) -> FloatArray:
    parts = (rows(slice(*span)) for span in pairwise([0, *ends]))
    return np.cumsum([part.T @ part for part in parts], axis=0)


def check_variance(variance: FloatArray) -> None:
    bad = ~(np.isfinite(variance) & (variance > 0))
    if bad.any():
        row = int(bad.argmax())
        raise CovarianceError(f"is not positive definite: it has a variance of {variance[row]:g}", row)
