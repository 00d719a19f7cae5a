"""The arrays of the shipped Zarr store.

``data/build.py`` writes each array as one uncompressed chunk with a CRC-32C. Reading that directly takes a
small part of the time that importing `zarr` does.
"""

import json
from pathlib import Path

import google_crc32c
import numpy as np

from cosmoxr import resources
from cosmoxr.errors import InputError
from cosmoxr.typing import Array

TRIANGLE = "covariance_upper"


def _damaged(path: Path) -> InputError:
    return InputError(f"The shipped catalogue file {path} is missing or damaged. Install cosmoxr again.")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise _damaged(path) from None


def holds(release: str) -> bool:
    """Tell whether a release is in the store: while the store is being built, not all are."""
    return (resources.CATALOGUES / release).is_dir()


def variables(release: str) -> list[str]:
    """Return the names of a release's columns."""
    return list(json.loads(_read(resources.CATALOGUES / release / "zarr.json"))["attributes"]["columns"])


def array(release: str, variable: str) -> Array:
    """Return one array of a release. An array of numbers is read-only."""
    folder = resources.CATALOGUES / release / variable
    metadata, chunk = json.loads(_read(folder / "zarr.json")), _read(folder / "c.0")
    # The CRC-32C of any bytes followed by their own CRC-32C is this constant, so no copy is cut.
    if google_crc32c.value(chunk) != 0x48674BC7:
        raise _damaged(folder / "c.0")
    (size,) = metadata["shape"]
    if metadata["data_type"] != "string":
        return np.frombuffer(chunk, np.dtype(metadata["data_type"]).newbyteorder("<"), size)
    strings, end = np.empty(size, object), 4
    for row in range(size):
        start = end + 4
        end = start + int.from_bytes(chunk[end:start], "little")
        strings[row] = chunk[start:end].decode()
    return strings
