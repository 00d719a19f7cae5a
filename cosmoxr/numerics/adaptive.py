"""Adaptive integration of a batch of functions, each of which may jump or bend in its own places."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev

from cosmoxr.typing import FloatArray, IntArray

_DEGREE, _FIRST_PANELS, _SPLIT, _DEPTH, _MOST_PANELS = 10, 12, 4, 22, 512
_TOLERANCE = 1e-13
# With nodes at both ends of a panel no jump can hide beside an edge. The nudge keeps a jump at a
# declared break in the neighbouring panel.
_NODES = (chebyshev.chebpts2(_DEGREE + 1)[:, None] * (1 - 1e-12) + 1) / 2
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES[:, 0] - 1, _DEGREE))
_TO_INTEGRAL = chebyshev.chebint(np.eye(_DEGREE + 1), lbnd=-1, scl=0.5)


class Antiderivative:
    """The integrals from 0 of ``count`` functions on [0, end].

    Parameters
    ----------
    integrand : callable
        Takes x, shape (n_node, n_panel), and the function that each panel belongs to, shape (n_panel,).
    breaks : sequence of float
        Places where every function is known to jump or bend.
    """

    def __init__(
        self,
        integrand: Callable[[FloatArray, IntArray], FloatArray],
        count: int,
        end: float,
        breaks: Sequence[float] = (),
    ) -> None:
        edges = np.union1d(np.linspace(0, end, _FIRST_PANELS + 1), [x for x in breaks if 0 < x < end])
        row = np.repeat(np.arange(count), len(edges) - 1)
        start, width = np.tile(edges[:-1], count), np.tile(np.diff(edges), count)
        kept = []
        for depth in range(_DEPTH):
            x = start + width * _NODES
            series = _TO_SERIES @ np.broadcast_to(integrand(x, row), x.shape)
            rough = np.abs(series[-2:]).max(axis=0) * width > _TOLERANCE * np.maximum(1, np.abs(series[0]))
            rough &= (np.bincount(row)[row] <= _MOST_PANELS) & (depth < _DEPTH - 1)
            kept.append((row[~rough], start[~rough], width[~rough], series[:, ~rough]))
            if not rough.any():
                break
            row, width = np.repeat(row[rough], _SPLIT), np.repeat(width[rough] / _SPLIT, _SPLIT)
            start = np.repeat(start[rough], _SPLIT) + width * (np.arange(len(row)) % _SPLIT)

        row, start, width, series = (np.concatenate(part, axis=-1) for part in zip(*kept, strict=True))
        order = np.lexsort((start, row))
        self._row, self._start, self._width = row[order], start[order], width[order]
        self._series = _TO_INTEGRAL @ series[:, order] * self._width
        self._span = 2 * end
        self._keys = self._row * self._span + self._start

        # Each function is summed apart, so that one which is not finite spoils no other.
        place = np.arange(len(row)) - np.searchsorted(self._row, self._row)
        areas = np.zeros((count, place.max() + 2))
        areas[self._row, place + 1] = self._series.sum(axis=0)
        self._series[0] += areas.cumsum(axis=1)[self._row, place]

    def __call__(self, x: FloatArray, row: IntArray) -> FloatArray:
        """Return the integral of function ``row`` up to ``x``; the two are broadcast together."""
        panel = np.searchsorted(self._keys, row * self._span + x, side="right") - 1
        twice = np.clip(4 * (x - self._start[panel]) / self._width[panel] - 2, -2, 2)
        later, last = np.zeros_like(twice), np.zeros_like(twice)
        for coefficient in self._series[:0:-1]:
            later, last = coefficient[panel] + twice * later - last, later
        return np.asarray(self._series[0][panel] + twice / 2 * later - last)

    def corners(self, row: int) -> FloatArray:
        """Return the places where function ``row`` jumps or bends, and so needed very short panels."""
        short = (self._row == row) & (self._width < 1e-4)
        start, width = self._start[short], self._width[short]
        clusters = np.split(np.arange(len(start)), np.flatnonzero(np.diff(start) > 1e-3) + 1)
        return np.array([start[c[width[c].argmin()]] for c in clusters if c.size])
