"""The joint fit in cosmofit. It reads only its own copies of the releases; χ² shows them to be the same."""

from dataclasses import replace

import numpy as np
from cosmofit import CPL, Fitter
from cosmofit.data.covariance import DenseCovariance

from benchmarks.peer_jobs import BOUNDS, START, H

NAMES = ["Omega_m", "w0", "wa", "rd"]
UNITS = np.array([1, 1, 1, 1 / H])


class Peer:
    def __init__(self, folder):
        self._fitter = Fitter(
            model=CPL,
            datasets=["desi", "pantheon"],
            dataset_kwargs={"desi": {"version": "desi2025"}},
            free_params=NAMES,
            initial={"H0": 100 * H, **dict(zip(NAMES, START * UNITS, strict=True))},
            bounds=dict(zip(NAMES, map(tuple, BOUNDS * UNITS[:, None]), strict=True)),
        )
        self._whole = self._fitter.likelihoods[1].data

    def chi2(self, x):
        return self._fitter.chi2(x * UNITS)

    def best_fit(self, start=START):
        # Giving the step turns off a Nelder-Mead polish that this fit does not need.
        return self._fitter.best_fit(start * UNITS, eps=1e-7).fun

    def refit(self, row, start):
        whole, likelihood = self._whole, self._fitter.likelihoods[1]
        keep = np.arange(whole.size) != row
        columns = {name: getattr(whole, name)[keep] for name in ("z_hd", "z_cmb", "z_hel", "m_b_corr")}
        covariance = DenseCovariance(whole.covariance.matrix[np.ix_(keep, keep)])
        likelihood.data = replace(whole, **columns, covariance=covariance, cepheid=None, ceph_dist=None)
        likelihood.covariance = covariance
        likelihood._setup_offset_marginalization()
        return self.best_fit(start)
