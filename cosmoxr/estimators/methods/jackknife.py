"""The jackknife."""

import numpy as np

from cosmoxr.estimators.estimator import Chunk, Estimator
from cosmoxr.estimators.job import Job, Sweep
from cosmoxr.estimators.resampling import index_sets
from cosmoxr.estimators.resampling.base import resampling_base
from cosmoxr.estimators.resampling.leverage import leverage
from cosmoxr.estimators.resampling.statistics import JACKKNIFE_TOTALS, JackknifeStatistics
from cosmoxr.estimators.resampling.tasks import REFITS, default_chunk, gram_tasks, refit_tasks
from cosmoxr.estimators.resampling.treatments import FLAGS, Treatment, check_grouping, leave_out
from cosmoxr.estimators.resampling.units import By, units_of
from cosmoxr.estimators.result import Reporter
from cosmoxr.likelihood.analysis import Analysis
from cosmoxr.likelihood.fit import fit
from cosmoxr.likelihood.minima import Optimizer
from cosmoxr.likelihood.refitter import refitter_of


@Estimator
def jackknife(
    analysis: Analysis,
    *,
    treatment: Treatment = "whitened",
    by: By = None,
    optimizer: Optimizer = "auto",
    chunk: Chunk = None,
) -> Job:
    """Refit with each observation, or group, left out in turn. The refits are lazy.

    Parameters
    ----------
    treatment : {"whitened", "precision", "marginal"}
        What is left out: a whitened row, which gives right error bars; a row and column of C⁻¹, as in
        arXiv:2601.16197; or a row and column of C, which gives influence.
    by : str, list of float, or mapping
        Leave out groups: a column such as ``"survey"``, edges of redshift bins, or ``{column: edges}``.
    optimizer : {"auto", "bobyqa"}
        As for `gls`.
    chunk : int
        Resamples in one Dask task.
    """
    check_grouping(treatment, by)
    units = units_of(analysis, by)
    whole = fit(analysis, optimizer)
    reporter, lean = Reporter(whole), leverage(whole, units)
    schemes = [leave_out(design, own, treatment) for design, own in zip(whole.designs, units, strict=True)]
    sizes = np.concatenate([own.sizes for own in units if own])
    return Sweep(
        base=resampling_base(whole, reporter, "jackknife", len(sizes), lean),
        rows=REFITS,
        totals=JACKKNIFE_TOTALS,
        chunk=chunk or default_chunk(whole, len(sizes), draws_rows=False, optimizer=optimizer),
        task=refit_tasks(refitter_of(whole, optimizer), gram_tasks(whole, schemes)),
        reduce=JackknifeStatistics(reporter, FLAGS[treatment] + lean.flags, sizes, lean),
        index_sets=index_sets.left_out(whole, units),
    )
