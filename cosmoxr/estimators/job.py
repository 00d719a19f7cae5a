"""The work that an estimator leaves to be done, in a form that a run can schedule, stage and resume."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import getitem
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from cosmoxr.typing import Array

if TYPE_CHECKING:
    from dask.delayed import Delayed

#: Arrays by the name of the result's variable.
Arrays: TypeAlias = dict[str, Array]


class Layout(NamedTuple):
    """The dimensions and type of a variable that is not yet computed. Text has the type ``object``."""

    dims: tuple[str, ...]
    dtype: type = float


@dataclass(frozen=True)
class Single:
    """Work that is done in one piece, such as a sampler's run."""

    #: What is known at once.
    base: xr.Dataset
    #: Turns `base` into the result. It is sent to a worker, so it holds no covariance matrix.
    complete: Callable[[xr.Dataset], xr.Dataset]


@dataclass(frozen=True)
class Sweep:
    """Work that is mapped over ``resample`` and then reduced."""

    #: What is known at once, with every coordinate of the result.
    base: xr.Dataset
    #: The variables that `task` computes. The first dimension of each is ``resample``.
    rows: Mapping[str, Layout]
    #: The variables that `reduce` computes.
    totals: Mapping[str, Layout]
    #: How many resamples one task should take.
    chunk: int
    #: ``task(start, stop)`` is a Dask task for those positions along ``resample``. A row does not depend
    #: on the range that it is computed in, and tasks of different models share keys where they share work.
    task: Callable[[int, int], "Delayed"]
    #: Computes the totals from all the rows.
    reduce: Callable[[Arrays], Arrays]
    #: Which observations each resample holds. They are the same for every model, and may be lazy.
    index_sets: xr.Dataset = field(default_factory=xr.Dataset)

    @property
    def size(self) -> int:
        """The number of resamples."""
        return self.base.sizes["resample"]

    def finish(self, rows: Arrays) -> xr.Dataset:
        """Return the result, without its index sets, from all the computed rows."""
        return self._labelled({**rows, **self.reduce(rows)})

    def lazy(self) -> xr.Dataset:
        """Return the result with its index sets, as Dask arrays that compute nothing yet."""
        import dask.array as da
        from dask.delayed import delayed

        ranges = [range(self.size)[start : start + self.chunk] for start in range(0, self.size, self.chunk)]
        pieces = [self.task(span.start, span.stop) for span in ranges]
        totals = delayed(self.reduce)(delayed(concatenated)(pieces))

        def pick(piece: "Delayed", name: str, layout: Layout, length: int) -> Array:
            shape = [length if dim == "resample" else self.base.sizes[dim] for dim in layout.dims]
            meta = np.empty((0,) * len(shape), layout.dtype)
            picked: Array = da.from_delayed(delayed(getitem, pure=True)(piece, name), tuple(shape), meta=meta)
            return picked

        arrays = {name: pick(totals, name, layout, self.size) for name, layout in self.totals.items()}
        for name, layout in self.rows.items():
            parts = [pick(piece, name, layout, len(span)) for piece, span in zip(pieces, ranges, strict=True)]
            arrays[name] = da.concatenate(parts)
        return self._labelled(arrays).assign(self.index_sets.data_vars)

    def _labelled(self, arrays: Arrays) -> xr.Dataset:
        layouts = {**self.rows, **self.totals}
        return self.base.assign({name: (layout.dims, arrays[name]) for name, layout in layouts.items()})


#: A finished result, or the work that leads to one.
Job: TypeAlias = xr.Dataset | Single | Sweep


def concatenated(pieces: list[Arrays]) -> Arrays:
    """Join the rows of consecutive tasks."""
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
