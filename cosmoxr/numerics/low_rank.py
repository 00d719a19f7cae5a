"""A covariance that is diagonal plus low rank."""

from functools import cached_property

import numpy as np

from cosmoxr.numerics.covariance import (
    Covariance,
    Precision,
    check_variance,
    inverse_root,
    running_grams,
)
from cosmoxr.numerics.memo import digest, remember
from cosmoxr.typing import FloatArray, IntArray

_TILE = 4096


class LowRank(Covariance):
    """A covariance diag(sigma²) + modes modesᵀ, with modes of shape (N, r). It is never made dense."""

    def __init__(self, sigma: FloatArray, modes: FloatArray) -> None:
        self._sigma, self._modes = sigma[:, None], modes
        self.variance = sigma**2 + np.einsum("ij,ij->i", modes, modes)
        self.key = digest(sigma, modes)

    def check(self) -> None:
        check_variance((self._sigma * np.abs(self._sigma)).ravel())
        check_variance(self.variance)

    def _overlap(self, weight: FloatArray) -> FloatArray:
        """Return modesᵀ diag(weight) modes."""
        total = np.zeros((self._modes.shape[1],) * 2)
        for i in range(0, len(weight), _TILE):
            tile = self._modes[i : i + _TILE] * np.sqrt(weight[i : i + _TILE])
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
        return inverse_root(shifted_solve, low / 2, 1 + float(np.trace(self._overlap(1 / variance))))

    def subset(self, rows: IntArray) -> Covariance:
        return LowRank(self._sigma[rows, 0], self._modes[rows])

    def entries(self, rows: IntArray, columns: IntArray) -> FloatArray:
        return np.asarray(np.vecdot(self._modes[rows], self._modes[columns]))

    def nested_grams(self, block: FloatArray, order: IntArray, ends: IntArray) -> FloatArray:
        def rows(part: slice) -> FloatArray:
            return np.hstack([self._modes[order[part]], block[order[part]]]) / self._sigma[order[part]]

        # The modes are further columns with unit Gaussian priors, which are then integrated out.
        grams, rank = running_grams(rows, ends), self._modes.shape[1]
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
