"""Comoving distances for any curvature, in units of c/H0 (Hogg 1999, astro-ph/9905116)."""

from typing import Any

import numpy as np

from cosmoxr.cosmology.background import batch_size, exact_inverse_expansion, inverse_expansion
from cosmoxr.cosmology.model import Model
from cosmoxr.numerics.adaptive import Antiderivative
from cosmoxr.numerics.chebyshev import Panels
from cosmoxr.numerics.memo import digest, remember
from cosmoxr.typing import FloatArray, Values


def transverse(comoving: FloatArray, Omega_k: Any) -> FloatArray:
    """Return D_M from D_C. It is negative beyond the antipode of a closed universe."""
    root = np.sqrt(np.abs(Omega_k)) + 1e-100
    angle = comoving * root
    return np.asarray(np.where(Omega_k > 0, np.sinh(angle), np.sin(np.minimum(angle, 4))) / root)


class Distances:
    """D_M at the redshifts ``z_m``, followed by D_H at ``z_h``.

    Parameters
    ----------
    nodes : int or None
        The size of a fixed Chebyshev rule, which is quick and suits smooth laws. With None the integrals
        are adaptive, and right to rounding wherever a law jumps or bends.
    """

    def __init__(self, model: Model, z_m: FloatArray, z_h: FloatArray, nodes: int | None) -> None:
        self.model, self.nodes, self._z_m, self._z_h = model, nodes, z_m, z_h
        self._end = float(np.log1p(max(z_m.max(initial=1e-3), z_h.max(initial=0)))) + 1e-9
        if nodes is not None:
            key = ("quadrature", digest(z_m, z_h, model.breaks, nodes))
            self._z, self._matrix, self._cumulative = remember(key, lambda: self._rule(nodes))

    def _rule(self, nodes: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        panels = Panels(self._end, self.model.breaks, nodes)
        z = np.expm1(panels.nodes)
        # A redshift on a break belongs above it, however the break was rounded.
        rates = panels.interpolation(np.log1p(self._z_h) + (1e-11 if self.model.breaks else 0))
        matrix = np.vstack([panels.integration(np.log1p(self._z_m)) * (1 + z), rates])
        return z, matrix, panels.integration(panels.nodes)

    def __call__(self, values: Values, shape: tuple[int, ...]) -> FloatArray:
        """Return the distances, shape (n_z, *shape), for a batch of ``shape`` (n_point,) or one point, ().

        They are NaN where E² < 0 within the range of the redshifts.
        """
        model = self.model
        if self.nodes is None:
            distances = self._adaptive(values, shape)
        else:
            z = self._z[:, None] if shape else self._z
            full = (len(z), *shape)
            w_integral = (
                self._cumulative @ _widened(model.law(z, values), full) if model.form == "w" else None
            )
            distances = self._matrix @ _widened(inverse_expansion(model, z, values, w_integral), full)
        if not model.flat:
            distances[: len(self._z_m)] = transverse(distances[: len(self._z_m)], values["Omega_k"])
        return distances

    def _adaptive(self, values: Values, shape: tuple[int, ...]) -> FloatArray:
        rows = np.arange(batch_size(self.model, values))
        inverse = exact_inverse_expansion(self.model, self._end, values)
        comoving = Antiderivative(
            lambda x, row: np.exp(x) * inverse(np.expm1(x), row), len(rows), self._end, self.model.breaks
        )
        distances = np.empty((len(self._z_m) + len(self._z_h), *(shape or (1,))))
        distances[: len(self._z_m)] = comoving(np.log1p(self._z_m)[:, None], rows)
        if self._z_h.size:
            distances[len(self._z_m) :] = inverse(self._z_h[:, None], rows)
        distances += 0 * comoving(np.array(self._end), rows)
        return distances.reshape(-1, *shape)


def _widened(array: Any, shape: tuple[int, ...]) -> Any:
    return array if getattr(array, "shape", ()) == shape else np.broadcast_to(array, shape)
