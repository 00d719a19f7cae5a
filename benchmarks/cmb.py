"""DESI DR2 + compressed CMB + Pantheon+ in flat w0waCDM, beside Cobaya with CAMB (the ``peers`` extra).

The figure is CPU time over effective samples. cosmoxr pays for a whole run: compression, fit, burn-in and
summary. Cobaya runs for a minute, from a point of the posterior and with its covariance, so nothing is scaled
and it pays only for its steady state. CAMB computes the background alone.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import cosmoxr as cx
from benchmarks.harness import figure, seconds, speedup
from benchmarks.peer_cosmoxr import MODEL, posterior_draws, seconds_a_sample
from benchmarks.peer_files import write_for_cobaya
from benchmarks.peer_jobs import refuse_network
from benchmarks.peers import missing
from cosmoxr.numerics.memo import forget

PEER_SECONDS = 60
BOUNDS = {"Omega_m": (0.01, 0.99), "w0": (-3, 1), "wa": (-3, 2), "omega_b": (0.005, 0.1), "h": (0.2, 1)}
CONSTRAINTS = ["w0 + wa < 0"]


def _cobaya(cmb, draws, expected):
    """Return Cobaya's CPU time for an effective sample."""
    from benchmarks.peer_cobaya import OMEGA_NU, model_of, sample

    mean, precision = cmb.value.values, np.linalg.inv(cmb.covariance.values)

    def compressed_cmb(_self):
        theta, baryons, dark = (_self.provider.get_param(name) for name in ("thetastar", "ombh2", "omch2"))
        residual = np.array([theta / 100, baryons, baryons + dark]) - mean
        return -residual @ precision @ residual / 2

    params = {
        "H0": {"value": lambda h: 100 * h},
        "ombh2": {"value": lambda omega_b: omega_b},
        "omch2": {"value": lambda Omega_m, h, omega_b: Omega_m * h**2 - OMEGA_NU - omega_b},
    }
    likelihood = {"cmb": {"external": compressed_cmb, "requires": ["thetastar", "ombh2", "omch2"]}}
    with tempfile.TemporaryDirectory() as folder:
        write_for_cobaya(Path(folder))
        model = model_of(folder, BOUNDS, draws[0].tolist(), params, likelihood)
    with threadpool_limits(1):
        chi2 = [-2 * model.loglike(x, return_derived=False) for x in draws[: len(expected)]]
        difference = np.abs(chi2 - expected).max()
        figure(f"largest difference in χ² from Cobaya, {len(expected)} draws", difference, at_most=0.05)
        return 1 / sample(model, draws, PEER_SECONDS)


def main():
    data = [cx.load(name) for name in ("desi_dr2", "cmb_compressed", "pantheon_plus")]
    draws = posterior_draws(data, BOUNDS, constraints=CONSTRAINTS)
    chi2 = cx.chi2_function(data, MODEL)
    points = draws[:, [list(BOUNDS).index(name) for name in chi2.parameters]]
    ours = {}
    with threadpool_limits(1):
        figure("one likelihood, µs", 1e6 * seconds(lambda: chi2(points[0]), 200))
        figure("a likelihood in a batch, µs", 1e6 * seconds(lambda: chi2(points), 10) / len(points))
        for method in ("mcmc", "importance"):
            forget()
            ours[method] = seconds_a_sample(method, data, constraints=CONSTRAINTS)
            figure(f"effective samples a CPU second, {method}", 1 / ours[method])
    if not missing("cobaya"):
        theirs = _cobaya(data[1], draws, chi2(points[:20]))
        for method, cost in ours.items():
            speedup(f"an effective sample, {method} against Cobaya", theirs, cost, at_least=300)


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    main()
