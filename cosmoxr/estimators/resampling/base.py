"""The part of a resampling's result that is known before any refit."""

import numpy as np
import pandas as pd
import xarray as xr

from cosmoxr.catalogues.layout import variable
from cosmoxr.estimators.resampling.leverage import Leverage
from cosmoxr.estimators.result import Reporter, base_result
from cosmoxr.likelihood.fit import Fit


def resampling_base(fit: Fit, reporter: Reporter, kind: str, size: int, leverage: Leverage) -> xr.Dataset:
    """Return the best fit over ``size`` resamples, with two variables over ``parameter``.

    ``leverage`` is the largest share of the variance that one unit carries, and ``trusted`` is false where
    that is too large for the resampled σ to be offered as an error bar.
    """
    base = base_result(fit, reporter, kind, coords={"resample": pd.Index(np.arange(size))})
    return base.assign(
        leverage=variable(leverage.share, "parameter"), trusted=variable(leverage.trusted, "parameter")
    )
