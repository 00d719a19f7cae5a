"""One small store for the tests of figures, the report and export, with text that looks like markup."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad

import cosmoxr as cx

TITLE = "</script><b>{x}</b>_% $\\frac$ & more"
#: The names of the two most discrepant supernovae.
MARKUP, FORMULA = "<b>{x}</b>_%", "=1+1"
RECIPE = f"""
title = '{TITLE}'
seed = 1
models = ["flat_lcdm", "flat_wcdm"]
[data]
mine = ["desi_dr2", {{ supernovae = "hd.csv" }}]
bao = "desi_dr2"
[methods.gls]
[methods.bootstrap]
resamples = 100
data = ["mine"]
[methods.left_out]
method = "jackknife"
treatment = "marginal"
data = ["mine"]
models = ["flat_lcdm"]
[methods.mcmc]
steps = 40
data = ["bao"]
models = ["flat_lcdm"]
[methods.influence]
data = ["mine"]
models = ["flat_wcdm"]
[methods.profile]
data = ["bao"]
models = ["flat_wcdm"]
"""


def comoving(z, Omega_m):
    """D_M in c/H0, in flat ΛCDM."""
    return np.array([quad(lambda x: (Omega_m * (1 + x) ** 3 + 1 - Omega_m) ** -0.5, 0, end)[0] for end in z])


@cache
def _built(folder):
    folder.mkdir()
    z = np.geomspace(0.02, 1.2, 80)
    mu = 5 * np.log10((1 + z) * comoving(z, 0.3) * 4283) + 25 + np.random.default_rng(1).normal(0, 0.1, 80)
    names = [f"sn{row}" for row in range(80)]
    names[2], names[78] = FORMULA, MARKUP
    mu[[2, 78]] += 0.6
    pd.DataFrame({"name": names, "z": z, "mu": mu, "sigma": 0.1}).to_csv(folder / "hd.csv", index=False)
    (folder / "recipe.toml").write_text(RECIPE, encoding="utf-8")
    cx.run(folder / "recipe.toml", store=folder / "example.zarr", workers=1)
    return folder / "example.zarr"


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return _built(tmp_path_factory.getbasetemp() / "example_store")
