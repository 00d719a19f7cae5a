import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import symmetric_root

from cosmoxr.numerics.covariance import CovarianceError
from cosmoxr.numerics.dense import Dense
from cosmoxr.numerics.low_rank import LowRank


@pytest.mark.parametrize("kind", ["dense", "column-major", "low rank"])
@given(size=st.sampled_from([1, 2, 3, 17, 300]), rank=st.integers(0, 6), seed=st.integers(0, 99))
def test_every_operation_equals_plain_linear_algebra(kind, size, rank, seed):
    rng = np.random.default_rng(seed)
    sigma, modes = np.exp(rng.normal(size=size)), rng.normal(size=(size, rank))
    matrix, block = np.diag(sigma**2) + modes @ modes.T, rng.normal(size=(size, 4))
    inverse, rows = np.linalg.inv(matrix), np.arange(size)[::2]
    weights = rng.integers(0, 4, size=(3, size)).astype(np.uint8)
    if kind == "low rank":
        covariance = LowRank(sigma, modes)
    else:
        covariance = Dense(matrix if kind == "dense" else np.asfortranarray(matrix))

    def same(actual, expected):
        assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(expected).max())

    whitened, precision = covariance.whiten(block), covariance.precision()
    same(whitened.T @ whitened, block.T @ inverse @ block)
    same(covariance.colour(whitened), block)
    same(covariance.solve(block), inverse @ block)
    same(covariance.whiten_symmetric(block), symmetric_root(matrix) @ block)
    same(precision.diagonal(), inverse.diagonal())
    same(precision.solve_within(rows, block[rows]), np.linalg.solve(inverse[np.ix_(rows, rows)], block[rows]))
    same(
        precision.weighted_grams(block, weights), [(block.T * w) @ inverse @ (block.T * w).T for w in weights]
    )


@pytest.mark.parametrize(
    ("entry", "value", "fault", "row"),
    [((0, 2), 0.5, "not symmetric", 0), ((1, 2), np.nan, "not finite", 1), ((1, 1), -1, "not positive", 1)],
)
def test_a_faulty_matrix_is_refused_at_its_row(entry, value, fault, row):
    matrix = np.eye(3)
    matrix[entry] = value
    with pytest.raises(CovarianceError, match=fault) as error:
        Dense(matrix).check()
    assert error.value.row == row


@pytest.mark.parametrize("correlation", [1.2, 1.0, 1 - 1e-15])
def test_an_indefinite_or_singular_matrix_is_refused(correlation):
    with pytest.raises(CovarianceError, match="not positive definite at row 2"):
        Dense(np.array([[1, correlation], [correlation, 1]])).check()


def test_a_matrix_changed_in_place_is_factorised_again():
    matrix, block = np.eye(3) + 0.5, np.ones((3, 1))
    Dense(matrix).solve(block)
    matrix[0, 1] = matrix[1, 0] = 0
    assert_allclose(Dense(matrix).solve(block), np.linalg.solve(matrix, block))
