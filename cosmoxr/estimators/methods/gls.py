"""Generalised least squares."""

from cosmoxr.estimators.estimator import Estimator
from cosmoxr.estimators.job import Job
from cosmoxr.estimators.result import Reporter, base_result, gls_statistics
from cosmoxr.likelihood.analysis import Analysis
from cosmoxr.likelihood.fit import fit
from cosmoxr.likelihood.minima import Optimizer


@Estimator
def gls(analysis: Analysis, *, optimizer: Optimizer = "auto") -> Job:
    """Minimise χ², with the covariance (½ ∂²χ²)⁻¹ from the full Hessian.

    Parameters
    ----------
    optimizer : {"auto", "bobyqa"}
        The batched Newton solver with Py-BOBYQA behind it, or Py-BOBYQA alone.
    """
    whole = fit(analysis, optimizer)
    reporter = Reporter(whole)
    return base_result(whole, reporter, "gaussian", gls_statistics(whole, reporter))
