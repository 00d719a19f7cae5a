"""The bootstrap."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from cosmoxr.errors import InputError
from cosmoxr.estimators.estimator import Chunk, Estimator, Resamples, Seed
from cosmoxr.estimators.job import Job, Sweep
from cosmoxr.estimators.resampling import index_sets
from cosmoxr.estimators.resampling.base import resampling_base
from cosmoxr.estimators.resampling.leverage import leverage
from cosmoxr.estimators.resampling.statistics import TOTALS, BootstrapStatistics, acceleration
from cosmoxr.estimators.resampling.tasks import REFITS, default_chunk, gram_tasks, refit_tasks
from cosmoxr.estimators.resampling.treatments import FLAGS, Treatment, check_grouping, draw, leave_out
from cosmoxr.estimators.resampling.units import By, Units, units_of
from cosmoxr.estimators.result import Reporter
from cosmoxr.likelihood.analysis import Analysis
from cosmoxr.likelihood.fit import Fit, fit
from cosmoxr.likelihood.minima import Optimizer
from cosmoxr.likelihood.refitter import Refitter, refitter_of, usable
from cosmoxr.typing import FloatArray


def _jackknife_shifts(
    whole: Fit, refitter: Refitter, units: Sequence[Units | None], treatment: Treatment
) -> list[FloatArray]:
    """Return each resampled source's leave-one-out refits, less the full fit."""
    schemes = [leave_out(design, own, treatment) for design, own in zip(whole.designs, units, strict=True)]
    shifts: list[FloatArray] = []
    for own in filter(None, units):
        end, step, parts = own.offset + len(own), default_chunk(whole, len(own), draws_rows=False), []
        for start in range(own.offset, end, step):
            pairs = zip(schemes, whole.problem.grams, strict=True)
            found = refitter([s.grams(start, min(start + step, end)) if s else gram for s, gram in pairs])
            parts.append(found.values[usable(found.status)] - whole.values)
        shifts.append(np.vstack(parts))
    return shifts


@Estimator
def bootstrap(
    analysis: Analysis,
    *,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    treatment: Treatment = "whitened",
    by: By = None,
    interval: Literal["percentile", "bca"] = "percentile",
    optimizer: Optimizer = "auto",
    chunk: Chunk = None,
) -> Job:
    """Refit with observations, or groups, drawn with replacement. The refits are lazy.

    Each source keeps its size, and a Gaussian prior or constraint has its centre redrawn.

    Parameters
    ----------
    resamples, seed : int
    treatment : {"whitened", "precision"}
        What is drawn: whitened rows, which give right error bars, or rows and columns of C⁻¹, as in
        arXiv:2601.16197.
    interval : {"percentile", "bca"}
        Percentiles of the refits, or bias-corrected and accelerated ones, which run a jackknife at once.
    by, optimizer, chunk
        As for `jackknife`.
    """
    if treatment == "marginal":
        raise InputError(
            "The bootstrap has no 'marginal' treatment: repeating a row of the covariance makes it singular. "
            "Use 'whitened'."
        )
    check_grouping(treatment, by)
    units = units_of(analysis, by)
    whole = fit(analysis, optimizer)
    reporter, lean, refitter = Reporter(whole), leverage(whole, units), refitter_of(whole, optimizer)
    schemes = [draw(design, own, treatment, seed) for design, own in zip(whole.designs, units, strict=True)]
    skew = None
    if interval == "bca":
        skew = acceleration(
            _jackknife_shifts(whole, refitter, units, treatment), lean.held_covariance.diagonal()
        )
    drawn = index_sets.drawn(whole, units, seed, resamples)
    return Sweep(
        base=resampling_base(whole, reporter, "bootstrap", resamples, lean),
        rows=REFITS,
        totals=TOTALS,
        chunk=chunk or default_chunk(whole, resamples, draws_rows=True, optimizer=optimizer),
        task=refit_tasks(refitter, gram_tasks(whole, schemes)),
        reduce=BootstrapStatistics(reporter, FLAGS[treatment] + lean.flags, skew),
        index_sets=drawn,
        lazy_index_sets=index_sets.counts(drawn),
    )
