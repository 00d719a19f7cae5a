"""The committed store, which every later version must open with the same numbers. Never write it again."""

from pathlib import Path

import pytest
import xarray as xr

import cosmoxr as cx
from cosmoxr.store.index_sets import with_counts
from cosmoxr.store.verification import verify

ARCHIVE = Path(__file__).parents[2] / "stores" / "archive.zarr"
#: The estimate and σ of Ω_m, as they were stored.
OMEGA_M = {
    ("flat_lcdm", "gls"): (0.3037233520859055, 0.008355845382486782),
    ("flat_lcdm", "bootstrap"): (0.3032007797057877, 0.009090481508923876),
    ("flat_lcdm", "importance"): (0.30432823568075307, 0.008349750479051074),
    ("flat_w0wacdm", "gls"): (0.3309021445416836, 0.016083856913083814),
    ("flat_w0wacdm", "bootstrap"): (0.34315366592317587, 0.0387471113874136),
    ("flat_w0wacdm", "importance"): (0.32897032968408807, 0.021182805920138523),
}


@pytest.fixture(scope="module")
def tree():
    return cx.open_store(ARCHIVE)


def test_it_is_whole_and_every_array_is_what_xarray_reads(tree):
    assert verify(ARCHIVE) == [] and tree.attrs["unfinished"] == []
    xr.testing.assert_equal(tree, xr.open_datatree(ARCHIVE, engine="zarr", consolidated=False))


def test_its_summary_has_the_same_numbers(tree):
    rows = cx.summary(tree).query("parameter == 'Omega_m'")
    assert {(row.model, row.method): (row.estimate, row.sigma) for row in rows.itertuples()} == OMEGA_M


def test_its_data_still_give_its_fit(tree):
    fit = cx.gls(cx.stored_data(tree, "bao_sn"), "flat_lcdm")
    assert fit.attrs["data_hash"] == tree["results/bao_sn/flat_lcdm/gls"].attrs["data_hash"]
    assert fit["estimate"].sel(parameter="Omega_m") == pytest.approx(OMEGA_M["flat_lcdm", "gls"][0], abs=1e-6)


def test_its_seed_still_gives_its_counts(tree):
    stored = tree["resamples/bao_sn/bootstrap"].to_dataset()
    xr.testing.assert_equal(with_counts(stored.drop_vars("counts")), stored)
