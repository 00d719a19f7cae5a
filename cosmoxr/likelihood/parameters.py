"""The parameters of one fit: their roles, priors and constraints."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cosmoxr.cosmology.background import SPEED_OF_LIGHT
from cosmoxr.cosmology.model import Model
from cosmoxr.cosmology.priors import DEFAULT_PRIORS, FIDUCIAL, Prior
from cosmoxr.cosmology.quantities import Point, Rule
from cosmoxr.expressions import Expression
from cosmoxr.typing import FloatArray, Values

#: c/H0 in Mpc/h.
HUBBLE_DISTANCE = SPEED_OF_LIGHT / 100


@dataclass(frozen=True)
class Linear:
    """How a parameter maps to an amplitude, in which predictions are linear."""

    kind: Literal["additive", "hubble", "distance_scale", "angle_scale"] = "additive"
    #: The value at which an additive amplitude is zero.
    fiducial: float = 0.0

    def amplitude(self, value: Any) -> Any:
        if self.kind == "additive":
            return value - self.fiducial
        if self.kind == "hubble":
            return -5 * np.log10(value / self.fiducial)
        return HUBBLE_DISTANCE / value if self.kind == "distance_scale" else value / HUBBLE_DISTANCE

    def value(self, amplitude: Any) -> Any:
        if self.kind == "additive":
            return amplitude + self.fiducial
        if self.kind == "hubble":
            return self.fiducial * 10 ** (-amplitude / 5)
        return HUBBLE_DISTANCE / amplitude if self.kind == "distance_scale" else amplitude * HUBBLE_DISTANCE


@dataclass(frozen=True, eq=False)
class Parameters:
    """What a fit varies, solves, holds and derives.

    A point ``x`` holds the free parameters, with shape (n_free,) or (n_free, n_point).
    """

    model: Model
    #: Everything that a result reports, in order: "free", "solved", "fixed" or "derived".
    roles: dict[str, str]
    #: Every free and fixed parameter has a prior; a solved one only if the user gave it bounds.
    priors: dict[str, Prior]
    linear: dict[str, Linear]
    rules: dict[str, Rule]
    constraints: tuple[Expression, ...]

    def having(self, *roles: str) -> tuple[str, ...]:
        """Return the names that have one of these roles."""
        return tuple(name for name, role in self.roles.items() if role in roles)

    @cached_property
    def free(self) -> tuple[str, ...]:
        return self.having("free")

    @cached_property
    def solved(self) -> tuple[str, ...]:
        return self.having("solved")

    @cached_property
    def bounded(self) -> tuple[str, ...]:
        """The solved parameters that have a prior."""
        return tuple(name for name in self.solved if name in self.priors)

    @cached_property
    def _constants(self) -> dict[str, Any]:
        fixed = {name: np.float64(self.priors[name].lower) for name in self.having("fixed")}
        return {**fixed, "Omega_k": 0.0} if self.model.flat else fixed

    @cached_property
    def lower(self) -> FloatArray:
        return np.array([self.priors[name].lower for name in self.free])

    @cached_property
    def upper(self) -> FloatArray:
        return np.array([self.priors[name].upper for name in self.free])

    @cached_property
    def scale(self) -> FloatArray:
        """Powers of two, so that scaling keeps a point exactly on its bound."""
        return 2.0 ** np.round(np.log2([self.priors[name].scale for name in self.free]))

    @cached_property
    def start(self) -> FloatArray:
        """A sensible point within the priors."""
        guesses = dict(FIDUCIAL)
        for values in self.model.reduces_to.values():
            guesses |= values
        start = []
        for name in self.free:
            prior, guess = self.priors[name], guesses.get(name, np.nan)
            start.append(
                guess if prior.lower <= guess <= prior.upper and not prior.gaussian else prior.centre
            )
        return np.array(start)

    def point(self, x: FloatArray) -> Point:
        """Name the values in ``x``. Solved parameters, and what follows from them, are not yet known."""
        point = Point(self.model, self.rules, self._constants)
        point.update(zip(self.free, x, strict=True))
        return point

    def excess(self, point: Values, shape: tuple[int, ...]) -> FloatArray:
        """Return by how much each constraint is violated, shape (n_constraint, *shape)."""
        excess = np.empty((len(self.constraints), *shape))
        for index, constraint in enumerate(self.constraints):
            excess[index] = constraint.excess({name: point[name] for name in constraint.names})
        return excess

    def table(self, point: Values, count: int) -> FloatArray:
        """Return everything that a result reports, shape (count, n_parameter)."""
        table = np.empty((count, len(self.roles)))
        for index, name in enumerate(self.roles):
            table[:, index] = point[name]
        return table

    def columns(self, names: Iterable[str]) -> list[int]:
        """Return where these names are in a `table`."""
        order = list(self.roles)
        return [order.index(name) for name in names]

    def freed(self, names: Iterable[str]) -> "Parameters":
        """Return these parameters with some of the solved ones varied like any other."""
        names = [name for name in names if name in self.solved]
        priors = {name: self.priors.get(name) or default_prior(name, self.linear[name]) for name in names}
        return replace(self, roles=self.roles | dict.fromkeys(names, "free"), priors=self.priors | priors)


def default_prior(name: str, linear: Linear) -> Prior:
    """Return the prior of a linear parameter that has none, for where it cannot be solved."""
    return DEFAULT_PRIORS.get(name, Prior(linear.fiducial - 10, linear.fiducial + 10))
