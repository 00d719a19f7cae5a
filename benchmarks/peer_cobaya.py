"""The joint fit in Cobaya, with CAMB's background alone and Cobaya's own likelihoods of these data."""

import time

import numpy as np
from cobaya.model import get_model
from cobaya.sampler import get_sampler

from benchmarks.peer_jobs import BOUNDS, NAMES, START, H, effective_size, without

OMEGA_NU = 0.06 / 93.14


def model_of(folder, bounds, start, params, likelihoods=None):
    """Return Cobaya's model of DESI DR2 and Pantheon+ in flat w0waCDM. Omega_m, w0 and wa must be free."""
    sampled = {
        name: {"prior": {"min": lower, "max": upper}, "ref": value, "proposal": 0.02 * abs(value) or 0.1}
        for (name, (lower, upper)), value in zip(bounds.items(), start, strict=True)
    }
    for name in sampled.keys() - {"wa"}:
        sampled[name]["drop"] = True
    return get_model(
        {
            "theory": {"camb": {"path": "global", "extra_args": {"dark_energy_model": "ppf"}}},
            "likelihood": {"sn.pantheonplus": None, "bao.desi_dr2": None, **(likelihoods or {})},
            "params": {**sampled, "w": {"value": "lambda w0: w0", "derived": False}, **params},
            "packages_path": str(folder),
            "debug": 40,
        }
    )


def sample(model, draws, seconds):
    """Return the effective samples a CPU second of Cobaya's MCMC, spared its burn-in and its learning.

    It starts at one of ``draws`` from the posterior, and proposes from their covariance.
    """
    names = list(model.parameterization.sampled_params())
    model.prior.set_reference(dict(zip(names, draws[0].tolist(), strict=True)))
    options = {
        "covmat": np.cov(draws.T),
        "covmat_params": names,
        "learn_proposal": False,
        "measure_speeds": False,
        "Rminus1_stop": 0,
        "seed": 1,
        "callback_every": 20,
    }

    def stop(sampler):
        if time.process_time() > began + seconds:
            sampler.max_samples = 0

    sampler = get_sampler({"mcmc": {**options, "callback_function": stop}}, model)
    began = time.process_time()
    sampler.run()
    spent = time.process_time() - began
    chain = sampler.products()["sample"].data
    steps = np.repeat(chain[names].to_numpy(), chain["weight"].to_numpy(int), axis=0)
    return effective_size(steps[:, None]) / spent


class Peer:
    def __init__(self, folder):
        params = {
            "H0": 100 * H,
            "ombh2": 0.0224,
            "omch2": {"value": lambda Omega_m: Omega_m * H**2 - 0.0224 - OMEGA_NU, "derived": False},
            "rdrag": {"value": lambda h_rd: h_rd / H, "derived": False},
        }
        self._model = model_of(folder, dict(zip(NAMES, BOUNDS.tolist(), strict=True)), START.tolist(), params)
        self._whole = self._model.likelihood["sn.pantheonplus"].invcov

    def chi2(self, x):
        return -2 * self._model.loglike(x, return_derived=False)

    def best_fit(self, start=START):
        self._model.prior.set_reference(dict(zip(NAMES, start.tolist(), strict=True)))
        # The default minimiser stops early on this fit.
        options = {"method": "iminuit", "best_of": 1, "ignore_prior": True}
        sampler = get_sampler({"minimize": options}, self._model)
        sampler.run()
        return float(sampler.products()["minimum"]["chi2"])

    def refit(self, row, start):
        self._model.likelihood["sn.pantheonplus"].invcov = without(self._whole, row)
        return self.best_fit(start)

    def sample(self, draws, seconds):
        return sample(self._model, draws, seconds)
