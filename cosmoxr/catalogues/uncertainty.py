"""Join a table to its errors: a sigma column alone, with modes, or a matrix of a stated kind."""

from pathlib import Path

import numpy as np
from scipy.linalg import lapack

from cosmoxr.catalogues.columns import Columns
from cosmoxr.catalogues.layout import blocks, mirror
from cosmoxr.catalogues.matrices import read_matrix, read_modes
from cosmoxr.errors import InputError
from cosmoxr.numerics.covariance import CovarianceError, Dense
from cosmoxr.typing import FloatArray, IntArray

KINDS = {
    "total": "the whole covariance",
    "systematic": "to be added to the table's sigma²",
    "precision": "the inverse of the whole covariance",
}


def require_sigma(columns: Columns, *, zero_allowed: bool = False) -> FloatArray:
    """Return the table's own errors, where the fit depends on them."""
    if "sigma" not in columns.variables:
        plotting = any(name.lower().endswith("err_diag") for name in columns.variables)
        raise InputError(
            f"{columns.table.path} has no sigma column{' (its _DIAG errors are for plots only)' * plotting}. "
            "Add one, or give a covariance with covariance_kind 'total' or 'precision'."
        )
    columns.require(
        "sigma",
        lambda sigma: np.isfinite(sigma) & (sigma >= 0 if zero_allowed else sigma > 0),
        "a positive number, unless a total covariance is given",
    )
    return columns.variables["sigma"]


def total_covariance(columns: Columns, path: Path, kind: str, published: FloatArray | None) -> FloatArray:
    """Read a matrix and return the checked total covariance. `published` is its release's diagonal."""
    matrix = read_matrix(path, len(columns.table.lines), columns.table.path)
    _check_kind(columns, path, kind, matrix.diagonal(), published)
    if kind == "systematic":
        np.fill_diagonal(matrix, matrix.diagonal() + require_sigma(columns, zero_allowed=True) ** 2)
    try:
        Dense(matrix).check()
    except CovarianceError as error:
        name = f", {columns.variables['name'][error.row]}" if "name" in columns.variables else ""
        raise InputError(
            f"The matrix in {path} {error.fault} at row {error.row + 1} (line {columns.table.lines[error.row]} "
            f"of {columns.table.path}{name}). Check its entries, and that it is {kind!r}: {KINDS[kind]}."
        ) from None
    if kind != "precision":
        return matrix
    factor, _ = lapack.dpotrf(((matrix + matrix.T) / 2).T, lower=True, overwrite_a=True)
    return mirror(lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T)


def _check_kind(
    columns: Columns, path: Path, kind: str, diagonal: FloatArray, published: FloatArray | None
) -> None:
    """Refuse a stated kind that the errors contradict, where another kind would agree with them."""
    sigma = columns.variables.get("sigma", np.zeros_like(diagonal))
    if np.all(diagonal == 1) and np.any((sigma != 1) & (sigma > 0)):
        raise InputError(f"{path} has ones on its diagonal. Multiply a correlation matrix by σ_i σ_j first.")
    expected = sigma**2 if published is None else published
    with np.errstate(all="ignore"):
        variances = {"total": diagonal, "systematic": diagonal + sigma**2, "precision": 1 / diagonal}
        gaps = {entry: np.median(np.log(variance / expected)) for entry, variance in variances.items()}
        # Systematics may be as large as the table's errors, but not equal to them row by row.
        doubled = np.allclose(diagonal, expected, rtol=0.01, atol=0)
    # A factor of e in the variance is allowed for: 1 / P_ii is below C_ii, and sigma may be statistical only.
    if published is None:
        far = gaps[kind] < -1 or gaps[kind] > 4
        likely = [entry for entry, gap in gaps.items() if far and abs(gap) < 1]
    else:
        likely = [e for e, gap in gaps.items() if abs(gap) < (1 if abs(gaps[kind]) > 2 else 1e-6)]
        likely *= bool(kind not in likely)
    likely += ["total"] * bool(kind == "systematic" and doubled and sigma.any())
    if likely:
        other = min(likely, key=lambda entry: abs(gaps[entry]))
        basis = "published errors" if published is not None else f"column {columns.headings['sigma']!r}"
        raise InputError(
            f"{path} is given as {kind!r}, but beside the {basis} of {columns.table.path} it looks like "
            f"{other!r}: {KINDS[other]}. Correct covariance_kind"
            + ("." if published is not None else ", or give the total covariance with no such column.")
        )


def checked_modes(columns: Columns, path: Path) -> tuple[FloatArray, IntArray]:
    """Read modes, and return them with the block of the covariance that each row is in."""
    table = columns.table
    modes = read_modes(path, len(table.lines), table.path)
    if not (finite := np.isfinite(modes).all(axis=1)).all():
        raise InputError(f"{path} holds NaN or infinity for {table.place(int(finite.argmin()))}.")
    touched = modes != 0
    if touched.all(axis=0).any():
        return modes, np.zeros(len(modes), dtype=int)
    labels = np.arange(len(modes))
    if touched.any():
        weights = touched.astype(np.float32)
        tied = touched.any(axis=1)
        labels[tied] = touched.argmax(axis=0)[blocks(weights.T @ weights)][touched.argmax(axis=1)[tied]]
    return modes, labels
