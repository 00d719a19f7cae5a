"""Content hashes, and a bounded memory of what was computed from that content."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import xxhash
from cachetools import LRUCache

T = TypeVar("T")

_BUDGET = 2**30
_LEAST = 2**22


def digest(*parts: object) -> str:
    """Hash arrays by their content, and anything else by its ``repr``."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()


def _weight(value: Any) -> int:
    size = sum(getattr(part, "nbytes", 0) for part in (value if isinstance(value, tuple) else (value,)))
    # The cap lets the few factors of one very large covariance stay together.
    return min(max(size, _LEAST), _BUDGET // 4)


_MEMORY: LRUCache[Hashable, Any] = LRUCache(_BUDGET, getsizeof=_weight)
_LOCK = Lock()


def remember(key: Hashable, compute: Callable[[], T]) -> T:
    """Return ``compute()``, reusing the value from an earlier call with the same content ``key``."""
    with _LOCK:
        value: T | None = _MEMORY.get(key)
    if value is None:
        value = compute()
        with _LOCK:
            _MEMORY[key] = value
    return value


def forget() -> None:
    """Empty the memory, so that the next fit starts cold."""
    with _LOCK:
        _MEMORY.clear()
