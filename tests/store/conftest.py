import shutil

import pytest

import cosmoxr as cx

RECIPE = """
title = "BAO"
models = ["flat_lcdm", "flat_wcdm"]
[data]
bao = "desi_dr2"
[methods.gls]
[methods.bootstrap]
resamples = 40
"""


@pytest.fixture(scope="package")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "bao.toml"
    path.write_text(RECIPE)
    cx.run(path, store=path.with_suffix(".zarr"))
    return path


@pytest.fixture
def store(recipe, tmp_path):
    """A finished store that a test may change."""
    return shutil.copytree(recipe.with_suffix(".zarr"), tmp_path / "store.zarr")
