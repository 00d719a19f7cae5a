"""Variables that fetch their rows when first used, without Dask."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from cosmoxr.typing import Array


class _Rows(BackendArray):
    def __init__(
        self, fetch: Callable[[int, int], Array], shape: Sequence[int], dtype: Any, chunk: int
    ) -> None:
        self._fetch, self._chunk, self.shape, self.dtype = fetch, chunk, tuple(shape), np.dtype(dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._outer)

    def _outer(self, key: tuple[Any, ...]) -> Array:
        """Fetch only the chunks that hold the wanted rows, which come in rising order."""
        wanted = np.arange(self.shape[0])[key[0]]
        rows = np.atleast_1d(wanted)
        # With an integer and an array in one key, NumPy would move the array's axis to the front.
        rest = tuple(slice(k, k + 1 or None) if isinstance(k, int | np.integer) else k for k in key[1:])
        parts = [np.empty((0, *self.shape[1:]), self.dtype)[:, *rest]]
        for run in np.split(rows, np.flatnonzero(np.diff(rows // self._chunk)) + 1) if rows.size else ():
            parts.append(self._fetch(int(run[0]), int(run[-1]) + 1)[run - run[0]][:, *rest])
        dropped = tuple(axis for axis, k in enumerate(key) if isinstance(k, int | np.integer))
        return np.concatenate(parts).squeeze(dropped)


def lazy_variable(
    dims: Sequence[str],
    shape: Sequence[int],
    dtype: Any,
    fetch: Callable[[int, int], Array],
    chunk: int,
    attrs: Mapping[str, Any] | None = None,
) -> xr.Variable:
    """Return a variable whose rows come from ``fetch(start, stop)``, at most one chunk at a time."""
    array: Any = indexing.LazilyIndexedArray(_Rows(fetch, shape, dtype, chunk))
    cached = indexing.MemoryCachedArray(indexing.CopyOnWriteArray(array))  # type: ignore[no-untyped-call]
    return xr.Variable(dims, cached, attrs, {"preferred_chunks": {dims[0]: chunk}}, fastpath=True)
