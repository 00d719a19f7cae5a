"""Sending the tasks of Dask graphs to threads or to a cluster, with a bounded number in flight."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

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
    #: None for a constant.
    keys: tuple[Hashable, ...] | None
    version: str

    def __call__(self, *results: Any) -> Any:
        if cosmoxr.__version__ != self.version:
            raise InputError(f"A worker has cosmoxr {cosmoxr.__version__}, and this run has {self.version}.")
        if self.keys is None:
            return self.node
        with one_blas_thread():
            return self.node(dict(zip(self.keys, results, strict=True)))


def _submitted(executor: Executor, tasks: Iterable["Delayed"], constants: dict[Any, Future]) -> list[Future]:
    """Submit each key of some tasks once. A constant is sent once for the whole run."""
    from dask.task_spec import Alias, DataNode, Task
    from dask.utils import key_split

    futures: dict[Any, Future] = {}

    def submit(key: Any, graph: Mapping[Any, Any]) -> Future:
        node = graph[key]
        known = futures if isinstance(node, Task | Alias) else constants
        if key not in known:
            keys = tuple(node.dependencies) if isinstance(node, Task | Alias | DataNode) else None
            inputs = [submit(needed, graph) for needed in keys or ()]
            known[key] = executor.submit(key_split(key), _Call(node, keys, cosmoxr.__version__), inputs)
        return known[key]

    return [submit(task.key, dict(task.__dask_graph__())) for task in tasks]


def as_finished(
    executor: Executor, batches: Iterable[Mapping[Tag, "Delayed"]]
) -> Iterator[tuple[Tag, Future]]:
    """Run batches of tasks, and yield each task's tag and future when it ends.

    The tasks of one batch share what they have in common. A batch is taken only when there is room for it,
    so memory does not grow with the size of a job.
    """
    finished: SimpleQueue[tuple[set[Tag], Tag, Future]] = SimpleQueue()
    constants: dict[Any, Future] = {}
    waiting, in_flight = iter(batches), 0

    def start(batch: Mapping[Tag, "Delayed"]) -> None:
        left = set(batch)
        for tag, future in zip(batch, _submitted(executor, batch.values(), constants), strict=True):
            future.add_done_callback(lambda done, tag=tag: finished.put((left, tag, done)))  # type: ignore[misc]

    while True:
        room = 2 * executor.slots() + 2
        while in_flight < room and (batch := next(waiting, None)) is not None:
            start(batch)
            in_flight += bool(batch)
        if not in_flight:
            return
        try:
            left, tag, future = finished.get(timeout=_WATCH_SECONDS)
        except Empty:
            continue
        left.remove(tag)
        in_flight -= not left
        yield tag, future
