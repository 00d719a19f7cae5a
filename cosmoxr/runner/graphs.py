"""Sending the tasks of Dask graphs to threads or to a cluster, with a bounded number in flight."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import cosmoxr
from cosmoxr.errors import InputError
from cosmoxr.numerics.threads import one_blas_thread

if TYPE_CHECKING:
    from dask.delayed import Delayed

Tag = TypeVar("Tag")

_WATCH_SECONDS = 1.0


class Future(Protocol):
    """What the futures of `concurrent.futures` and of `distributed` have in common."""

    def result(self) -> Any: ...

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None: ...


class Executor(Protocol):
    """Somewhere to run tasks."""

    def slots(self) -> int:
        """Return how many tasks can run at once, or raise `InputError` if none ever will."""

    def submit(self, name: str, call: Callable[..., Any], inputs: Sequence[Future]) -> Future:
        """Call a function on the results of earlier tasks. Earlier tasks go first."""


@dataclass(frozen=True)
class _Call:
    """One node of a graph, as a function of the results that it depends on."""

    node: Any
    keys: tuple[Hashable, ...]
    version: str

    def __call__(self, *results: Any) -> Any:
        if cosmoxr.__version__ != self.version:
            raise InputError(f"A worker has cosmoxr {cosmoxr.__version__}, and this run has {self.version}.")
        with one_blas_thread():
            return self.node(dict(zip(self.keys, results, strict=True)))


def _submitted(executor: Executor, tasks: Iterable["Delayed"], constants: dict[Any, Future]) -> list[Future]:
    """Submit each key of some tasks once. A constant is sent once for the whole run."""
    from dask.task_spec import DataNode
    from dask.utils import key_split

    futures: dict[Any, Future] = {}

    def submit(key: Any, graph: Mapping[Any, Any]) -> Future:
        node = graph[key]
        known = constants if isinstance(node, DataNode) else futures
        if key not in known:
            keys = tuple(node.dependencies)
            inputs = [submit(needed, graph) for needed in keys]
            known[key] = executor.submit(key_split(key), _Call(node, keys, cosmoxr.__version__), inputs)
        return known[key]

    return [submit(task.key, dict(task.__dask_graph__())) for task in tasks]


class Flight(Generic[Tag]):
    """Batches of tasks, which start at once. Iterating yields each task's tag and future when it ends.

    The tasks of one batch share what they have in common. A batch is taken only when there is room for it,
    so memory does not grow with the size of a job.
    """

    def __init__(self, executor: Executor, batches: Iterable[Mapping[Tag, "Delayed"]]) -> None:
        self._executor, self._waiting, self._running = executor, filter(None, batches), 0
        self._finished: SimpleQueue[tuple[set[Tag], Tag, Future]] = SimpleQueue()
        self._constants: dict[Any, Future] = {}
        self._fill()

    def _report(self, left: set[Tag], tag: Tag, future: Future) -> None:
        self._finished.put((left, tag, future))

    def _fill(self) -> None:
        room = 2 * self._executor.slots() + 2 - self._running
        for batch in islice(self._waiting, max(room, 0)):
            left, futures = set(batch), _submitted(self._executor, batch.values(), self._constants)
            for tag, future in zip(batch, futures, strict=True):
                future.add_done_callback(partial(self._report, left, tag))
            self._running += 1

    def __iter__(self) -> Iterator[tuple[Tag, Future]]:
        while self._running:
            try:
                left, tag, future = self._finished.get(timeout=_WATCH_SECONDS)
            except Empty:
                # Workers may have joined, or the scheduler may have gone.
                self._fill()
                continue
            left.remove(tag)
            self._running -= not left
            self._fill()
            yield tag, future
