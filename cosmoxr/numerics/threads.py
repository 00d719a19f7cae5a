"""Keeping BLAS to one thread inside tasks, which already run one to a core."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_LOCK = Lock()
_LIMIT = ExitStack()
_inside = 0
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS until the last of the threads that are inside this context has left it."""
    global _inside
    with _LOCK:
        if not _inside:
            _LIMIT.enter_context(_controller().limit(limits=1, user_api="blas"))
        _inside += 1
    try:
        yield
    finally:
        with _LOCK:
            _inside -= 1
            if not _inside:
                _LIMIT.close()
