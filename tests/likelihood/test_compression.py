import pickle

import numpy as np
import pytest
from reference import PAPER_MODELS, PAPER_PRIORS, Dense

import cosmoxr as cx


def dense_profile(dense, columns, p):
    """Return the dense χ², minimised over the amplitudes of some columns."""
    residual = dense.residual({"M": -19.3, **p})
    pull = columns.T @ dense.precision
    return residual @ dense.precision @ residual - pull @ residual @ np.linalg.solve(
        pull @ columns, pull @ residual
    )


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_chi2_is_right_within_100_of_the_minimum_and_stays_high_beyond(paper_data, model):
    chi2, dense = cx.chi2_function(paper_data, model, priors=PAPER_PRIORS), Dense(paper_data)
    columns = np.column_stack([np.ones(1701), paper_data.is_calibrator])
    lower, upper = np.array([PAPER_PRIORS[name] for name in chi2.parameters]).T
    points = np.random.default_rng(0).uniform(lower, upper, size=(3000, len(lower)))
    ours = chi2(points)
    near = ours < ours.min() + 100
    for x, value in zip(points[near][:40], ours[near], strict=False):
        expected = dense_profile(dense, columns, dict(zip(chi2.parameters, x, strict=True)))
        assert value == pytest.approx(expected, abs=1e-3)
        assert chi2(x) == pytest.approx(value, abs=1e-8)
    for x in points[~near][:15]:
        assert (
            not dense_profile(dense, columns, dict(zip(chi2.parameters, x, strict=True))) < ours.min() + 99.9
        )


def test_an_unphysical_universe_has_infinite_chi2():
    chi2 = cx.chi2_function(cx.load("union3"), "lcdm", priors={"Omega_de": (-2, 2)})
    assert np.isinf(chi2([[0.02, 1.9], [0.3, 0.7]])).tolist() == [True, False]


def test_the_problem_is_small_and_picklable(paper_data):
    chi2 = cx.chi2_function([cx.load("desi_dr2"), paper_data], "flat_w0wacdm")
    payload = pickle.dumps(chi2)
    assert len(payload) < 100_000
    assert pickle.loads(payload)([0.3, -1, 0]) == chi2([0.3, -1, 0])
