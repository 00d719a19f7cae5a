"""Type aliases."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]

#: Named quantities: floats for one point of parameter space, or arrays of shape (n_point,) for a batch.
Values: TypeAlias = Mapping[str, Any]
