"""Sending the tasks of Dask graphs to threads or to a cluster, with a bounded number in flight."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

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

    def __call__(self, *results: Any) -> Any:
        with one_blas_thread():
            return self.node(dict(zip(self.keys, results, strict=True)))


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

    def _submit(self, key: Any, graph: Mapping[Any, Any], shared: dict[Any, Future]) -> Future:
        """Submit a key after those that it needs: once for a batch, or for a constant once for all."""
        from dask.task_spec import DataNode
        from dask.utils import key_split

        known = self._constants if isinstance(node := graph[key], DataNode) else shared
        if key not in known:
            keys = tuple(node.dependencies)
            inputs = [self._submit(needed, graph, shared) for needed in keys]
            known[key] = self._executor.submit(key_split(key), _Call(node, keys), inputs)
        return known[key]

    def _fill(self) -> None:
        room = 2 * self._executor.slots() + 2 - self._running
        for batch in islice(self._waiting, max(room, 0)):
            left, shared = set(batch), dict[Any, Future]()
            for tag, task in batch.items():
                future = self._submit(task.key, dict(task.__dask_graph__()), shared)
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
