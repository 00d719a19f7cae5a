"""Dark-energy constraints from supernovae and BAO, as labelled arrays.

Each name is imported when first used, so that ``import cosmoxr`` loads no other library.
"""

from importlib import import_module
from typing import Any

from cosmoxr.estimators import METHODS

__version__ = "0.1.0"

_HOMES = {
    "FitError": "errors",
    "InputError": "errors",
    "Model": "cosmology.model",
    "binned": "cosmology.bins",
    "chi2_function": "likelihood.function",
    "compare": "tables.comparison",
    "gaussian": "catalogues.gaussian",
    "load": "catalogues.shipped",
    "open_store": "store.reading",
    "predict": "estimators.prediction",
    "read_bao": "catalogues.readers",
    "read_chronometers": "catalogues.readers",
    "read_supernovae": "catalogues.readers",
    "report": "reporting.page",
    "reweight": "estimators.sampling.reweighting",
    "run": "runner.run",
    "save": "store.saving",
    "select": "catalogues.selection",
    "simulate": "estimators.simulation",
    "stored_data": "store.reading",
    "summary": "tables.summary",
    "tension": "estimators.tension",
    "to_arviz": "estimators.sampling.conversion",
    "to_astropy": "estimators.astropy_cosmology",
    "to_getdist": "estimators.sampling.conversion",
    **{method: f"estimators.methods.{method}" for method in METHODS},
}

__all__ = [*_HOMES, "plot"]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("cosmoxr.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'cosmoxr' has no attribute {name!r}")
    return getattr(import_module(f"cosmoxr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
