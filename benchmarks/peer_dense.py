"""The joint fit by `benchmarks.dense`, from NumPy files and without importing xarray."""

from types import SimpleNamespace

from benchmarks.dense import Dense
from benchmarks.peer_jobs import BOUNDS, NAMES, OFFSET_VARIANCE, START, arrays, without


class _Columns(dict):
    """As much of a Dataset as `Dense` reads."""

    @property
    def data_vars(self):
        return {name: SimpleNamespace(values=column) for name, column in self.items()}


class Peer:
    def __init__(self, folder):
        sn, bao = arrays(folder)
        sn["covariance"] += OFFSET_VARIANCE
        self.chi2 = dense = Dense([_Columns(bao), _Columns(sn)], "flat_w0wacdm")
        dense.names, dense.bounds = NAMES, BOUNDS.T
        self._whole = dense.sources[-1]["precision"]

    def best_fit(self, start=START):
        return self.chi2.fit(start)[1]

    def refit(self, row, start):
        self.chi2.sources[-1]["precision"] = without(self._whole, row)
        return self.best_fit(start)
