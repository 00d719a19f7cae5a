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
        if isinstance(key, indexing.VectorizedIndexer):
            support = indexing.IndexingSupport.OUTER
            return indexing.explicit_indexing_adapter(key, self.shape, support, self._outer)
        return self._outer(key.tuple)

    def _outer(self, key: tuple[Any, ...]) -> Array:
        """Fetch only the chunks that hold the wanted rows, each once."""
        rows, *others = (np.atleast_1d(np.arange(size)[k]) for size, k in zip(self.shape, key, strict=True))
        values = np.empty([len(rows), *map(len, others)], self.dtype)
        order = np.argsort(rows, kind="stable")
        for run in (
            np.split(order, np.flatnonzero(np.diff(rows[order] // self._chunk)) + 1) if rows.size else ()
        ):
            first = int(rows[run[0]])
            part = self._fetch(first, int(rows[run[-1]]) + 1)[rows[run] - first]
            for axis, positions in enumerate(others, start=1):
                if not np.array_equal(positions, np.arange(self.shape[axis])):
                    part = part.take(positions, axis)
            values[run] = part
        return values.squeeze(tuple(axis for axis, k in enumerate(key) if isinstance(k, int | np.integer)))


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
