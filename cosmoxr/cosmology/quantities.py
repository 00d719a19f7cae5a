"""Quantities that follow from the parameters."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cosmoxr.cosmology.background import deceleration, radiation
from cosmoxr.cosmology.law import Function
from cosmoxr.cosmology.model import Model
from cosmoxr.typing import Values

#: The quantities that need the early universe, each a function of that name in `cosmoxr.cosmology.early`.
EARLY = ("omega_bc", "r_d", "theta_star", "R", "l_A")


class Rule(NamedTuple):
    """How a quantity is computed, and which others it reads, apart from the model's own parameters."""

    compute: Callable[[Model, Values], Any]
    needs: tuple[str, ...] = ()


class Point(dict[str, Any]):
    """Parameter values, for one point or a batch. Other quantities are computed when first asked for."""

    __slots__ = ("model", "rules")

    def __init__(self, model: Model, rules: Mapping[str, Rule], values: Any) -> None:
        super().__init__(values)
        self.model, self.rules = model, rules

    def __missing__(self, name: str) -> Any:
        value = self[name] = self.rules[name].compute(self.model, self)
        return value


def _omega_de(model: Model, values: Values) -> Any:
    return 1 - values["Omega_m"] - values["Omega_k"] - radiation(model, 0.0, values)


def _omega_k(model: Model, values: Values) -> Any:
    return 0.0 if model.flat else 1 - values["Omega_m"] - values["Omega_de"] - radiation(model, 0.0, values)


def _hubble_constant(model: Model, values: Values) -> Any:
    return 100 * values["h"]


def _deceleration(model: Model, values: Values) -> Any:
    q0 = deceleration(model, values)
    return q0 if len(q0) > 1 else np.float64(q0[0])


def _measured_sound_horizon(model: Model, values: Values) -> Any:
    return values["h_rd"] / values["h"]


def _predicted_scale(model: Model, values: Values) -> Any:
    return values["h"] * values["r_d"]


def _from_function(function: Function, arguments: tuple[str, ...], model: Model, values: Values) -> Any:
    return function(**{name: values[name] for name in arguments})


def rules_of(model: Model) -> dict[str, Rule]:
    """Return the rule for each quantity that can be derived in a model."""
    rules = {"H0": Rule(_hubble_constant, ("h",)), "Omega_k": Rule(_omega_k), "q0": Rule(_deceleration)}
    if "Omega_m" in model.priors:
        rules["Omega_de"] = Rule(_omega_de)
    for name, function in model.derived.items():
        arguments = tuple(inspect.signature(function).parameters)
        rules[name] = Rule(partial(_from_function, function, arguments), arguments)
    if not model.radiation:
        return {**rules, "r_d": Rule(_measured_sound_horizon, ("h", "h_rd"))}
    from cosmoxr.cosmology import early

    return {**rules, **{name: Rule(getattr(early, name)) for name in EARLY}, "h_rd": Rule(_predicted_scale)}
