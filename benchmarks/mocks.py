"""100,000 mocks of DESI DR2 + Pantheon+, each fitted by two models, against dense fits by Py-BOBYQA."""

import numpy as np

import cosmoxr as cx
from benchmarks.dense import Dense
from benchmarks.harness import figure, seconds, speedup

MOCKS, DENSE_MOCKS = 100_000, 5
MODELS = ("flat_lcdm", "flat_w0wacdm")


def dense_fits(data):
    """Return the CPU time to fit one mock with both models, and both χ² of the first few mocks.

    The baseline is not charged for drawing a mock or for inverting the covariance, and starts at the truth.
    """
    likelihoods = [Dense(data, model) for model in MODELS]
    truth = dict(zip(likelihoods[0].names, likelihoods[0].fit()[0], strict=True)) | {"w0": -1, "wa": 0}
    total, chi2 = 0, []
    for resample in range(DENSE_MOCKS):
        bao, supernovae = cx.simulate(data, MODELS[0], resample=resample)
        for dense in likelihoods:
            dense.sources[0]["value"], dense.sources[1]["m"] = bao["value"].values, supernovae["m"].values
            start = np.array([truth[name] for name in dense.names])
            total += seconds(lambda dense=dense, start=start: chi2.append(dense.fit(start)[1]))
    return total / DENSE_MOCKS, np.reshape(chi2, (-1, 2)).T


def main():
    data, results = [cx.load("desi_dr2"), cx.load("pantheon_plus")], []
    ours = seconds(
        lambda: results.append(
            cx.significance(data, MODELS[1], baseline=MODELS[0], resamples=MOCKS).compute()
        )
    )
    theirs, chi2 = dense_fits(data)
    (result,) = results
    speedup(f"{MOCKS:,} mocks of DR2 + Pantheon+, two models each", MOCKS * theirs, ours, at_least=500)
    figure(
        "  failed refits", int((result.status == 3).sum() + (result.baseline_status == 3).sum()), at_most=0
    )
    excess = np.array([result.baseline_chi2, result.refit_chi2])[:, :DENSE_MOCKS] - chi2
    figure("  most by which a χ² exceeds the dense fit's", excess.max(), at_most=0.002)
    figure("  most by which the dense fit stops short", -excess.min())
    figure(
        "  p-value of the observed Δχ²",
        result.p_value.item(),
        note=f"Wilks: {result.wilks_p_value.item():.4g}",
    )


if __name__ == "__main__":
    main()
