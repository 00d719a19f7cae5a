"""Refitting resampled data, with a cheap look along each valley for a second minimum."""

from collections.abc import Mapping, Sequence

import numpy as np

from cosmoxr.likelihood.fit import Fit
from cosmoxr.likelihood.minima import Minima, Optimizer, Status, minimise
from cosmoxr.likelihood.objective import Objective
from cosmoxr.numerics.threads import one_blas_thread
from cosmoxr.typing import FloatArray, IntArray

_LANDMARKS, _REACH_IN_SIGMA = 15, 8.0
#: A landmark's χ² is an estimate, so one that is this much worse than the refit still gets a search.
_DOUBT = 0.5
#: How far, in scaled parameters, a linear expansion about a landmark is trusted.
_TRUST = 0.3


class Refitter:
    """Refits of one problem under other Gram matrices. It is small and picklable.

    Each refit starts at the full fit. Five-parameter models have long valleys with several minima, so the
    refit is then held against landmarks along the profile of every parameter, and searched again from
    any that might lie in a deeper basin.
    """

    def __init__(self, fit: Fit, optimizer: Optimizer = "auto") -> None:
        self.problem, self.start, self.optimizer = fit.problem, fit.x, optimizer
        if len(fit.x):
            with np.errstate(all="ignore"):
                self._place_landmarks(fit.curvature.root @ fit.curvature.root.T)

    def _place_landmarks(self, covariance: FloatArray) -> None:
        problem, parameters, count = self.problem, self.problem.parameters, len(self.start)
        reach = _REACH_IN_SIGMA * np.sqrt(covariance.diagonal())
        ends = (
            np.maximum(self.start - reach, parameters.lower),
            np.minimum(self.start + reach, parameters.upper),
        )
        self._grid = np.linspace(*ends, _LANDMARKS).T
        path = np.repeat(np.arange(count), _LANDMARKS)
        pinned = {n: np.where(path == j, self._grid.ravel(), np.nan) for j, n in enumerate(parameters.free)}
        regression = (covariance / covariance.diagonal()).T[path]
        guesses = self.start + regression * (self._grid.ravel() - self.start[path])[:, None]
        starts, owner = (
            np.vstack([guesses, np.tile(self.start, (len(path), 1))]),
            np.tile(np.arange(len(path)), 2),
        )
        profile = minimise(problem, problem.gram, starts, owner, pinned=pinned, rough=True)
        self._landmarks = profile.values[:, parameters.columns(parameters.free)]

        # What a resample gains by moving the other parameters is a sum of squares of projections of c.
        gram = problem.reduced.gram
        terms, _ = Objective(problem, gram, path).derivatives(self._landmarks / parameters.scale, gram)
        movable = (self._landmarks > parameters.lower) & (self._landmarks < parameters.upper)
        movable[np.arange(len(path)), path] = False
        c, ruler = terms[:, :, :1], (np.arange(problem.size) < problem.scaled)[:, None]
        directions = np.nan_to_num(
            np.concatenate([terms[:, :, 1 : 1 + count] * movable[:, None], c * ruler], 2)
        )
        values, axes = np.linalg.eigh(directions.mT @ gram @ directions)
        self._vectors = np.concatenate(
            [c, directions @ (axes / np.sqrt(np.abs(values) + _TRUST**-2)[:, None])], 2
        )

    def _other_basins(self, gram: FloatArray, found: Minima) -> tuple[IntArray, IntArray]:
        """Return the refits that deserve another search, and the landmarks to start from."""
        parameters, size = self.problem.parameters, self.problem.size
        pulls = (self._vectors[:, :, 0] @ gram.reshape(-1, size).T).reshape(-1, len(gram), size)
        projections = pulls @ self._vectors
        estimate = projections[:, :, 0] - np.vecdot(projections[:, :, 1:], projections[:, :, 1:])
        estimate = np.fmin(estimate, np.inf).T.reshape(len(gram), -1, _LANDMARKS)

        around = np.pad(estimate, [(0, 0), (0, 0), (1, 1)], constant_values=np.inf)
        dips = (estimate <= around[:, :, :-2]) & (estimate < around[:, :, 2:])
        x = found.values[:, parameters.columns(parameters.free), None]
        reached = np.abs(x - self._grid) <= self._grid[:, 1:2] - self._grid[:, :1]
        promising = dips & ~reached & (estimate < np.fmin(found.chi2, np.inf)[:, None, None] + _DOUBT)
        rows, landmarks = np.nonzero(promising.reshape(len(gram), -1))
        return rows, landmarks

    @one_blas_thread()
    def __call__(self, grams: Sequence[FloatArray], pinned: Mapping[str, FloatArray] | None = None) -> Minima:
        """Refit for a stack of Gram matrices from each term of χ². A term that does not change gives one.

        ``pinned`` is as for `minimise`.
        """
        problem, gram, pinned = self.problem, self.problem.assemble(grams), pinned or {}
        with np.errstate(all="ignore"):
            reduced, everyone = problem.reduce(gram), np.arange(len(gram))
            starts = np.tile(self.start, (len(gram), 1))
            found = minimise(
                problem, gram, starts, everyone, optimizer=self.optimizer, pinned=pinned, reduced=reduced
            )
            if not len(self.start):
                return found
            rows, landmarks = self._other_basins(reduced.gram, found)
        if rows.size:
            again, owner = np.unique(rows, return_inverse=True)
            other = minimise(
                problem,
                gram[again],
                self._landmarks[landmarks],
                owner,
                optimizer=self.optimizer,
                pinned={name: values[again] for name, values in pinned.items()},
                reduced=reduced.pick(again),
            )
            found.improve(again, other)
        return found


def usable(status: IntArray) -> IntArray:
    """Return the positions of the refits that ended at a minimum."""
    return np.flatnonzero((status == Status.CONVERGED) | (status == Status.ON_BOUND))
