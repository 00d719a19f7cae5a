"""Sending the tasks of Dask graphs to threads or to a cluster, with a bounded number in flight."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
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
    """Some nodes of a graph, as a function of the results that they depend on."""

    nodes: Mapping[Any, Any]
    inputs: tuple[Hashable, ...]
    #: A key, or a list of them.
    output: Any

    def __call__(self, *results: Any) -> Any:
        known = dict(zip(self.inputs, results, strict=True))

        def value(key: Hashable) -> Any:
            if key not in known:
                node = self.nodes[key]
                known[key] = node({needed: value(needed) for needed in node.dependencies})
            return known[key]

        try:
            with one_blas_thread():
                return list(map(value, self.output)) if isinstance(self.output, list) else value(self.output)
        finally:
            # The recursion is a reference cycle, which would keep the Gram matrices in memory.
            known.clear()


class Flight(Generic[Tag]):
    """Batches of tasks, which start at once. Iterating yields each task's tag and future when it ends.

    The tasks of one batch share what they have in common. A batch is taken only when there is room for it,
    so memory does not grow with the size of a job. While plenty of work is waiting, a batch goes to one
    worker whole, which spares the scheduler and moves nothing between workers.
    """

    def __init__(self, executor: Executor, batches: Iterable[Mapping[Tag, "Delayed"]]) -> None:
        self._executor, self._waiting, self._running = executor, filter(None, batches), 0
        self._next: deque[Mapping[Tag, Delayed]] = deque()
        self._finished: SimpleQueue[Callable[[], list[tuple[Tag, Future]]]] = SimpleQueue()
        self._constants: dict[Any, Future] = {}
        self._fill()

    def _submit(self, key: Any, graph: Mapping[Any, Any], shared: dict[Any, Future]) -> Future:
        """Submit a key after those that it needs: once for a batch, or for a constant once for all."""
        from dask.utils import key_split

        known = self._constants if _is_constant(node := graph[key]) else shared
        if key not in known:
            keys = tuple(node.dependencies)
            inputs = [self._submit(needed, graph, shared) for needed in keys]
            known[key] = self._executor.submit(key_split(key), _Call({key: node}, keys, key), inputs)
        return known[key]

    def _when_done(self, future: Future, collect: Callable[[Future], list[tuple[Tag, Future]]]) -> None:
        future.add_done_callback(lambda done: self._finished.put(partial(collect, done)))

    def _start_apart(self, batch: Mapping[Tag, "Delayed"]) -> None:
        left, shared = set(batch), dict[Any, Future]()

        def collect(tag: Tag, future: Future) -> list[tuple[Tag, Future]]:
            left.remove(tag)
            self._running -= not left
            return [(tag, future)]

        for tag, task in batch.items():
            self._when_done(
                self._submit(task.key, dict(task.__dask_graph__()), shared), partial(collect, tag)
            )

    def _start_whole(self, batch: Mapping[Tag, "Delayed"]) -> None:
        graph = {key: node for task in batch.values() for key, node in task.__dask_graph__().items()}
        inputs = {key: self._submit(key, graph, {}) for key, node in graph.items() if _is_constant(node)}
        nodes = {key: node for key, node in graph.items() if key not in inputs}

        def collect(future: Future) -> list[tuple[Tag, Future]]:
            try:
                values = future.result()
            except Exception:
                # Unless the cluster is at fault, running the tasks apart shows which of them is.
                self._executor.slots()
                self._start_apart(batch)
                return []
            self._running -= 1
            return [(tag, _resolved(value)) for tag, value in zip(batch, values, strict=True)]

        call = _Call(nodes, tuple(inputs), [task.key for task in batch.values()])
        self._when_done(self._executor.submit("batch", call, list(inputs.values())), collect)

    def _fill(self) -> None:
        plenty = 2 * self._executor.slots()
        while self._running < plenty + 2:
            self._next.extend(islice(self._waiting, max(plenty + 1 - len(self._next), 0)))
            if not self._next:
                return
            batch = self._next.popleft()
            (self._start_whole if len(batch) > 1 and len(self._next) >= plenty else self._start_apart)(batch)
            self._running += 1

    def __iter__(self) -> Iterator[tuple[Tag, Future]]:
        while self._running:
            try:
                collect = self._finished.get(timeout=_WATCH_SECONDS)
            except Empty:
                # Workers may have joined, or the scheduler may have gone.
                collect = list
            ended = collect()
            self._fill()
            yield from ended


def _is_constant(node: Any) -> bool:
    from dask.task_spec import DataNode

    return isinstance(node, DataNode)


def _resolved(value: Any) -> Future:
    future = futures.Future[Any]()
    future.set_result(value)
    return future
