"""Running tasks on threads of this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import count
from queue import PriorityQueue
from threading import Thread
from typing import Any

# Tasks hold the interpreter's lock for part of their time, so more threads only wait for it.
_MOST_THREADS = 8


class Threads:
    """An executor whose threads, unlike those of `concurrent.futures`, do not make Ctrl-C wait for a task."""

    def __init__(self, size: int) -> None:
        self._size, self._order = size, count()
        self._ready: PriorityQueue[tuple[int, Callable[[], None] | None]] = PriorityQueue()
        for _ in range(size):
            Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while task := self._ready.get()[1]:
            task()
            del task

    def slots(self) -> int:
        return self._size

    def submit(self, name: str, call: Callable[..., Any], inputs: Sequence[Any]) -> Future[Any]:
        future, order, arrived, needed = Future[Any](), next(self._order), count(), list(inputs)

        def task() -> None:
            try:
                results = [earlier.result() for earlier in needed]
                # An input's callback refers to this list, and the cycle would keep its result in memory.
                needed.clear()
                future.set_result(call(*results))
            except BaseException as error:
                future.set_exception(error)

        def arrive(_: object = None, total: int = len(inputs)) -> None:
            if next(arrived) == total:
                self._ready.put((order, task))

        for earlier in inputs:
            earlier.add_done_callback(arrive)
        arrive()
        return future

    def close(self) -> None:
        """Let each thread end after its present task."""
        for order in range(-self._size, 0):
            self._ready.put((order, None))


@contextmanager
def threads() -> Iterator[Threads]:
    """Start a thread for each core."""
    from dask.system import CPU_COUNT

    executor = Threads(min(CPU_COUNT, _MOST_THREADS))
    try:
        yield executor
    finally:
        executor.close()
