"""The parametric bootstrap."""

import numpy as np
import pandas as pd

from cosmoxr.catalogues.layout import variable
from cosmoxr.estimators.diagnostics.mocks import Universe, mock_chunk
from cosmoxr.estimators.estimator import Chunk, Estimator, Resamples, Seed
from cosmoxr.estimators.job import Job, Sweep
from cosmoxr.estimators.resampling.statistics import TOTALS, BootstrapStatistics
from cosmoxr.estimators.resampling.tasks import REFITS
from cosmoxr.estimators.result import Reporter, base_result, listed
from cosmoxr.likelihood.analysis import Analysis
from cosmoxr.likelihood.fit import fit


@Estimator
def parametric_bootstrap(
    analysis: Analysis, *, resamples: Resamples = 1000, seed: Seed = 0, chunk: Chunk = None
) -> Job:
    """Refit mocks of the best fit, drawn with the data's covariance. The refits are lazy.

    It trusts the covariance where `bootstrap` trusts the scatter of the rows, and so needs no more of them
    than a fit does. Mock i is ``simulate(data, model, seed=seed, resample=i)``.

    Parameters
    ----------
    resamples, seed : int
    chunk : int
        Mocks in one Dask task.
    """
    whole, universe = fit(analysis), Universe.at(analysis)
    noiseless, reporter = universe.fitted(analysis), Reporter(whole)
    base = base_result(whole, reporter, "bootstrap", coords={"resample": pd.Index(np.arange(resamples))})
    # Refits stay where they start along a direction that the data do not measure.
    unmeasured = noiseless.curvature.unmeasured
    names = listed(reporter.parameters, unmeasured)
    flags = [f"the data do not determine {names}, so that resampled σ is no error bar"] if names else []
    return Sweep(
        base=base.assign(trusted=variable(~unmeasured, "parameter")),
        rows=REFITS,
        totals=TOTALS,
        chunk=chunk or mock_chunk(whole, resamples),
        task=universe.refit_tasks(noiseless, seed),
        reduce=BootstrapStatistics(reporter, flags),
    )
