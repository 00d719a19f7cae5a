"""The joint fit in cosmologix, compiled once and with JAX's cache of compiled code on."""

import jax
import jax.numpy as jnp
import numpy as np
from cosmologix import fitter, likelihoods, parameters

from benchmarks.peer_jobs import OFFSET_VARIANCE, START, H, arrays

# The others have no radiation.
FIXED = parameters.get_cosmo_params(H0=100 * H, Tcmb=1e-3, m_nu=0.0, M=-19.35)


def _named(x):
    return {**FIXED, "Omega_bc": x[0], "w": x[1], "wa": x[2], "rd": x[3] / H}


class Peer:
    batch_sizes = (64, 512)

    def __init__(self, folder, left_out=None):
        self._folder = folder
        sn, bao = arrays(folder, left_out)
        modulus = sn["m"] - 5 * np.log10((1 + sn["z_hel"]) / (1 + sn["z"]))
        likelihood = fitter.LikelihoodSum(
            [
                likelihoods.MuMeasurements(sn["z"], modulus, sn["covariance"] + OFFSET_VARIANCE),
                likelihoods.UncalibratedBAOLikelihood(
                    bao["z"], bao["value"], bao["covariance"], bao["quantity"].tolist()
                ),
            ]
        )
        self._residuals = jax.jit(lambda x, _: likelihood.weighted_residuals(_named(x)))
        self._jacobian = jax.jit(jax.jacfwd(self._residuals))
        self._one = jax.jit(lambda x: likelihood.negative_log_likelihood(_named(x)))
        self._many = jax.jit(jax.vmap(self._one))

    def chi2(self, x):
        return float(self._one(x))

    def batch(self, points):
        return np.asarray(self._many(points))

    def best_fit(self, start=START):
        _, extra = fitter.gauss_newton_partial(self._residuals, self._jacobian, jnp.array(start), {})
        return float(min(extra["loss"]))

    def refit(self, row, start):
        return Peer(self._folder, row).best_fit(start)
